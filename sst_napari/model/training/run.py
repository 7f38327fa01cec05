"""Training or fine-tuning a model. Pair networks learn borders first, and then merges."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors.torch import load_file

from sst_napari.batch import run_all
from sst_napari.errors import InputError
from sst_napari.files import cache_folder, check_destination
from sst_napari.io.masks import as_objects
from sst_napari.metrics.segmentations import object_f1
from sst_napari.model.loading import load_model
from sst_napari.model.model import CONFIG_FILE, Model
from sst_napari.model.networks import Networks, build_networks, place, to_bytes
from sst_napari.model.pair_network import PairNetwork
from sst_napari.model.pipeline import tree_from_maps
from sst_napari.model.preloading import preload_torch
from sst_napari.model.training.fields import fit_field
from sst_napari.model.training.judging import Outcome, judge
from sst_napari.model.training.loop import Phase
from sst_napari.model.training.losses import BATCH, ENTROPY, border_loss, pair_loss
from sst_napari.model.training.merges import store_cues, view_maps
from sst_napari.model.training.plan import Options, Plan, make_plan
from sst_napari.model.training.store import StoredView, ViewMaker
from sst_napari.model.training.thinning import SCENES, side_by_side, thinned
from sst_napari.progress import Progress, silent, tracked

DEFAULTS = Options()


def train(
    data: str | Path,
    out: str | Path,
    *,
    parent: Model | str | Path | None = None,
    options: Options = DEFAULTS,
    progress: Progress = silent,
    on_round: Callable[[Phase], None] = lambda phase: None,
    scheduler: str | None = None,
) -> Outcome:
    """Train or fine-tune a model, and write its folder.

    An interrupted run resumes when it is started again with the same data and options.

    Parameters
    ----------
    data : str or Path
        A study, or BSDS500.
    out : str or Path
        A model that is there already is kept if the result is worse, or if nothing could be held
        out to test it. The result is then written beside it.
    parent : Model, str or Path, optional
        The model to fine-tune. Without one, the run starts from scratch.
    options : Options, optional
        The kind of data, the seed, the effort and so on.
    progress : callable, optional
        Called with each step and its share done. It may raise `Cancelled`.
    on_round : callable, optional
        Called with the phase and its learning curve after each tenth of it.
    scheduler : str, optional
        A Dask scheduler's address, for extracting a backbone's features.

    Returns
    -------
    Outcome
        Its ``model``, its ``path``, the held-out scores, and a ``summary()`` in words.

    Raises
    ------
    InputError
        If the data has no annotations, does not suit the parent, or `out` cannot be written to.

    Examples
    --------
    >>> outcome = train("study", "tuned", parent="nuclei")  # doctest: +SKIP
    >>> print(outcome.summary())  # doctest: +SKIP
    """
    preload_torch()
    out = Path(out)
    check_destination(out, CONFIG_FILE, "a model")
    _check_writable(out, "choose another --out")
    _check_writable(cache_folder(), "set SST_NAPARI_CACHE to a folder of your own")
    start = parent if parent is None or isinstance(parent, Model) else load_model(parent)
    plan = make_plan(Path(data), start, options, progress)
    Model("", plan.config, b"").download(progress)
    torch.manual_seed(options.seed)
    folder, config = cache_folder() / "training" / plan.key, plan.config
    if config.field:
        config, weights = fit_field(plan, start, options, folder, progress, on_round)
    else:
        networks = build_networks(config, start.weights) if start else place(Networks(config))
        maker = ViewMaker(config, plan.views, options.seed, folder)
        _Run(plan, networks, maker, progress, on_round).fit(start is not None, scheduler)
        weights = to_bytes(networks)
    outcome = judge(Model(out.resolve().name, config, weights), start, plan, out, progress)
    shutil.rmtree(folder, ignore_errors=True)
    return outcome


def _check_writable(folder: Path, remedy: str) -> None:
    """Refuse now what would otherwise fail only once the run's work is done."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{folder} cannot be written to; {remedy}.")


