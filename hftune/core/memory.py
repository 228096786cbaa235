"""Keeping the GNU C library from holding on to freed memory."""

import ctypes
import os
import sys

_M_ARENA_MAX = -8


def share_heaps() -> None:
    """Have one heap for every two cores. Each keeps tens of freed megabytes, but threads that share one must wait."""
    _call("mallopt", _M_ARENA_MAX, max(1, (os.cpu_count() or 1) // 2))


def release_freed_memory() -> None:
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
