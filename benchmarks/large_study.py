"""Finish and next in a study of 10,000 images, with twenty annotators and 24,000 annotations.

    python benchmarks/large_study.py

The images are small and their tree is given, as one that was prepared ahead is, so the figure is
the time that the study itself takes. A colleague finishes an image between any two of ours.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import sst_napari as sst
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.suggestions import Suggestion

IMAGES, ANNOTATORS, SIDE = 10_000, 20, 128


def lay_out(folder: Path) -> sst.Study:
    Image.new("L", (SIDE, SIDE), 1).save(blank := folder / "blank.png")
    content = blank.read_bytes()
    for number in range(IMAGES):
        names = [f"reader {(number + k) % ANNOTATORS}" for k in range(3 * (number % 5 > 0))]
        for inner in ("images", *(f"annotations/{name}" for name in names)):
            (folder / inner).mkdir(parents=True, exist_ok=True)
            (folder / inner / f"{number:05}.png").write_bytes(content)
    return sst.Study(folder)


def main() -> None:
    halves = np.indices((SIDE, SIDE))[0] * 2 // SIDE
    suggestion = Suggestion(sst.Tree(halves, [[0, 1]], [0.5]))
    with tempfile.TemporaryDirectory() as folder:
        study, start = lay_out(Path(folder)), time.perf_counter()
        annotator = Annotator(study, "reader 0", lambda *_: suggestion)
        annotator.open()
        print(f"Open the study and its first image: {time.perf_counter() - start:.2f} s")
        colleague, times = Annotator(sst.Study(folder), "reader 1", lambda *_: suggestion), []
        for _ in range(20):
            colleague.open()
            colleague.finish()
            start = time.perf_counter()
            annotator.finish()
            annotator.open()
            times.append(time.perf_counter() - start)
        print(f"Finish and next: median {np.median(times):.3f} s, longest {max(times[1:]):.3f} s")
        for title in ("first", "again"):
            start = time.perf_counter()
            Lead(study).status()
            print(f"The lead's status, {title}: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
