"""How long `segment` takes on one small image, from the start of the process to its end.

    python benchmarks/startup.py [PYTHON]

The first run has an empty Numba cache, as after installing; the backbones are downloaded already.
PYTHON is the interpreter of another install to measure, such as an earlier release's.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from skimage import data

PICTURES = {"photo": data.coffee()[:321, :481], "nuclei": data.coins()[:256, :256]}
REPEATS = 3


def timed(python: str, model: str, folder: Path, run: int) -> tuple[float, float]:
    """Run the command once, and give its seconds on the clock and of the processor."""
    words = ["segment", "image.png", "--model", model, "--out", f"out{run}"]
    caches = {"NUMBA_CACHE_DIR": "numba", "SST_NAPARI_CACHE": f"cache{run}"}
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        [python, "-m", "sst_napari", *words],
        cwd=folder,
        env=os.environ | {name: str(folder / place) for name, place in caches.items()},
        capture_output=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def main(python: str = sys.executable) -> None:
    print("| Seconds (of the processor) | First after installing | Later, the quickest of 3 |")
    print("| --- | --- | --- |")
    for model, picture in PICTURES.items():
        with tempfile.TemporaryDirectory() as name:
            Image.fromarray(picture).save(Path(name, "image.png"))
            first, *later = (timed(python, model, Path(name), run) for run in range(1 + REPEATS))
        cells = [f"{clock:.1f} ({processor:.1f})" for clock, processor in (first, min(later))]
        print(f"| `segment --model {model}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
