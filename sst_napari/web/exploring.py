"""Images that the lead explores: their trees, samples, scores and swaps."""

import secrets
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.colouring import coloured_alike, colours_like_tree
from sst_napari.drawing import LINE_HEIGHTS
from sst_napari.errors import MAX_ANNOTATORS, InputError
from sst_napari.model.cache import cached_mixture
from sst_napari.model.choosing import choose_model
from sst_napari.model.imaging import for_image
from sst_napari.model.loading import load_model
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.overlays import axis_marks, dendrogram_layout
from sst_napari.tree.structure import segment_roots
from sst_napari.tree.swaps import Refiner
from sst_napari.tree.tree import Tree
from sst_napari.web import wire
from sst_napari.web.trees import reused
from sst_napari.web.workers import Worker
from sst_napari.workflow.bias_slider import BIAS_RANGE, warm_tree
from sst_napari.workflow.figures import TITLES, Figure, Name, draw_figure
from sst_napari.workflow.findings import ANNOTATORS, Findings, compare
from sst_napari.workflow.maps import draw_map
from sst_napari.workflow.sampling import Sample
from sst_napari.workflow.swapping import in_batches
from sst_napari.workflow.tables import score_rows

KEPT = 3
"""So many of the latest explorations stay in memory."""


@dataclass
class Exploration:
    """One image. `trees` has the model's first tree, and then the tree after each swap."""

    name: str
    plane: Array
    channel_names: tuple[str, ...]
    picture: bytes
    truths: dict[str, Array] = field(default_factory=dict)
    mixture: Mixture | None = None
    trees: list[Tree] = field(default_factory=list)
    progress: tuple[str, float] = ("Waiting for the model", 0)
    _annotators: dict[str, float] | None = None
    _swapping: Lock = field(default_factory=Lock)

    def add_truths(self, truths: dict[str, Array]) -> None:
        """Add ground truths. One with the name of an earlier one takes its place."""
        if len(self.truths | truths) > MAX_ANNOTATORS:
            raise InputError(f"An image can have {MAX_ANNOTATORS} ground truths; add fewer.")
        self.truths, self._annotators = self.truths | truths, None

    def coloured_truths(self) -> bytes:
        """Encode the truths in the colours of the tree or, until there is one, of each other."""
        names, truths = list(self.truths), list(self.truths.values())
        if self.trees:
            colours = [colours_like_tree(self.trees[0], own).shown(own) for own in truths]
        else:
            colours = coloured_alike(truths)
        parts = {f"truth {k}": wire.encode_labels(x) for k, x in zip(names, colours, strict=True)}
        return wire.pack({"names": names}, **parts)

    def tree(self, position: int) -> Tree:
        """Give the tree after so many swaps."""
        if position >= len(self.trees):
            raise InputError("There is no such tree yet; wait for the model.")
        return self.trees[position]

    def structure(self, position: int) -> bytes:
        """Encode what the dendrogram and the maps of a tree are drawn from."""
        places = dendrogram_layout(tree := self.tree(position))
        merges = np.less.outer(places[tree.leaf_count :, 1], LINE_HEIGHTS).T
        cuts = [tree.stable_labels(nodes) for nodes in segment_roots(tree.children, merges)]
        return wire.pack(
            {"leaves": tree.leaf_count, "saw_truths": tree.saw_truths, "marks": axis_marks()},
            children=wire.deflate(tree.children),
            places=wire.deflate(places, "<f4"),
            cuts=wire.deflate(np.array(cuts)),
            areas=wire.deflate(tree.areas),
            uncertainty=wire.deflate(_by_leaf("uncertainty", tree)),
        )

    def sample(self, position: int | None, bias: float, seed: int | None) -> bytes:
        """Encode a sample or, with no seed, the best segmentation. No position means the mixture.

        It goes as a table from superpixel to label.
        """
        sample = self._sample(position, bias, seed)
        return wire.pack(
            {"segments": int(np.count_nonzero(np.unique(sample.colours)))},
            marginals=wire.deflate(sample.tree.marginals, "<f4"),
            leaves=wire.deflate(sample.leaf_colours),
            **({"pieces": wire.deflate(sample.colours)} if sample.mixture else {}),
        )

    def figure(self, name: Name, position: int | None, bias: float, seed: int | None) -> Figure:
        """Draw one of the figures, around the sample that `sample` gives."""
        sample = self._sample(position, bias, seed)
        return draw_figure(name, self.plane, sample, self.truths, self.tree(0))

    def _sample(self, position: int | None, bias: float, seed: int | None) -> Sample:
        mixture = self.mixture.with_bias(bias) if self.mixture and position is None else None
        return Sample(self.tree(position or 0).with_bias(bias), mixture, seed)

    def scores(self, position: int, bias: float) -> bytes:
        """Encode a tree's scores against the truths, and each superpixel's error."""
        if not (truths := self.truths):
            raise InputError("There is no ground truth to score against; add one.")
        tree, mixture = self.tree(position).with_bias(bias), None if position else self.mixture
        findings = compare(tree, truths, None, self._annotators, mixture=mixture)
        if truths is self.truths:
            self._annotators = findings.scores[ANNOTATORS]
        header = score_rows(findings.scores)._asdict()
        return wire.pack(header, error=wire.deflate(_by_leaf("error", tree, findings)))

    def swap(
        self, position: int, guided: bool, count: int, nodes: tuple[int, int] | None
    ) -> dict[str, Any]:
        """Swap two nodes, or make up to `count` of the best swaps, in place of any later ones."""
        with self._swapping:
            truths = list(self.truths.values()) if guided and self.truths else None
            refiner = Refiner(self.tree(position), truths)
            before = refiner.objective
            found = [refiner.preview(*nodes)] if nodes else refiner.steps(count)
            swaps = next(in_batches(found, silent), [])  # A page that runs on asks for more.
            if swaps:
                self.trees[position + 1 :] = [swap.tree for swap in swaps]
        made = [{"nodes": swap.new_nodes, "objective": swap.objective} for swap in swaps]
        return {"before": before, "swaps": made}


