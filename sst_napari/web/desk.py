"""What one person has open, as all their tabs see it. Calls block, and come one at a time."""

from collections.abc import Callable
from typing import Protocol

from sst_napari.errors import ConflictError, InputError
from sst_napari.web import wire
from sst_napari.web.layers import Layer
from sst_napari.web.messages import About, Command, Drag, Edit, Message, Resume

Send = Callable[[bytes], None]
"""Queues a message for a page; any thread may call it."""


class Shown(Protocol):
    """What is being edited."""

    @property
    def id(self) -> str: ...


class Desk:
    """Gestures and saving. A subclass says what is opened, and what else can be done with it."""

    def __init__(self, tell_all: Send) -> None:
        self.tell_all = tell_all
        self._open: tuple[Shown | None, dict[str, Layer]] = None, {}
        """One value, since `save` reads it from another thread."""

    @property
    def item(self) -> Shown | None:
        """The open image."""
        return self._open[0]

    @property
    def layers(self) -> dict[str, Layer]:
        """The open segmentation, and the class map if there is one."""
        return self._open[1]

    def open(self) -> None:
        """Open what is next, and `show` it."""
        raise NotImplementedError

    def describe(self) -> tuple[wire.Header, dict[str, bytes]]:
        """Give what a page needs beside the labels."""
        return {}, {}

    def command(self, message: Message, reply: Send) -> None:
        """Do what is neither a gesture nor an edit."""
        raise InputError("That cannot be done on this page.")

    def close(self) -> None:
        """Save, and let go of what is open."""
        self.save()

    def show(self, item: Shown | None, layers: dict[str, Layer]) -> None:
        """Make every page show this."""
        self._open = item, layers
        self.tell_all(self._whole())

    def handle(self, message: Message, reply: Send) -> None:
        """Act on a message. `reply` reaches only the page that sent it."""
        if isinstance(message, Resume):
            self.open() if self.item is None else reply(self._whole())
        elif isinstance(message, Edit):
            self._edit(message, reply)
        elif isinstance(message, About) and not self.is_open(message):
            return  # Another tab has moved on, and this page is about to follow.
        elif isinstance(message, Drag):
            reply(self.layers["segments"].preview(message))
        elif isinstance(message, Command) and message.type == "cancel":
            self.layers["segments"].cancel()
        elif isinstance(message, Command) and message.type == "doubt":
            reply(self._next_doubt())
        else:
            self.command(message, reply)

    def is_open(self, message: About) -> bool:
        """Tell whether a message is about the open image."""
        return self.item is not None and self.item.id == message.item

    def edit_elsewhere(self, edit: Edit) -> bool:
        """Open the image of an edit that comes late. False means that it is stored already."""
        raise InputError("That edit is for another image.")

    def apply(self, layer: Layer, edit: Edit) -> None:
        """Make an edit."""
        layer.apply(edit)

    def save(self) -> None:
        """Write the drafts, and tell the pages which edits are stored. Any thread may call this."""
        item, layers = self._open
        applied = {name: layer.applied for name, layer in layers.items()}
        for layer in layers.values():
            if layer.draft:
                layer.draft.save()
        if item is not None:
            self.tell_all(wire.pack({"type": "saved", "item": item.id, "applied": applied}))

    def resolve(self, conflict: ConflictError) -> None:
        """Go on from the version that another program has saved. Ours lies beside it."""
        self.save()
        self.tell_all(wire.pack({"type": "notice", "text": str(conflict)}))
        self.open()

    def _whole(self) -> bytes:
        (header, parts), (item, layers) = self.describe(), self._open
        header |= {
            "type": "opened",
            "item": item and item.id,
            "shape": layers["segments"].editor.labels.shape if layers else None,
            "layers": {name: layer.state() for name, layer in layers.items()},
            "colours": layers["segments"].colours(whole=True) if layers else [],
        }
        return wire.pack(header, **parts, **{name: layer.whole() for name, layer in layers.items()})

    def _edit(self, edit: Edit, reply: Send) -> None:
        header = {"type": "changed", "page": edit.page, "number": edit.number, "item": edit.item}
        try:
            if not self.is_open(edit) and not self.edit_elsewhere(edit):
                return
            if edit.layer not in self.layers or not self.is_open(edit):
                raise InputError("That edit is for labels that this image does not have.")
        except (InputError, OSError) as error:
            return reply(wire.pack(header | {"type": "unapplied", "text": str(error)}))
        layer = self.layers[edit.layer]
        try:
            if edit.number > layer.applied.get(edit.page, 0):
                with layer.numbered(edit):
                    self.apply(layer, edit)
            else:
                header["repeated"] = True
        finally:
            header |= {"layer": edit.layer, "state": layer.state(), "colours": layer.colours()}
            self.tell_all(wire.pack(header, runs=layer.changes()))

    def _next_doubt(self) -> bytes:
        gestures = self.layers["segments"].gestures
        gestures.next_doubt()
        assert gestures.doubt is not None
        doubt = gestures.doubt
        header = {"type": "doubt", "drawn": doubt.is_drawn, "chance": doubt.chance_wrong}
        place = {"plane": doubt.point[:-2], "pointer": doubt.point[-2:]}
        pixels = doubt.pixels[(doubt.pixels[:, :-2] == place["plane"]).all(axis=1), -2:]
        return wire.pack(header | place, pixels=wire.deflate(pixels[:: len(pixels) // 4000 + 1]))
