"""Object scores of models on a study of nuclei, beside Otsu's threshold with a watershed.

python benchmarks/nuclei.py NUCLEI/test nuclei my-model
"""

from pathlib import Path

import numpy as np
import typer
from scipy import ndimage
from showing import show
from skimage import feature, filters, morphology, segmentation

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.metrics.segmentations import mean_scores, score_segmentation
from sst_napari.model.cache import cached_tree

SCORES = ("object_f1", "dice", "boundary_f")


def otsu_watershed(plane: Array) -> Array:
    grey = ndimage.gaussian_filter(plane.mean(axis=2), 1)
    inside = grey > filters.threshold_otsu(grey)
    inside = ~inside if inside.mean() > 0.5 else inside
    inside = morphology.remove_small_objects(ndimage.binary_fill_holes(inside), max_size=10)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 1)
    peaks = feature.peak_local_max(
        distance, 6, labels=ndimage.label(inside)[0], exclude_border=False
    )
    seeds = np.zeros(grey.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, seeds, mask=inside)


def main(study: Path, models: list[str]) -> None:
    methods = {"Otsu and watershed": otsu_watershed}
    for model in map(sst.load_model, models):
        methods[model.name] = lambda plane, model=model: cached_tree(model, plane).segmentation()
    examples, rows = sst.Study(study).examples(), []
    for name, method in methods.items():
        means = mean_scores(
            [score_segmentation(method(e.image()), e.labels(), True) for e in examples]
        )
        rows.append([name, *(means[score] for score in SCORES)])
    show(
        f"Means over {len(examples)} images", ["Method", "Object F1", "Dice", "Boundary F"], rows, 3
    )


if __name__ == "__main__":
    typer.run(main)
