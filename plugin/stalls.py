"""Keeping Python's garbage collector from stalling the window."""

import gc
import sys

MANY_MODULES = 200


class ImportFreezer:
    """Once torch is imported, each full collection takes half a second, walking its modules.

    So after a large import, all that exists is exempted from collection.
    """

    def __init__(self) -> None:
        self._modules = 0

    def check(self) -> None:
        if len(sys.modules) > self._modules + MANY_MODULES:
            self._modules = len(sys.modules)
            gc.freeze()

    def thaw(self) -> None:
        """For when a layer or the window goes, whose memory must be freed."""
        self._modules = 0
        gc.unfreeze()
