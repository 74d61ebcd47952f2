"""How kernels are compiled. Importing this loads numba, so do it where it is needed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit

# Kernels widen 32-bit fields and constants to one type. A list can hold only one, and
# a subroutine would be compiled again for each.
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# NumPy's error model leaves out the test for a zero divisor, so loops vectorise.
_compile = partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first call, and keep the code on disk for later processes."""
    try:
        return _compile(cache=True, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache is writable
        return _compile(**options)(function)


# Sums vectorise only if they may be taken in any order.
summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile for kernels only, which saves building a Python entry point."""
    return _compile(no_cpython_wrapper=True)(function)
