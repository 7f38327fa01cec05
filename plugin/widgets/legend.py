"""The key to a map's colours, or to the widths of the tree's lines."""

from typing import Any

from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QPainter, QPolygonF
from qtpy.QtWidgets import QHBoxLayout, QLabel, QWidget

from sst_napari.workflow.maps import MapLegend
from sst_napari_plugin.widgets.parts import text


class Legend(QWidget):
    """A title, and a ramp or a wedge between the words for its two ends."""

    def __init__(self, legend: MapLegend | None = None) -> None:
        super().__init__()
        self.words = [text(wrap=False, look=look) for look in ("", "muted", "muted")]
        self._ramp, self._wedge = text(look="ramp"), _Wedge()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in (*self.words[:2], self._ramp, self._wedge, self.words[2]):
            layout.addWidget(part, int(part not in self.words))
        if legend is not None:
            self._fill(legend)

    def explain(self, legend: MapLegend | None) -> None:
        """Show a legend, or hide."""
        self.setVisible(legend is not None)
        if legend is not None:
            self._fill(legend)

    def _fill(self, legend: MapLegend) -> None:
        for label, words in zip(self.words, (legend.title, legend.low, legend.high), strict=True):
            label.setText(words)
        self._ramp.setHidden(legend.is_of_lines)
        self._wedge.setHidden(not legend.is_of_lines)


class _Wedge(QLabel):
    def paintEvent(self, event: Any) -> None:
        width, middle = self.width(), self.height() / 2
        corners = (0, middle), (width, middle - 3), (width, middle + 3)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self.palette().windowText())
            painter.drawPolygon(QPolygonF([QPointF(*corner) for corner in corners]))
