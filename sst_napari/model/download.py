"""Fetching the backbones' weights from Hugging Face, once."""

import io
import json
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm
from safetensors import SafetensorError, safe_open

from sst_napari.errors import DownloadError
from sst_napari.progress import Cancelled, Progress, silent

SAM = ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
DINO = ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
"""Repositories, each with the revision that the shipped heads were trained on."""


def folder_of(source: tuple[str, str], progress: Progress = silent) -> Path:
    """Find the local folder of a repository's settings and weights, downloading them if need be."""
    _fetch(*source, "config.json", progress)
    weights = _fetch(*source, "model.safetensors", progress)
    try:
        json.loads((weights.parent / "config.json").read_bytes())
        safe_open(weights, "np")  # It checks the length.
    except OSError, ValueError, SafetensorError:
        raise DownloadError(
            f"The download of {source[0]} is damaged; delete the folder {weights.parents[2]} and "
            "run this again, which downloads it anew."
        ) from None
    return weights.parent


def _fetch(repository: str, revision: str, name: str, progress: Progress) -> Path:
    """Find a file in Hugging Face's local cache, downloading it first if it is not there."""
    cached = try_to_load_from_cache(repository, name, revision=revision)
    if isinstance(cached, str):
        return Path(cached)

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options |= {"file": io.StringIO(), "disable": False}
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            progress(f"Downloading {repository}", self.n / (self.total or float("inf")))

    progress(f"Downloading {repository}", 0)
    try:
        return Path(hf_hub_download(repository, name, revision=revision, tqdm_class=Bar))
    except Cancelled:
        raise
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())[:120].rstrip(".")
        raise DownloadError(
            f"{repository} could not be downloaded from huggingface.co ({cause}); "
            "check the connection, or choose the 'offline' model, which needs no download."
        ) from error
