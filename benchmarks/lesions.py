"""Whether sampled masks vary as several readers' do.

sst-napari train LUNGS/train --out MODEL
python benchmarks/lesions.py LUNGS/test MODEL [--pictures FILE.png]
"""

from pathlib import Path

import numpy as np
import typer
from PIL import Image
from showing import show
from skimage.segmentation import find_boundaries

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.io.planes import to_colour
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.masks import MASK_SCORES
from sst_napari.model.evaluation import evaluate

PICTURED = 12


def outlined(picture: Array, labels: Array, colour: tuple[int, int, int]) -> Array:
    rim = find_boundaries(labels > 0, mode="outer")
    return np.where(rim[..., None], np.array(colour, np.uint8), picture)


def main(
    study: Path,
    model: str,
    pictures: Path | None = typer.Option(None, help="Draw readers (green) beside samples."),
) -> None:
    predictor, examples = sst.load_model(model), sst.Study(study).examples()
    result = evaluate(predictor, examples, mixture=True)
    totals = result.totals()
    rows = {"Samples": totals["mean"], "Each reader against the others": totals["annotators"]}
    show(
        f"{len(result.images)} images, with 100 samples each",
        ["", *(SCORES[name].title for name in MASK_SCORES)],
        [[title, *(row.get(name, "–") for name in MASK_SCORES)] for title, row in rows.items()],
        3,
    )
    if pictures:
        sheet = []
        for number, example in enumerate(examples[:: -(-len(examples) // PICTURED)]):
            picture, truths = to_colour(example.image()), example.labels()
            samples = predictor.predict_example_mixture(example).sample(len(truths), seed=number)
            theirs = [outlined(picture, truth, (0, 255, 0)) for truth in truths]
            sheet.append(np.hstack(theirs + [outlined(picture, x, (255, 160, 0)) for x in samples]))
        Image.fromarray(np.vstack(sheet)).save(pictures)


if __name__ == "__main__":
    typer.run(main)
