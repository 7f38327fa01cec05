"""Making torch safe to import beside a window."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def preload_torch() -> None:
    """Call this before importing torch in a process that may have a window.

    `import torch` stops every other thread for a third of a second, while its libraries start. A
    call through ctypes lets them run, and the import then finds the libraries loaded. On Windows,
    torch does this itself. If it fails, the import says why.
    """
    if sys.platform == "win32":
        return
    process = ctypes.CDLL(None)
    if hasattr(process, "LLVMContextCreate"):
        # Mesa's OpenGL has brought in an LLVM, and importing triton, which has its own, would now
        # crash. CUDA builds of torch try that import, and do without if it fails.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    if (spec := find_spec("torch")) and spec.origin:
        # The order and the scopes are torch's own.
        scopes = {"global_deps": os.RTLD_GLOBAL, "cpu": os.RTLD_LOCAL, "cuda": os.RTLD_LOCAL}
        for name, scope in scopes.items():
            for path in Path(spec.origin).parent.glob(f"lib/libtorch_{name}.*"):
                process.dlopen(os.fsencode(path), os.RTLD_NOW | scope)
