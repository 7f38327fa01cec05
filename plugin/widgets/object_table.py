"""The live count of objects under the panels, and the dock with their table."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QSize

from sst_napari.io.masks import as_objects
from sst_napari.io.summary import counted
from sst_napari.workflow.live_table import column_title, summary
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.state.workspace import EDITING_PANELS, TREE_PANELS
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, quietly, row, text
from sst_napari_plugin.widgets.table import Table

DOCK = "Objects"
PAUSE_MILLISECONDS = 40


class ObjectCount(Panel):
    """Counts what is being edited, or else a chosen Labels layer, or else Explore's sample."""

    margins = 0, 0, 0, 0

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state, self.layer = self.workspace.measuring, None
        self.count = text(look="muted")
        tip = "Each object's size, shape and intensities, as a table that follows the edits."
        self.measure = self.toggle("Measure", tip, lambda _: self._toggle(), "quiet", "table")
        self.add(row(self.count, self.measure, stretch=(1, 0)))
        self.table: ObjectTable | None = None
        self._follow_soon = debounced(self._follow, PAUSE_MILLISECONDS)
        editing, session = self.workspace.editing, self.session
        for signal in (
            *(editing.opened, editing.labels_changed, session.source_changed),
            *(session.sample_changed, self.workspace.panel_changed, bridge.inputs.changed),
            self.workspace.classing.changed,
        ):
            signal.connect(self.follow_soon)
        self.follow_soon()

    def follow_soon(self, *_: object) -> None:
        self._follow_soon()

    def choose(self, layer: Any) -> None:
        """Measure one of the user's Labels layers or, with None, what the panel shows."""
        self.layer = layer
        self.follow_soon()

    def close_table(self) -> None:
        table, self.table, self.state.wants_table = self.table, None, False
        self.undock(table)

    def _toggle(self) -> None:
        is_open = self.table is not None and self.table.is_shown
        self.close_table()
        if not is_open:
            self.table, self.state.wants_table = ObjectTable(self.bridge, self), True
            self.bridge.viewer.window.add_dock_widget(self.table, name=DOCK, area="bottom")
        self.follow_soon()

    def _follow(self) -> None:
        if not self.is_shown:
            return
        workspace, layers = self.workspace, self.bridge.inputs.layers(Labels)
        if not self.is_in_window(self.table):
            self.close_table()
        if self.layer not in layers:
            self.layer = None
        editor = workspace.editing.editor if workspace.panel in EDITING_PANELS else None
        has_sample = self.session.tree is not None and workspace.panel in TREE_PANELS
        fits = [x for x in layers if x.visible and self._fits(x) and not workspace.annotating.work]
        layer = self.layer or (fits[-1] if fits and not (editor or has_sample) else None)
        if layer is not None:
            for event in (layer.events.paint, layer.events.set_data):
                event.connect(self.follow_soon)
            read = partial(self.bridge.inputs.labels_of, layer)
            self.state.follow(lambda: as_objects(read()))
        elif editor is not None:
            self.state.follow(editor.history.snapshot)
        elif has_sample:
            self.state.follow(self.session.need_sample().labels, self.session.mixture)
        else:
            self.state.follow(None)

    def _fits(self, layer: Any) -> bool:
        image = self.bridge.inputs.image
        return image is not None and layer.data.shape[-2:] == image.data.shape[: image.ndim][-2:]

    def showEvent(self, event: Any) -> None:
        self.follow_soon()
        super().showEvent(event)

    @property
    def _noun(self) -> str:
        tree = self.session.tree
        is_scene = self.workspace.panel in TREE_PANELS and tree and not tree.is_background.any()
        return "segment" if is_scene and self.layer is None else "object"

    def refresh(self) -> None:
        count, is_open = self.state.count, self.table is not None and self.table.is_shown
        self.measure.setVisible(count is not None or is_open)
        self.count.setText("" if count is None else counted(count, self._noun))
        quietly(self.measure, is_open)


class ObjectTable(Panel):
    """A click on a heading sorts, and one on a row shows its object."""

    is_docked = True

    def __init__(self, bridge: Bridge, counter: ObjectCount) -> None:
        super().__init__(bridge)
        self.state, self.counter = self.workspace.measuring, counter
        self.table = Table(self.safely, self._show_object, save=self.state.save)
        self.summary, self.subject = text(), Choice(counter.choose, tip="What is measured.")
        self.subject.setMinimumContentsLength(16)
        self.save = self.button("Save…", "Every column, as CSV.", self.table.ask_to_save)
        self.add(row(self.summary, self.subject, self.save, stretch=(1, 0, 0)))
        self.column.addWidget(self.table, 1)
        self._chosen: tuple[object, object] = None, None
        """The image and the label of the row that was clicked."""

    def sizeHint(self) -> QSize:
        return QSize(700, 190)

    def hideEvent(self, event: Any) -> None:
        self.counter.outdate()

    def _show_object(self, cells: Any) -> None:
        self._chosen = self.session.source, cells[0]
        self.bridge.canvas.point_out(self.state.mask_of(self.table.cells.rows.index(cells)))

    def refresh(self) -> None:
        measured, layers = self.state.measured, self.bridge.inputs.layers(Labels)
        own = {f"Layer '{layer.name}'": layer for layer in layers}
        self.subject.offer({"What the panel shows": None} | own, self.counter.layer)
        self.subject.setVisible(bool(own))
        nothing = "Measuring…" if self.state.lane.busy else "There are no objects yet."
        waiting("" if measured else nothing, self.save)
        self.summary.setText(summary(measured) if measured else nothing)
        if measured is None:
            return self.table.fill([], [])
        self.table.fill([column_title(name) for name in measured.header], measured.rows)
        self.table.clearSelection()
        if self._chosen[0] is measured.source:
            for line in np.flatnonzero(measured.columns["label"] == self._chosen[1]):
                self.table.show_row(int(line))
