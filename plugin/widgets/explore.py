"""The Explore panel: an image's tree, and its samples at any bias."""

from functools import partial

from napari.layers import Image, Labels
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QSlider

from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.io.images import RGB
from sst_napari.pictures import fitted, resize_labels, resize_picture, tinted
from sst_napari.tree.structure import path_to_root
from sst_napari.workflow.exploring import BIAS_RANGE, describe_node
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.state.session import middle
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.options import ModelChoice, embedded, imaging_form
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, Fold, Ticks, form, quietly, row, spin
from sst_napari_plugin.widgets.table import Table

TICKS_PER_BIAS = 50
LISTED_NODES = 100
GALLERY, THUMBNAIL = 4, 80
OVERLAYS = {
    "sample": "The current sample.",
    "superpixels": "The outlines of the tree's leaves.",
    "tree": "Nested borders: the higher in the tree two regions merge, the bolder their border.",
    "borders": "Each border by its probability: purple is unlikely and yellow sure.",
    "uncertainty": "Bright where a pixel's segment varies most between samples.",
}


class ExplorePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        session, inputs, safely = self.session, bridge.inputs, self.safely
        self.image = Choice(
            safely(lambda layer: None if layer is None else inputs.choose_image(layer))
        )
        self.model = ModelChoice(
            lambda name: session.configure(model_name=name), safely, automatic=True
        )
        self.count = spin(
            MAX_SUPERPIXELS,
            "How many superpixels.",
            lambda n: session.configure(superpixels=n or None),
            "automatic",
        )
        self.segment = self.button(
            "Segment", "Predict the image's tree.", inputs.segment, primary=True
        )
        opener = self.button(
            "Open…", "Open an image, a saved tree or a BSDS500 .mat file.", self._open
        )
        self.add(
            form(
                {
                    "Image": row(self.image, opener, stretch=(1, 0)),
                    "Model": self.model,
                    "Superpixels": row(self.count, self.segment),
                }
            )
        )

        self.used = Ticks(safely(lambda names: self._set_imaging(channels=names or None)))
        self.used.setToolTip(
            "The channels that the model sees. With none ticked, all that show something."
        )
        self._used_row = form({"Channels": self.used})
        self.add(self._used_row)

        self.bias = QSlider(Qt.Orientation.Horizontal)
        self.bias.setRange(-int(BIAS_RANGE * TICKS_PER_BIAS), int(BIAS_RANGE * TICKS_PER_BIAS))
        self.bias.setProperty("tip", "Right merges more, left less (keys , and .).")
        self.bias.valueChanged.connect(lambda ticks: session.set_bias(ticks / TICKS_PER_BIAS))
        self.reset = self.button("+0.00", "Back to bias 0.", lambda: session.set_bias(0))
        self.reset.setFixedWidth(52)
        self.segments = spin(
            MAX_SUPERPIXELS,
            "The expected number; type one to ask for it.",
            safely(session.ask_for),
            lowest=1,
        )
        self.segments.setPrefix("about ")
        self.seed = spin(2**31 - 1, "The same seed gives the same draw.", session.set_seed)
        self.seed.setPrefix("seed ")
        self.resample, self.play, self.keep = (
            self.action("resample"),
            self.action("play", checkable=True),
            self.action("keep"),
        )
        self.best = self.button(
            "Best",
            "The one best segmentation.",
            lambda: session.set_seed(session.seed, best=not session.shows_best),
            checkable=True,
        )
        self.gallery = [
            self.button("", "Show this sample.", partial(self._pick, k), checkable=True)
            for k in range(GALLERY)
        ]
        for button in self.gallery:
            button.setStyleSheet("padding: 2px; min-width: 0;")
        self._gallery_row = row(*self.gallery)
        self.offer_figure(self._gallery_row)
        self._draw_gallery_soon = debounced(self._draw_gallery, 120)
        self.overlays = {
            name: self.tick(name.capitalize(), tip, partial(session.show_overlay, name))
            for name, tip in OVERLAYS.items()
        }
        self.one_tree = self.tick(
            "One tree",
            "Sample the first tree, as the paper does, and not the mixture of trees.",
            lambda on: session.configure(one_tree=on),
        )
        boxes = list(self.overlays.values())
        self.add(
            form(
                {
                    "Bias": row(self.bias, self.reset, stretch=(1, 0)),
                    "Segments": row(self.segments, self.seed),
                }
            ),
            row(self.resample, self.play, self.best, self.keep),
            self._gallery_row,
            row(*boxes[:3]),
            row(*boxes[3:], self.one_tree),
            self._more(),
        )
        self.nodes = Table(safely, lambda line: session.hold(session.parts(self._listed[line])))
        self.nodes.setMinimumHeight(110)
        self.nodes.setToolTip("The selected node's path to the root, or else the top of the tree.")
        self._listed: list[int] = []
        self.column.addWidget(self.nodes, 100)
        self.column.addStretch(1)
        self.watch(session.focus_changed)
        self.watch(
            session.sample_changed,
            session.settings.events.all,
            session.source_changed,
            inputs.changed,
        )

    def _more(self) -> Fold:
        inputs, safely = self.bridge.inputs, self.safely
        self.own = Choice(safely(inputs.choose_superpixels))
        self.own.setToolTip("A Labels layer to use as the superpixels.")
        self.channels = Ticks(safely(lambda layers: inputs.configure(channels=layers)))
        self.channels.setToolTip("Image layers that are further channels of this image.")
        self.axis = spin(
            8, "The layer's axis that holds channels.", safely(self._set_axis), "none", lowest=-1
        )
        self.visible_only = self.tick(
            "Visible region only",
            "For images too large to load whole.",
            lambda on: inputs.configure(visible_only=on),
        )
        self.imaging = imaging_form()
        self.imaging.changed.connect(lambda: self._set_imaging(**self.imaging()))
        self.save = self.button("Save tree…", "Write the tree as a .npz file.", self._save)
        batch = self.button("Segment a folder…", "With this model and bias.", self._segment_folder)
        fields = {
            "Own superpixels": self.own,
            "More channels": self.channels,
            "Channel axis": self.axis,
        }
        return Fold(
            "More", form(fields), embedded(self.imaging), self.visible_only, row(self.save, batch)
        )

    def _show_channels(self) -> None:
        source, chosen = self.session.source, self.session.settings.imaging.get("channels") or []
        names = () if source is None or source.channel_names == RGB else source.channel_names
        names = [*names, *(name for name in chosen if name not in names)]
        self._used_row.setVisible(len(names) > 1 or bool(chosen))
        if len(names) > 1 or chosen:
            self.used.offer({str(name): name for name in names}, chosen)

    def _set_imaging(self, **options: object) -> None:
        self.session.configure(imaging=self.session.settings.imaging | options)

    def _set_axis(self, axis: int) -> None:
        self.bridge.inputs.configure(channel_axis=None if axis < 0 else axis)

    def _open(self) -> None:
        dialogs.ask_files(self, "Open an image or a tree", "", self.bridge.opener.open_files)

    def _save(self) -> None:
        dialogs.ask_new_file(self, "Save the tree", "tree.npz", self.workspace.refinement.save)

    def _segment_folder(self) -> None:
        dialogs.ask_batch(self, "segment", self.workspace.segment_folder)

    def _pick(self, place: int) -> None:
        self.session.set_seed(self.session.seed // GALLERY * GALLERY + place)

    def _draw_gallery(self) -> None:
        session, tree = self.session, self.session.tree
        if tree is None:
            return
        shape = fitted(middle(session.pieces).shape, THUMBNAIL)
        picture = resize_picture(session.thumbnail(), shape)
        pieces = resize_labels(middle(session.pieces), shape)
        for place, button in enumerate(self.gallery):
            colours = session.colours_of(session.seed // GALLERY * GALLERY + place)
            button.setIcon(QIcon(parts.pixmap(tinted(picture, colours[pieces], 0.55))))
            button.setIconSize(QSize(shape[1], shape[0]))

    def refresh(self) -> None:
        session, inputs, tree = self.session, self.bridge.inputs, self.session.tree
        images = {layer.name: layer for layer in inputs.layers(Image)}
        from_study = {session.source.name: None} if session.source and inputs.image is None else {}
        self.image.offer(images | from_study, inputs.image)
        self.own.offer(
            {"none": None} | {layer.name: layer for layer in inputs.layers(Labels)},
            inputs.superpixels,
        )
        self.channels.offer(
            {name: x for name, x in images.items() if x is not inputs.image}, inputs.channels
        )
        self.model.show_model(session.settings.model_name)
        self._show_channels()
        quietly(self.count, session.settings.superpixel_count or 0)
        quietly(self.axis, -1 if inputs.channel_axis is None else inputs.channel_axis)
        quietly(self.visible_only, inputs.visible_only)
        waiting("Your own superpixels are in use." if inputs.superpixels else "", self.count)
        waiting(
            "" if session.source else "Open an image first, or choose File > Open Sample.",
            self.segment,
        )
        buttons = self.reset, self.resample, self.play, self.best, self.keep, self.save
        waiting(
            "" if tree else "Press Segment first.", self.bias, self.segments, self.seed, *buttons
        )
        quietly(self.bias, round(session.bias * TICKS_PER_BIAS))
        self.reset.setText(f"{session.bias:+.2f}")
        quietly(self.seed, session.seed)
        quietly(self.play, session.settings.playing)
        quietly(self.one_tree, session.settings.one_tree)
        quietly(self.best, session.shows_best)
        for name, box in self.overlays.items():
            quietly(box, name in session.settings.overlays)
        self._gallery_row.setVisible(tree is not None)
        for place, button in enumerate(self.gallery):
            quietly(button, place == session.seed % GALLERY and not session.shows_best)
        if tree is not None:
            quietly(self.segments, round(session.sampled.expected_segments))
            self._draw_gallery_soon()
            top = range(len(tree.parents) - 1, -1, -1)
            nodes = (
                top if session.selected is None else path_to_root(tree.parents, session.selected)
            )
            self._listed = list(nodes[:LISTED_NODES])
            header = ["Node", "Merge", "Marginal", "Predicted", "Pixels"]
            self.nodes.fill(header, [describe_node(tree, node) for node in self._listed])
        self.nodes.setVisible(tree is not None)
