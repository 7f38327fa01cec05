"""Reading a study's finished labels, and comparing its annotators pair by pair."""

import os
from itertools import combinations
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.io.masks import as_objects
from sst_napari.metrics.agreement import pair_agreement
from sst_napari.metrics.classes import confusion
from sst_napari.metrics.masks import are_masks
from sst_napari.metrics.segmentations import mostly_background
from sst_napari.numbering import renumber
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.agreement import MIXED, UNKNOWN, Annotation, PairScores, Review
from sst_napari.study.bsds import bsds_examples, find_bsds
from sst_napari.study.examples import Example
from sst_napari.study.items import Item
from sst_napari.study.slots import Record
from sst_napari.study.study import Study

PROBED_IMAGES = 20


def review(folder: str | Path, split: str = "val", progress: Progress = silent) -> Review:
    """Read every finished annotation of a study, or of one split of BSDS500. Drafts never count."""
    folder = Path(folder)
    study = None if find_bsds(folder) else Study(folder)
    examples = study.examples() if study else bsds_examples(folder, split)
    files = {item.id: own for item, own in study.label_files().items()} if study else {}
    name, images = (study.name, len(study.items)) if study else (f"BSDS500 {split}", len(examples))
    result = Review(
        name, {e.name: e for e in examples}, images, _is_sparse(examples), study is None
    )
    agreed = study.consensus_ids() if study else frozenset()
    for example in tracked(examples, "Comparing annotators", progress):
        try:
            records = {name: file.record() for name, file in files.get(example.name, {}).items()}
            _add_image(result, example.name, truths := example.scored_truths(), records)
            if study and example.name in agreed:
                _add_consensus(result, study, study.item(example.name), truths)
        except InputError as error:
            result.problems.append(str(error))
    if study:
        for path in study.orphans():
            result.problems.append(f"{path} has no image; restore or rename it.")
        _add_class_maps(result, study, progress)
        result.problems = [text.replace(f"{study.folder}{os.sep}", "") for text in result.problems]
    return result


def _is_sparse(examples: list[Example]) -> bool:
    votes = []
    for example in examples[:: len(examples) // PROBED_IMAGES + 1]:
        try:
            votes.append(mostly_background(example.labels()))
        except InputError:
            continue  # It is reported when its turn comes.
    return 2 * sum(votes) > len(votes)


def _add_image(
    result: Review, image: str, truths: dict[str, Array], records: dict[str, Record]
) -> None:
    annotations = []
    for name, labels in sorted(truths.items()):
        values = renumber(as_objects(labels) if result.objects else labels)[0]
        annotations.append(
            Annotation(image, name, int(np.sum(values > 0)), records.get(name, Record()))
        )
    result.annotations += annotations
    if result.objects and are_masks(list(truths.values())):
        result.readings.add(truths)
    for one, other in combinations(annotations, 2):
        helps = {one.help, other.help}
        kind = UNKNOWN if UNKNOWN in helps else MIXED if len(helps) > 1 else one.help
        scores = pair_agreement(truths[one.annotator], truths[other.annotator], result.objects)
        if scores:
            result.pairs.append(PairScores(image, (one.annotator, other.annotator), kind, scores))
        elif np.any((truths[one.annotator] >= 0) & (truths[other.annotator] >= 0)):
            result.empty_pairs += 1
        else:
            result.disjoint_pairs += 1


def _add_consensus(result: Review, study: Study, item: Item, truths: dict[str, Array]) -> None:
    if file := study.consensus_file(item):
        agreed = study.as_truth(file.read())
        result.consensus[item.id] = file
        for name, labels in sorted(truths.items()):
            if scores := pair_agreement(labels, agreed, result.objects):
                result.with_consensus.append(PairScores(item.id, (name, ""), UNKNOWN, scores))


def _add_class_maps(result: Review, study: Study, progress: Progress) -> None:
    result.classes = study.settings.classes
    count = len(result.classes)
    for files in tracked(
        list(study.label_files(CLASS_MAPS).values()), "Comparing classes", progress
    ):
        try:
            maps = {name: study.read_class_map(file) for name, file in sorted(files.items())}
        except InputError as error:
            result.problems.append(str(error))
            continue
        for name, labels in maps.items():
            pixels = np.bincount(labels.ravel(), minlength=count + 1)[1:]
            result.class_pixels[name] = result.class_pixels.get(name, 0) + pixels
        for one, other in combinations(maps, 2):
            result.confusions.setdefault((one, other), []).append(
                confusion(maps[one], maps[other], count)
            )
