"""The one place that sets numba's options."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

F = TypeVar("F", bound=Callable[..., Any])


def _cache_folder() -> str:
    # Numba watches only a kernel's own file, so it would miss an edit to a kernel called from another.
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if b"@kernel" in source))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hftune")
    return str(Path(root, digest.hexdigest()[:16]))


_CACHE = _cache_folder()
# Inlining lets numba drop the reference counting around each call that passes an array, which speeds up scanning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "forceinline": True}


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL."""
    # The setting is process-wide and read on decoration: give it back to the program that imports us.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    try:
        return cast(F, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # nowhere to write a cache
        return cast(F, numba.njit(function, **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = theirs
