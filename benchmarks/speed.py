"""Every feature through the API, the command and the window, at three sizes, beside SAM 2.1 tiny.

    xvfb-run -a python benchmarks/speed.py

Each part runs in a process of its own, with an empty cache, so that its peak memory is its own.
Run it on a quiet Linux or macOS machine, and twice after an install: the first run compiles.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from showing import STALL, megabytes, show

SIZES = {"0.15 MP": (321, 481), "2 MP": (1155, 1732), "15 MP": (3162, 4743)}
FIELDS = {"1024²": 1024, "2048²": 2048, "4096²": 4096}
HERE = Path(__file__).parent


def run(*words: object, cache: Path) -> tuple[str, float, float]:
    """Run a process, and return its output, its seconds and its peak memory in MB."""
    start, environment = (
        time.perf_counter(),
        os.environ | {"SST_NAPARI_CACHE": str(cache), "SST_NAPARI_DATA": str(cache)},
    )
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, *map(str, words)], stdout=output, stderr=output, env=environment
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise SystemExit(printed)
    return (
        printed,
        time.perf_counter() - start,
        megabytes(usage),
    )


def part(script: str, *words: object, cache: Path) -> dict[str, float]:
    printed, _, memory = run(HERE / script, *words, cache=cache)
    return json.loads(printed.splitlines()[-1]) | {"Peak memory, MB": memory}


def make_study(folder: Path, shape: tuple[int, int]) -> Path:
    """Enlarge a photo, with sensor noise. The labels are drawn, and only there to be timed."""
    from skimage import data

    from sst_napari.synthetic import PARTS, scene

    photo = np.asarray(Image.fromarray(data.rocket()).resize(shape[::-1], Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).integers(-3, 4, photo.shape, np.int16)
    files = {"images/photo.jpg": np.clip(photo + noise, 0, 255)}
    truths = list(scene()[1].values())
    files |= {f"annotations/{k}/photo.png": truth for k, truth in enumerate(truths[:3])}
    for name, array in (files | {"class_maps/0/photo.png": truths[0]}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(array.astype(np.uint8)).resize(shape[::-1], Image.Resampling.NEAREST).save(
            folder / name
        )
    (folder / "study.toml").write_text(f"classes = {list(PARTS)}\nannotators_per_image = 9\n")
    return folder


def make_field(folder: Path, side: int) -> Path:
    from speed_api import drawn_field

    names = "images/field.png", "annotations/0/field.png"
    for name, array in zip(names, drawn_field(side), strict=True):
        (folder / name).parent.mkdir(parents=True)
        Image.fromarray(array.astype(np.uint16)).save(folder / name, compress_level=1)
    (folder / "study.toml").write_text('model = "nuclei"\n')
    return folder


def commands(study: Path, scratch: Path) -> dict[str, float]:
    lines = {
        "--help": "--help",
        "segment": "segment {0}/images --out {1}/a",
        "segment, already done": "segment {0}/images --out {1}/a",
        "evaluate": "evaluate {0}",
        "report": "report {0} --out {1}/report.html",
        "export as COCO": "export {0} --out {1}/b --format coco",
        "classify train": "classify train {0} --out {1}/classifier",
        "classify predict": "classify predict {0}/images --model {1}/classifier --out {1}/c",
    }
    results, peak = {}, 0.0
    for number, (name, line) in enumerate(lines.items()):
        words = (word.format(study, scratch) for word in line.split())
        _, seconds, memory = run("-m", "sst_napari", *words, cache=scratch / f"cache{number}")
        results[name], peak = 1000 * seconds, max(peak, memory)
    return results | {"Peak memory, MB": peak}


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def table(title: str, columns: dict[str, dict[str, float]]) -> None:
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [
        [name, *(rounded(c[name]) if name in c else "" for c in columns.values())] for name in names
    ]
    show(title, ["Milliseconds", *columns], rows)


def window_tables(studies: dict[str, Path]) -> None:
    found = {
        name: part("speed_window.py", s, cache=s.parent / "window") for name, s in studies.items()
    }
    rows = [
        [
            name,
            *(
                " / ".join(rounded(c[key]) for key in (name, name + STALL) if key in c)
                for c in found.values()
            ),
        ]
        for name in next(iter(found.values()))
        if not name.endswith(STALL)
    ]
    show("Window", ["Milliseconds / longest stall", *found], rows)


def main(parts: str = "api,command,window,field") -> None:
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        studies = {name: make_study(root / name / "study", shape) for name, shape in SIZES.items()}
        if "api" in parts:
            sam = part("speed_api.py", "sam", studies["0.15 MP"], cache=root)
            api = {
                name: part("speed_api.py", "photo", study, cache=study.parent / "api")
                for name, study in studies.items()
            }
            table("API", api)
            table("The peer", {"SAM 2.1 tiny": sam})
            small, large = api["0.15 MP"], api["15 MP"]
            ratios = {
                "SAM's encoder / image to tree": sam["Encode"] / small["Image to tree"],
                "... with this package in float32": sam["Encode"] / small["Image to tree, float32"],
                "... with both in bfloat16": sam["Encode, bfloat16"] / small["Image to tree"],
                "SAM's click / gesture": sam["Click"] / small["Gesture"],
                "SAM's click / bias step and sample": sam["Click"] / small["Bias step and sample"],
                "Image to tree, 15 MP / 0.15 MP": large["Image to tree"] / small["Image to tree"],
            }
            show("Ratios", ["Ratio", "Times"], list(ratios.items()), 1)
        if "command" in parts:
            table(
                "Commands, from process start",
                {name: commands(s, s.parent) for name, s in studies.items()},
            )
        if "window" in parts:
            field = {"A field of 4096²": make_field(root / "field" / "study", 4096)}
            window_tables(studies | field)
        if "field" in parts:
            table(
                "A field of nuclei",
                {
                    name: part("speed_api.py", "field", side, cache=root)
                    for name, side in FIELDS.items()
                },
            )


if __name__ == "__main__":
    typer.run(main)