class Explorations:
    """The latest few, by a key that their page keeps."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._open: dict[str, Exploration] = {}

    def add(self, exploration: Exploration) -> dict[str, Any]:
        """Keep an exploration, and tell its page about it."""
        key = secrets.token_hex(8)
        self._open = dict([*self._open.items(), (key, exploration)][-KEPT:])
        return {"key": key, "name": exploration.name, "bias_range": BIAS_RANGE, "figures": TITLES}

    def __getitem__(self, key: str) -> Exploration:
        if (found := self._open.get(key)) is None:
            raise InputError("The server no longer has this image; open it again.")
        return found

    def predict(self, own: Exploration, model: str | None) -> bytes:
        """Make an image's trees, by default with the model that suits it. Encodes superpixels."""

        def report(step: str, share: float) -> None:
            own.progress = step, share

        arguments = own.plane, own.channel_names, model
        name, mixture = self._worker.call(_mixture_of, *arguments, progress=report)
        own.mixture, own.trees = mixture, [warm_tree(mixture.trees[0])]
        return wire.pack(
            {"model": name, "trees": len(mixture.trees)},
            superpixels=wire.encode_labels(mixture.trees[0].superpixels),
            pieces=wire.encode_labels(mixture.superpixels),
        )


def _by_leaf(name: str, tree: Tree, findings: Findings | None = None) -> Array:
    """Read one of the window's maps at each superpixel."""
    drawn = draw_map(name, Sample(tree, None, None), findings)
    return np.asarray(drawn).ravel()[tree.regions.inner_pixels]


def _mixture_of(
    plane: Array, channel_names: tuple[str, ...], name: str | None, progress: Progress
) -> tuple[str, Mixture]:
    model = load_model(name or choose_model({"": plane}, progress).model)
    settled = for_image(reused(model), plane, channel_names)
    return model.name, cached_mixture(settled, plane, None, progress)