@dataclass
class _Run:
    plan: Plan
    networks: Networks
    maker: ViewMaker
    progress: Progress
    on_round: Callable[[Phase], None]

    def fit(self, tuning: bool, scheduler: str | None) -> None:
        plan = self.plan
        tasks = [(example, example in plan.held_out) for example in plan.training + plan.held_out]
        training: list[StoredView] = []
        held_out: list[StoredView] = []
        made = run_all(
            ViewMaker.make, self.maker, tasks, "Extracting features", self.progress, scheduler
        )
        for (_, is_held_out), views in zip(tasks, made, strict=True):
            if isinstance(views, InputError):
                raise views
            (held_out if is_held_out else training).extend(views)
        # A scene model has little to unlearn; a field is new ground for it.
        gentle = tuning and not plan.config.is_for_fields
        self._fit_borders(training, held_out, 6e-4 if gentle else 4e-3)
        rate = 2e-3 if plan.config.is_for_fields else 3e-3
        self._fit_merges(training, held_out, 4e-4 if gentle else rate)

    def _fit(self, phase: Phase) -> None:
        checkpoint = self.maker.folder / f"{phase.name}.npz"
        phase.fit(self.maker.seed, checkpoint, self.progress, self.on_round)

    def _fit_borders(
        self, training: list[StoredView], held_out: list[StoredView], rate: float
    ) -> None:
        dense, background = self.networks.dense, self.plan.config.background
        backbone = None if self.networks.frozen else dense["backbone"]

        def loss(random: np.random.Generator) -> torch.Tensor:
            batch = [training[index] for index in random.integers(len(training), size=BATCH)]
            return border_loss(dense["decoder"], backbone, batch, background, random)

        def error(view: StoredView) -> float:
            return border_loss(dense["decoder"], backbone, [view], background).item()

        validate = _mean_over(held_out, error)
        self._fit(Phase("Learning borders", dense, loss, validate, self.plan.border_steps, rate))

    def _fit_merges(
        self, training: list[StoredView], held_out: list[StoredView], rate: float
    ) -> None:
        networks, config = self.networks, self.plan.config
        cues = {
            view: store_cues(networks, config, view, self.maker.folder / "cues" / view.path.name)
            for view in tracked(training + held_out, "Making superpixels", self.progress)
        }

        thins = isinstance(networks.merges, PairNetwork) and not config.is_for_fields

        def loss(random: np.random.Generator) -> torch.Tensor:
            if not thins:
                view = training[random.integers(len(training))]
                return pair_loss(networks.merges, load_file(cues[view]))
            views = (training[index] for index in random.integers(len(training), size=SCENES))
            batch = side_by_side([thinned(load_file(cues[view]), random) for view in views])
            return pair_loss(networks.merges, batch, ENTROPY)

        def error(view: StoredView) -> float:
            distance = pair_loss(networks.merges, load_file(cues[view])).item()
            if not config.background:
                return distance
            # Hellinger hardly sees small objects, so here it only breaks ties.
            maps = view_maps(networks, view)
            labels = tree_from_maps(networks, config, maps, maps.picture).segmentation()
            return 1 - float(np.mean([object_f1(labels, t) for t in view.view().truths])) + distance

        validate = _mean_over(held_out, error)
        phase = Phase(
            "Learning merges", networks.merges, loss, validate, self.plan.merge_steps, rate
        )
        if thins:
            phase.orthogonal = cast(PairNetwork, networks.merges).inner_matrices()
        if config.background:
            objects = (as_objects(view.view().truths[0]) for view in held_out)
            phase.counted = sum(len(np.unique(labels[labels > 0])) for labels in objects)
        self._fit(phase)


def _mean_over[Item](
    items: list[Item], measure: Callable[[Item], float]
) -> Callable[[], float] | None:
    return (lambda: float(np.mean([measure(item) for item in items]))) if items else None
