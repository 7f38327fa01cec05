"""The Explore panel: an image's tree, and its samples at any bias."""

from dataclasses import replace
from functools import partial

from napari.layers import Image, Labels
from qtpy.QtGui import QIcon

from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.io.images import RGB
from sst_napari.workflow.exploring import BIAS_RANGE
from sst_napari.workflow.figures import node_rows, sample_picture
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.options import ModelChoice, embedded, imaging_form
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import (
    Choice,
    Fold,
    Ticks,
    column,
    form,
    quietly,
    row,
    slider,
    spin,
)
from sst_napari_plugin.widgets.table import Table

TICKS_PER_BIAS = 50
GALLERY, THUMBNAIL = 4, 80
OVERLAYS = {
    "sample": "The current sample.",
    "superpixels": "The outlines of the tree's leaves.",
    "tree": "Nested borders: the higher in the tree two regions merge, the bolder their border.",
    "borders": "Each border by its probability.",
    "uncertainty": "Bright where a pixel's segment varies most between samples.",
}


class ExplorePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self._add_input()
        self._add_samples()
        self._add_more()
        session = self.session
        self.nodes = Table(self.safely, lambda cells: session.hold(session.parts(int(cells[0]))))
        self.nodes.setToolTip("The selected node's path to the root, or else the top of the tree.")
        self.add(grows=self.nodes)
        session.sample_changed.connect(self._outdate_gallery)
        self._draw_gallery_soon = debounced(self._draw_gallery, 120)
        self._draw_gallery()

    def _add_input(self) -> None:
        session, inputs, safely = self.session, self.bridge.inputs, self.safely
        self.image = Choice(
            safely(lambda layer: self.bridge.opener.choose(layer) if layer else None)
        )
        ask = dialogs.files("Open an image or a tree", "", self.bridge.opener.open_files)
        opener = self.button("Open…", "An image, a saved tree or a BSDS500 .mat file.", ask)
        self.model = ModelChoice(lambda x: session.configure(model_name=x), safely, automatic=True)
        self.count = spin(MAX_SUPERPIXELS, "How many superpixels.", self._set_count, "automatic")
        self.segment = self.button("Segment", "Predict the tree.", inputs.segment, primary=True)
        self.used = Ticks(safely(lambda names: self._set_imaging(channels=names or None)))
        self.used.setToolTip("What the model sees. With none ticked, all that show something.")
        self._used_row = form({"Channels": self.used})
        fields = {"Image": row(self.image, opener, stretch=(1, 0)), "Model": self.model}
        self.add(form(fields | {"Superpixels": row(self.count, self.segment)}), self._used_row)
        tip = "Segment objects through all the planes, and not one plane at a time."
        self.volume = self.tick("Whole volume (3D)", tip, lambda on: inputs.configure(volume=on))
        self.add(self.volume)

    def _add_samples(self) -> None:
        session, reach = self.session, int(BIAS_RANGE * TICKS_PER_BIAS)
        tip = "Right merges more, left less (keys , and .)."
        self.bias = slider(
            tip, lambda ticks: session.set_bias(ticks / TICKS_PER_BIAS), -reach, reach
        )
        self.reset = self.button("+0.00", "Back to bias 0.", lambda: session.set_bias(0))
        self.reset.setFixedWidth(52)
        tip, ask = "The expected number; type one to ask for it.", self.safely(session.ask_for)
        self.segments = spin(MAX_SUPERPIXELS, tip, ask, lowest=1, prefix="about ")
        self.seed = spin(
            2**31 - 1, "The same seed, the same draw.", session.set_seed, prefix="seed "
        )
        self.resample, self.play, self.keep = map(self.action, ("resample", "play", "keep"))
        self.play.setCheckable(True)
        self.best = self.toggle("Best", "The one best segmentation.", self._show_best)
        self.gallery = [self.toggle("", "Show it.", partial(self._pick, k)) for k in range(GALLERY)]
        self._gallery_row = row(*self.gallery)
        self._gallery_row.setStyleSheet("QPushButton { padding: 2px; min-width: 0; }")
        self.offer_figure(self._gallery_row)
        self.overlays = {
            name: self.tick(name.capitalize(), tip, partial(session.show_overlay, name))
            for name, tip in OVERLAYS.items()
        }
        tip = "Sample the first tree, as the paper does, and not the mixture of trees."
        self.one_tree = self.tick("One tree", tip, lambda on: session.configure(one_tree=on))
        boxes, bias = [*self.overlays.values()], row(self.bias, self.reset, stretch=(1, 0))
        self.add(form({"Bias": bias, "Segments": row(self.segments, self.seed)}))
        self.add(row(self.resample, self.play, self.best, self.keep), self._gallery_row)
        self.add(row(*boxes[:3]), row(*boxes[3:], self.one_tree))

    def _add_more(self) -> None:
        inputs, safely = self.bridge.inputs, self.safely
        self.own = Choice(safely(inputs.choose_superpixels))
        self.own.setToolTip("A Labels layer to use as the superpixels.")
        self.channels = Ticks(safely(lambda layers: inputs.configure(channels=layers)))
        self.channels.setToolTip("Image layers that are further channels of this image.")
        self.axis = spin(8, "The layer's axis of channels.", safely(self._set_axis), "none", -1)
        tip = "For images too large to load whole."
        self.visible_only = self.tick(
            "Visible region only", tip, lambda x: inputs.configure(visible_only=x)
        )
        self.imaging = imaging_form()
        self.imaging.changed.connect(lambda: self._set_imaging(**self.imaging()))
        ask = dialogs.new_file("Save the tree", "tree.npz", self.workspace.refinement.save)
        self.save = self.button("Save tree…", "Write the tree as a .npz file.", ask)
        ask = dialogs.batch("segment", self.workspace.segment_folder)
        files = row(self.save, self.button("Segment a folder…", "With this model and bias.", ask))
        self.level = Choice(safely(lambda level: inputs.configure(level=level)))
        self._levels = form({"Level": self.level})
        fields = form(
            {"Own superpixels": self.own, "More channels": self.channels, "Channel axis": self.axis}
        )
        self.add(
            Fold(
                "More",
                fields,
                embedded(self.imaging),
                column(self._levels),
                self.visible_only,
                files,
            )
        )

    def _set_count(self, count: int) -> None:
        self.session.configure(superpixels=count or None)

    def _set_imaging(self, **options: object) -> None:
        self.session.configure(imaging=self.session.settings.imaging | options)

    def _set_axis(self, axis: int) -> None:
        self.bridge.inputs.configure(channel_axis=None if axis < 0 else axis)

    def _show_best(self, wanted: bool) -> None:
        self.session.set_seed(self.session.seed, best=wanted)

    def _pick(self, place: int, _: bool) -> None:
        self.session.set_seed(self.session.seed // GALLERY * GALLERY + place)

    def _outdate_gallery(self) -> None:
        self._draw_gallery_soon()

    def _draw_gallery(self) -> None:
        session = self.session
        for seed, button in enumerate(self.gallery, session.seed // GALLERY * GALLERY):
            if session.sample is not None:
                small = sample_picture(
                    replace(session.sample, seed=seed), session.thumbnail(), THUMBNAIL
                )
                button.setIcon(QIcon(picture := parts.pixmap(small)))
                button.setIconSize(picture.size())

    def refresh(self) -> None:
        session, inputs, settings = self.session, self.bridge.inputs, self.session.settings
        source, sample = session.source, session.sample
        images, labels = ({x.name: x for x in inputs.layers(kind)} for kind in (Image, Labels))
        self.image.offer(
            self.bridge.opener.images()
            | ({source.name: None} if source and not inputs.image else {}),
            inputs.image,
        )
        self.own.offer({"none": None} | labels, inputs.superpixels)
        self.channels.offer(
            {n: x for n, x in images.items() if x is not inputs.image}, inputs.channels
        )
        self.model.show_model(settings.model_name)
        chosen = settings.imaging.get("channels") or []
        names = source.channel_names if source and source.channel_names != RGB else ()
        self.used.offer({str(name): name for name in [*names, *chosen]}, chosen)
        self._used_row.setVisible(len(names) > 1 or bool(chosen))
        quietly(self.count, settings.superpixel_count or 0)
        quietly(self.axis, -1 if inputs.channel_axis is None else inputs.channel_axis)
        levels = {f"{k}: {h}×{w}": k for k, (*_, h, w) in enumerate(inputs.level_shapes)}
        self.level.offer({"automatic": None} | levels, inputs.level)
        self._levels.setVisible(bool(levels))
        self.volume.setVisible(inputs.has_depth)
        quietly(self.volume, inputs.is_volume)
        quietly(self.visible_only, inputs.visible_only)
        waiting("Your own superpixels are in use." if inputs.superpixels else "", self.count)
        waiting("" if source else "Open an image, or choose File > Open Sample.", self.segment)
        buttons = self.reset, self.resample, self.play, self.best, self.keep, self.save
        waiting("" if sample else "Press Segment.", self.bias, self.segments, self.seed, *buttons)
        quietly(self.bias, round(session.bias * TICKS_PER_BIAS))
        self.reset.setText(f"{session.bias:+.2f}")
        quietly(self.seed, session.seed)
        quietly(self.play, settings.playing)
        quietly(self.one_tree, settings.one_tree)
        quietly(self.best, session.shows_best)
        for name, box in self.overlays.items():
            quietly(box, name in settings.overlays)
        for place, button in enumerate(self.gallery):
            quietly(button, place == session.seed % GALLERY and not session.shows_best)
        for part in (self._gallery_row, self.nodes):
            part.setVisible(sample is not None)
        if sample is not None:
            quietly(self.segments, round(sample.trees.expected_segments))
            self.nodes.fill(*node_rows(sample.tree, session.selected))
