"""Loading torch's main library without holding Python's lock."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def preload_torch() -> None:
    """`import torch` stops every other thread for a third of a second, while the library starts.

    A call through ctypes lets them run, and the import then finds it loaded. On Windows, torch
    does this itself. If it fails, the import says why.
    """
    if sys.platform != "win32" and (spec := find_spec("torch")) and spec.origin:
        # The order and the scopes are torch's own.
        for name, scope in (("global_deps", os.RTLD_GLOBAL), ("cpu", os.RTLD_LOCAL)):
            for path in Path(spec.origin).parent.glob(f"lib/libtorch_{name}.*"):
                ctypes.CDLL(None).dlopen(os.fsencode(path), os.RTLD_NOW | scope)
