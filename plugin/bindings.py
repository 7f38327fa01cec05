"""The keys and mouse callbacks that the plugin holds while its panel is open."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from app_model import Application
from napari.settings import get_settings
from napari.utils.key_bindings import coerce_keybinding


class Bindings:
    """Takes only keys that nobody else has, and gives everything back in `release`."""

    def __init__(self, viewer: Any) -> None:
        self.viewer, self._undo = viewer, ExitStack()
        self._keys: dict[object, object] = {}

    def bind_key(self, key: str, action: Callable[[], None]) -> None:
        """Bind a key on the viewer, unless napari, the user or another plugin has bound it."""
        binding = coerce_keybinding(key)
        if binding not in self._taken():
            self._keys[binding] = self.viewer.keymap[binding] = lambda viewer: action()

    def bind_mouse(self, callbacks: list[Any], callback: Callable[..., object]) -> None:
        """Add to one of the viewer's lists of mouse callbacks."""
        callbacks.append(callback)
        self._undo.callback(lambda: callbacks.remove(callback) if callback in callbacks else None)

    def holds(self, key: str) -> bool:
        """Tell whether a key is the plugin's now."""
        binding = coerce_keybinding(key)
        return binding in self._keys and self.viewer.keymap.get(binding) is self._keys[binding]

    def release(self) -> None:
        """Unbind all, except keys that someone has taken over since."""
        for binding, press in self._keys.items():
            if self.viewer.keymap.get(binding) is press:
                del self.viewer.keymap[binding]
        self._keys.clear()
        self._undo.close()

    def _taken(self) -> set[object]:
        taken = set(self.viewer.keymap)
        for kind in type(self.viewer).__mro__:
            taken.update(getattr(kind, "class_keymap", ()))
        for keys in get_settings().shortcuts.shortcuts.values():
            taken.update(map(coerce_keybinding, keys))
        if menus := Application.get_app("napari"):
            taken.update(rule.keybinding for rule in menus.keybindings)
        return taken
