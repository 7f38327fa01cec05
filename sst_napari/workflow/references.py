"""Scoring an annotation against its image's reference, which is the stored consensus."""

from dataclasses import dataclass
from functools import cached_property

from sst_napari.arrays import Array
from sst_napari.colouring import coloured_alike
from sst_napari.errors import InputError
from sst_napari.metrics.agreement import pair_agreement
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.segmentations import mostly_background
from sst_napari.study.items import Item
from sst_napari.study.study import Study


@dataclass(frozen=True, eq=False)
class Feedback:
    """An annotation beside its reference."""

    item: Item
    labels: Array
    reference: Array
    scores: dict[str, float]
    """By their names in the glossary, the leading one first."""

    @cached_property
    def colours(self) -> list[Array]:
        """The annotation and the reference, renumbered to be shown in like colours."""
        return coloured_alike([self.labels, self.reference])

    def summary(self) -> str:
        """Say what the leading score is."""
        for name, value in self.scores.items():
            return f"{SCORES[name].title} {SCORES[name].show(value)} against the reference."
        return "The reference labels none of the same pixels."


def compare_with_reference(study: Study, item: Item, truth: Array) -> Feedback:
    """Score labels, given as `Study.as_truth` gives them."""
    if (file := study.consensus_file(item)) is None:
        raise InputError(f"{item.id} has no reference; ask the lead to store its consensus.")
    reference = study.as_truth(file.read())
    objects = mostly_background([reference])
    scores = pair_agreement(truth, reference, objects)
    leading = "object_f1" if objects else "covering"
    order = sorted(scores, key=lambda name: name != leading)
    return Feedback(item, truth, reference, {name: scores[name] for name in order})
