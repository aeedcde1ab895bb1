"""How every Numba function here is compiled. Importing this module loads Numba."""

from collections.abc import Callable
from typing import Any

import numba

from leverfit import __version__


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, without the GIL, with IEEE division, and keep the code for later processes."""
    # Numba checks only the function's own file, not the kernels that it calls; this renews it on upgrade.
    function.__qualname__ += "_" + __version__.replace(".", "_")
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return numba.njit(**options)(function)
