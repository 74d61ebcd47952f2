"""How the matching kernels are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit

# NumPy's error model leaves out the test for a zero divisor, so loops vectorise.
_compile = partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, and keep the code on disk for later processes."""
    try:
        return _compile(cache=True)(function)
    except RuntimeError:  # neither the package nor the user's cache is writable
        return _compile()(function)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile for kernels only, which saves building a Python entry point."""
    return _compile(no_cpython_wrapper=True)(function)
