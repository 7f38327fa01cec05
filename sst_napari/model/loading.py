"""Finding a model by name or path. A model is JSON and safetensors, so loading runs no code."""

import json
from pathlib import Path

from sst_napari.errors import InputError, check_version, reading, validating
from sst_napari.model.config import VERSION, ModelConfig
from sst_napari.model.model import CONFIG_FILE, Model

SHIPPED = ("photo", "offline", "nuclei", "tissue")


def load_model(name: str | Path = "photo") -> Model:
    """Load a model. This runs no code from its files, and loads no torch yet.

    Parameters
    ----------
    name : str or Path, optional
        ``photo``, ``offline``, ``nuclei`` or ``tissue``, or a folder that `train` wrote.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If there is no such model, or it is damaged or from a later release.

    Examples
    --------
    >>> load_model("nuclei")
    <Model nuclei>
    """
    shipped = isinstance(name, str) and name in SHIPPED
    folder = Path(__file__).parent / "weights" / name if shipped else Path(name).expanduser()
    if folder.name == CONFIG_FILE:
        folder = folder.parent
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise InputError(
            f"There is no model '{name}'; choose {', '.join(SHIPPED)}, "
            "or a folder that `sst-napari train` wrote."
        )
    with reading(path, "a model"), validating(path):
        settings = json.loads(path.read_bytes())
        check_version(path, settings.get("version"), VERSION)
        config = ModelConfig.model_validate(settings)
    weights = folder / f"weights-{config.weights}.safetensors"
    with reading(weights, "a model's weights"):
        model = Model(str(name) if shipped else folder.resolve().name, config, weights.read_bytes())
        if model.config != config:
            raise ValueError("it is not the file that was saved")
    return model
