"""The Explore panel: an image's tree, and its samples at any bias."""

from dataclasses import replace
from functools import partial

from napari.layers import Image, Labels
from qtpy.QtGui import QIcon

from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.io.images import RGB
from sst_napari.workflow.bias_slider import BIAS_RANGE
from sst_napari.workflow.tables import node_rows
from sst_napari.workflow.thumbnails import sample_picture
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.options import Imaging, ModelChoice
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, Fold, Ticks, form, heading, quietly, row, spin
from sst_napari_plugin.widgets.table import Table

TICKS_PER_BIAS = 50
GALLERY, THUMBNAIL = 4, 84
OVERLAYS = {
    "sample": "The current sample.",
    "superpixels": "The outlines of the tree's leaves.",
    "tree": "Nested borders: the higher in the tree two regions merge, the bolder their border.",
    "borders": "Each border by its probability.",
    "uncertainty": "Bright where a pixel's segment varies most between samples.",
}
NEXT_STEP = (
    "Press Segment, to see this image's samples and its tree.",
    "Open an image, or try one from File > Open Sample > Segmentation Trees.",
)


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
        self._draw_gallery_soon = debounced(self._draw_gallery, 120)
        session.sample_changed.connect(self._outdate_gallery)
        self._draw_gallery()

    def _add_input(self) -> None:
        session, inputs, safely = self.session, self.bridge.inputs, self.safely
        self.image = Choice(safely(lambda x: self.bridge.opener.choose(x) if x else None))
        self.image.setPlaceholderText("Open or drop an image")
        ask = dialogs.files("Open an image or a tree", "", self.bridge.opener.open_files)
        opener = self.button("Open…", "An image, a saved tree or a BSDS500 .mat file.", ask)
        self.model = ModelChoice(lambda name: session.configure(model_name=name), safely)
        self.count = spin(MAX_SUPERPIXELS, "How many superpixels.", self._set_count, "automatic")
        self.segment = self.button("Segment", "Predict the tree.", inputs.segment, "primary")
        tip = "What the model sees. With none ticked, all that show something."
        self.used = Ticks(safely(lambda names: self._set_imaging(channels=names or None)), tip)
        self._used_row = form({"Channels": self.used})
        tip = "Segment objects through all the planes, and not one plane at a time."
        self.volume = self.tick("Whole volume (3D)", tip, lambda on: inputs.configure(volume=on))
        fields = {"Image": row(self.image, opener, stretch=(1, 0)), "Model": self.model}
        self.add(form(fields | {"Superpixels": row(self.count, self.segment)}))
        self.add(self._used_row, self.volume)

    def _add_samples(self) -> None:
        session, reach = self.session, int(BIAS_RANGE * TICKS_PER_BIAS)
        tip = "Right merges more, left less (keys , and .)."
        self.bias = parts.slider(tip, lambda x: session.set_bias(x / TICKS_PER_BIAS), -reach, reach)
        self.reset = self.button("+0.00", "Back to bias 0.", lambda: session.set_bias(0), "quiet")
        self.reset.setFixedWidth(56)
        tip, ask = "The expected number; type one to ask for it.", self.safely(session.ask_for)
        self.segments = spin(MAX_SUPERPIXELS, tip, ask, lowest=1, prefix="about ")
        tip = "The same seed, the same draw."
        self.seed = spin(2**31 - 1, tip, session.set_seed, prefix="seed ")
        self.resample, self.keep = self.action("resample", "", "dices"), self.action("keep")
        self.play = self.action("play", "", "play", bare=True)
        self.play.setCheckable(True)
        self.best = self.toggle("Best", "The one best segmentation.", self._show_best)
        tip = "Sample the first tree, as the paper does, and not the mixture of trees."
        self.one_tree = self.toggle("One tree", tip, lambda on: session.configure(one_tree=on))
        self.gallery = [
            self.toggle("", "Show it.", partial(self._pick, k), "picture") for k in range(GALLERY)
        ]
        self.overlays = {
            name: self.toggle(name.capitalize(), tip, partial(session.show_overlay, name), "chip")
            for name, tip in OVERLAYS.items()
        }
        bias = row(self.bias, self.reset, stretch=(1, 0))
        draws = self.resample, self.play, self.best, self.one_tree, self.keep
        self._samples = parts.column(
            heading("Samples"),
            row(*self.gallery),
            row(*draws, stretch=(1, 0, 1, 1, 1)),
            form({"Bias": bias, "Segments": row(self.segments, self.seed)}),
            heading("On the image"),
            row(*self.overlays.values(), stretch=[len(name) + 2 for name in OVERLAYS]),
        )
        self.hint = parts.text(look="muted")
        self.add(self.hint, self._samples)

    def _add_more(self) -> None:
        inputs, safely = self.bridge.inputs, self.safely
        self.own = Choice(safely(inputs.choose_superpixels), tip="A Labels layer to build on.")
        tip = "Image layers that are further channels of this image."
        self.channels = Ticks(safely(lambda layers: inputs.configure(channels=layers)), tip)
        self.axis = spin(8, "The layer's axis of channels.", safely(self._set_axis), "none", -1)
        self.level = Choice(safely(lambda level: inputs.configure(level=level)))
        tip = "For images too large to load whole."
        self.visible_only = self.tick("Visible region only", tip, self._set_visible_only)
        self.imaging: Imaging = Imaging(lambda: self._set_imaging(**self.imaging.options()))
        ask = dialogs.new_file("Save the tree", "tree.npz", self.workspace.refinement.save)
        self.save = self.button("Save tree…", "Write the tree as a .npz file.", ask)
        ask = dialogs.batch("segment", self.workspace.segment_folder)
        files = row(self.save, self.button("Segment a folder…", "With this model and bias.", ask))
        layers = {"Own superpixels": self.own, "More channels": self.channels}
        cut = {"Channel axis": self.axis, "Level": self.level, "": self.visible_only}
        self.add(Fold("More", form(layers | self.imaging.fields | cut), files))

    def _set_count(self, count: int) -> None:
        self.session.configure(superpixels=count or None)

    def _set_imaging(self, **options: object) -> None:
        self.session.configure(imaging=self.session.settings.imaging | options)

    def _set_axis(self, axis: int) -> None:
        self.bridge.inputs.configure(channel_axis=None if axis < 0 else axis)

    def _set_visible_only(self, wanted: bool) -> None:
        self.bridge.inputs.configure(visible_only=wanted)

    def _show_best(self, wanted: bool) -> None:
        self.session.set_seed(self.session.seed, best=wanted)

    def _pick(self, place: int, _: bool) -> None:
        self.session.set_seed(self.session.seed // GALLERY * GALLERY + place)

    def _outdate_gallery(self) -> None:
        self._draw_gallery_soon()

    def _draw_gallery(self) -> None:
        if (sample := self.session.sample) is None:
            return
        for seed, button in enumerate(self.gallery, self.session.seed // GALLERY * GALLERY):
            small = sample_picture(replace(sample, seed=seed), self.session.thumbnail(), THUMBNAIL)
            button.setIcon(QIcon(picture := parts.pixmap(small)))
            button.setIconSize(picture.size())

    def refresh(self) -> None:
        session, inputs, settings = self.session, self.bridge.inputs, self.session.settings
        source, sample = session.source, session.sample
        images, labels = ({x.name: x for x in inputs.layers(kind)} for kind in (Image, Labels))
        of_study = {source.name: None} if source and not inputs.image else {}
        self.image.offer(self.bridge.opener.images() | of_study, inputs.image)
        self.own.offer({"none": None} | labels, inputs.superpixels)
        others = {name: layer for name, layer in images.items() if layer is not inputs.image}
        self.channels.offer(others, inputs.channels)
        self.model.show_model(settings.model_name, session.suited_name)
        chosen = settings.imaging.get("channels") or []
        names = source.channel_names if source and source.channel_names != RGB else ()
        self.used.offer({str(name): name for name in [*names, *chosen]}, chosen)
        self._used_row.setVisible(len(names) > 1 or bool(chosen))
        quietly(self.count, settings.superpixel_count or 0)
        quietly(self.axis, -1 if inputs.channel_axis is None else inputs.channel_axis)
        levels = {f"{k}: {h}×{w}": k for k, (*_, h, w) in enumerate(inputs.level_shapes)}
        self.level.offer({"automatic": None} | levels, inputs.level)
        waiting("" if levels else "The image has one level.", self.level)
        self.volume.setVisible(inputs.has_depth)
        quietly(self.volume, inputs.is_volume)
        quietly(self.visible_only, inputs.visible_only)
        waiting("Your own superpixels are in use." if inputs.superpixels else "", self.count)
        waiting("" if source else NEXT_STEP[1], self.segment)
        waiting("" if sample else "Press Segment.", self.save)
        parts.show_text(self.hint, "" if sample or session.lane.busy else NEXT_STEP[source is None])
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
        for part in (self._samples, self.nodes):
            part.setVisible(sample is not None)
        if sample is not None:
            quietly(self.segments, round(sample.trees.expected_segments))
            self.nodes.fill(*node_rows(sample.tree, session.selected))
