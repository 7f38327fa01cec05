"""Trees for a study's images: from the cache, or else from another process or a Dask cluster."""

import heapq
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from threading import Condition, Thread

from sst_napari.arrays import Array
from sst_napari.batch import run_all
from sst_napari.errors import InputError
from sst_napari.model.cache import computed_by
from sst_napari.model.model import CONFIG_FILE, Model
from sst_napari.progress import Progress, silent
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.tree import Tree
from sst_napari.web.pictures import check_size
from sst_napari.web.workers import Worker
from sst_napari.workflow.suggestions import ModelTrees, Suggestion, study_model, study_model_name

NOW, SOON, LATER = range(3)
CLUSTER_LANES = 8
"""How many trees a cluster is asked for at once."""
_last_model: dict[str, Model] = {}


@dataclass
class _Order:
    result: Future[Suggestion] = field(default_factory=Future)
    listeners: list[Progress] = field(default_factory=list)
    has_begun: bool = False

    def report(self, step: str, share: float) -> None:
        for listener in self.listeners:
            listener(step, share)


class Trees:
    """A `TreeProvider` that also works ahead. An image that someone waits for goes first."""

    def __init__(self, study: Study, worker: Worker, scheduler: str | None = None) -> None:
        self._study, self._worker, self._scheduler = study, worker, scheduler
        self._waiting: list[tuple[int, int, Item]] = []
        self._orders: dict[Item, _Order] = {}
        self._prepared: set[Item] = set()
        self._tickets, self._changed = count(), Condition()
        self._is_closed = False
        self._loaded: tuple[object, ModelTrees] | None = None
        for _ in range(CLUSTER_LANES if scheduler else 1):
            Thread(target=self._work, daemon=True).start()

    def __call__(self, item: Item, plane: Array, progress: Progress = silent) -> Suggestion:
        check_size(item.id, plane.shape[:-1])
        with suppress(_NotCached), computed_by(_give_up):
            return self._provider()(item, plane, silent)
        progress("Waiting for the model", 0)
        order = self._order(item, NOW)
        order.listeners.append(progress)
        return order.result.result()

    def prepare(self, items: Iterable[Item], *, soon: bool = False) -> None:
        """Have trees made in the background. A failure is reported when the image is opened."""
        for item in items:
            if item not in self._prepared:
                self._order(item, SOON if soon else LATER)

    def forget(self) -> None:
        """Take no tree as prepared, since the model has changed."""
        self._prepared = set()

    def close(self) -> None:
        """Stop working ahead, and fail whoever waits."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _order(self, item: Item, urgency: int) -> _Order:
        with self._changed:
            if self._is_closed:
                raise InputError("The server is stopping.")
            heapq.heappush(self._waiting, (urgency, next(self._tickets), item))
            self._changed.notify()
            return self._orders.setdefault(item, _Order())

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if not self._waiting:
                    return
                item = heapq.heappop(self._waiting)[2]
                if (order := self._orders.get(item)) is None or order.has_begun:
                    continue
                order.has_begun = True
            try:
                order.result.set_result(self._make(item, order.report))
            except Exception as error:
                order.result.set_exception(error)
            with self._changed:
                self._prepared.add(item)
                del self._orders[item]

    def _provider(self) -> ModelTrees:
        """Load the study's model again only if it has changed, since that takes a while."""
        settings, file = self._study.settings, Path(study_model_name(self._study), CONFIG_FILE)
        state = settings, file.stat().st_mtime_ns if file.is_file() else None
        if (loaded := self._loaded) is None or loaded[0] != state:
            loaded = self._loaded = state, ModelTrees(study_model(self._study))
        return loaded[1]

    def _make(self, item: Item, progress: Progress) -> Suggestion:
        if self._is_closed:
            raise InputError("The server is stopping.")
        check_size(item.id, item.shape())
        provider = self._provider()
        with computed_by(lambda: self._predict(provider, item, progress)):
            return provider(item, item.read(), silent)

    def _predict(self, provider: ModelTrees, item: Item, progress: Progress) -> Tree | Mixture:
        if self._scheduler is None:
            return self._worker.call(_trees_of, provider, item, progress=progress)
        result = run_all(_trees_of, provider, [item], "Predicting", progress, self._scheduler)[0]
        if isinstance(result, InputError):
            raise result
        return result


def reused(model: Model) -> Model:
    """Give the same model as last time if it is equal, since that has built its networks."""
    if (known := _last_model.get(model.fingerprint)) is None:
        _last_model.clear()
        known = _last_model[model.fingerprint] = model
    return known


def _trees_of(provider: ModelTrees, item: Item, progress: Progress = silent) -> Tree | Mixture:
    return replace(provider, model=reused(provider.model))(item, item.read(), progress).trees


class _NotCached(Exception):
    pass


def _give_up() -> None:
    raise _NotCached
