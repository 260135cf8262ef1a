"""Compiling a loop with Numba, on any machine."""

from collections.abc import Callable
from typing import Any


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """It releases the GIL. The machine code is kept for the next run, where a folder can be written."""
    import numba  # takes a third of a second

    try:
        return numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # neither beside the code nor in the user's cache folder
        return numba.njit(function, nogil=True, **options)
