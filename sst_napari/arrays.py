"""The array type, and the way that loops over arrays are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

type Array = NDArray[Any]


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with Numba, cached on disk and without the GIL, so that the window stays live.

    The first run after installing waits for this. Assigning an array to a slice takes seconds to
    compile, a dict or a list half of one, and each NumPy function a tenth. So a kernel keeps to
    loops over numbers, and its caller allocates the arrays.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    # Where neither the install nor the user's home can be written to, each run compiles anew.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def kernel_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function, which stays plain Python for every other caller."""
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)


def fingerprint(*parts: Array | str) -> str:
    """Compute a digest of the parts' content, shapes and types."""
    digest = hashlib.sha256()
    for part in parts:
        array = np.frombuffer(part.encode(), np.uint8) if isinstance(part, str) else part
        digest.update(f"{array.shape}{array.dtype.str}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:20]
