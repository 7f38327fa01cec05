"""Making torch safe to import beside a window."""

import ctypes
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def preload_torch() -> None:
    """Call this before importing torch in a process that may have a window.

    `import torch` stops every other thread for a third of a second, while its libraries start. A
    call through ctypes lets them run, and the import then finds the libraries loaded. On Windows,
    torch does this itself. If it fails, the import says why.
    """
    if sys.platform == "win32" or "torch._dynamo" in sys.modules:
        return
    process = ctypes.CDLL(None)
    if (spec := find_spec("torch")) and spec.origin:
        # The order and the scopes are torch's own.
        scopes = {"global_deps": os.RTLD_GLOBAL, "cpu": os.RTLD_LOCAL, "cuda": os.RTLD_LOCAL}
        for name, scope in scopes.items():
            for path in Path(spec.origin).parent.glob(f"lib/libtorch_{name}.*"):
                process.dlopen(os.fsencode(path), os.RTLD_NOW | scope)
    if hasattr(process, "LLVMContextCreate") and find_spec("triton"):
        # Mesa's OpenGL has brought in an LLVM, and loading triton, which has its own, would crash.
        import_without_triton()


def import_without_triton() -> None:
    """Import the part of torch that would import triton, with triton hidden for that long.

    torch looks for triton once, and does without if it is not there.
    """
    if "triton" in sys.modules:
        return
    sys.modules["triton"] = None  # type: ignore[assignment]
    try:
        import_module("torch._dynamo")
    finally:
        del sys.modules["triton"]
