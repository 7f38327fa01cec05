"""Rebuild the shipped `nuclei` and `tissue`, which train for longer than `train` does.

python benchmarks/train_fields.py nuclei OUT NUCLEI/few NUCLEI/more NUCLEI/extra
python benchmarks/train_fields.py tissue OUT TISSUE/train NUCLEI/more NUCLEI/extra

The images that the shipped model held out are held out again.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from synthetic import generate

import sst_napari as sst
from sst_napari.arrays import fingerprint
from sst_napari.model.field.crops import Lesson, Lighting
from sst_napari.model.field.fitting import Draw, Fitting, Recipe
from sst_napari.model.field.lessons import make_lesson
from sst_napari.model.field.unet import UNet
from sst_napari.model.model import Model
from sst_napari.model.networks import build_unet, to_bytes
from sst_napari.model.training.kinds import measure_objects

app = typer.Typer()


def read_lessons(studies: Sequence[Path], shipped: Model) -> dict[str, Lesson]:
    """By their images' fingerprints."""
    lessons = {}
    for example in (example for study in studies for example in sst.Study(study).examples()):
        if (key := fingerprint(plane := example.image())) not in shipped.config.held_out:
            lessons[key] = make_lesson(
                shipped.config.imaging.picture_of(plane), example.labels(), 1
            )
    return lessons


def mixing(main: Sequence[Lesson], other: Sequence[Lesson], share: float, spread: float) -> Draw:
    """Draws `other` for a share of the crops, at zooms that leave objects 7 to 64 pixels across."""
    sizes = {
        id(x): measure_objects(x.masks[0])[0] if x.masks.any() else 20 for x in (*main, *other)
    }

    def draw(rng: np.random.Generator) -> tuple[Lesson, float]:
        pool = other if rng.random() < share else main
        lesson = pool[rng.integers(len(pool))]
        if rng.random() < 0.3:
            return lesson, 1.0
        size, zoom = sizes[id(lesson)], np.exp(rng.normal(0.05, spread))
        return lesson, float(np.clip(zoom, min(1, 7 / size), max(1, 64 / size)))

    return draw


def fit(network: UNet, draw: Draw, recipe: Recipe) -> bytes:
    """Every fourth batch has wide crops, in whose middle the network sees no edge."""
    fitting = Fitting(network, draw, recipe)
    with typer.progressbar(range(recipe.steps)) as steps:
        for step in steps:
            fitting.recipe = replace(recipe, crop=(208, 208), batch=3) if step % 4 == 3 else recipe
            fitting.step(step)
    return to_bytes(network)


@app.command()
def nuclei(out: Path, studies: list[Path], steps: int = 28_000) -> None:
    shipped = sst.load_model("nuclei")
    real = read_lessons(studies, shipped)
    draw = mixing(list(real.values()), list(map(generate, range(400))), 0.13, 0.45)
    torch.manual_seed(0)
    weights = fit(UNet(), draw, Recipe(steps, batch=8, lighting=Lighting(1, 0.2, 0.2)))
    Model("", shipped.with_config(trained_on=tuple(sorted(real))).config, weights).save(out)


@app.command()
def tissue(out: Path, study: Path, others: list[Path], steps: int = 5000) -> None:
    """From `nuclei`, with the stained images among the others mixed in."""
    parent, shipped = sst.load_model("nuclei"), sst.load_model("tissue")
    own = read_lessons([study], shipped)
    stained = [x for x in read_lessons(others, parent).values() if np.ptp(x.picture, axis=-1).any()]
    draw = mixing(list(own.values()), stained, 0.12, 0.3)
    network = build_unet(parent.config.field, parent.weights)
    weights = fit(network, draw, Recipe(steps, batch=8, rate=0.003, lighting=Lighting(1)))
    seen = tuple(sorted({*own, *parent.config.trained_on}))
    Model("", shipped.with_config(trained_on=seen).config, weights).save(out)


if __name__ == "__main__":
    app()
