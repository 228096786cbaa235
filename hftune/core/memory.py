"""Giving freed memory back to the system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """The GNU C library keeps the tens of megabytes that each thread frees, though other threads can't use them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
