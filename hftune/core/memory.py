"""Keeping the GNU C library from holding on to freed memory."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """By default each thread has its own heap, and the tens of megabytes that it frees are of no use to the others."""
    _call("mallopt", _M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
