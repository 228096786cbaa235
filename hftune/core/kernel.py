"""Kernels: functions that numba compiles on first use, and that are then cached on disk."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numba.cpython.hashing  # it defines symbols that cached kernels with sets link to
import platformdirs
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import _nrt_python
from numba.extending import register_jitable

from hftune.core.errors import log
from hftune.core.kernel_parts import METHODS_OF, OPTIONS, PART_OPTIONS, KernelCompiler, part_type

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)


def _cache_folder() -> str:
    # Numba watches only a kernel's own file, so it would miss an edit to a kernel called from another.
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if b"@kernel" in source or b"import numba" in source))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hftune")
    return str(Path(root, digest.hexdigest()[:16]))


_CACHE = _cache_folder()


@functools.cache
def _link_runtime() -> None:
    """Give LLVM the C functions of numba's runtime. Cached kernels hold the rest, which numba would compile again."""
    for name, address in _nrt_python.c_helpers.items():
        llvmlite.binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@functools.cache  # once is enough
def announce_compiling() -> None:
    log.info("compiling for this machine, which takes some seconds; later runs of this kind start at once")


class _Stored(CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, result: object) -> tuple[object, ...]:
        """Leave out the Python environments of called functions. Kernels need none, and each imports its module."""
        return *super().reduce(result)[:-1], ()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a cached kernel without first importing numba's compiler and SciPy, as numba's own cache does."""

    _impl_class = _Stored

    def load_overload(self, signature: object, context: object) -> object:
        _link_runtime()
        with self._guard_against_spurious_io_errors():
            if found := self._load_overload(signature, context):
                return found
        announce_compiling()
        return None

    def save_overload(self, signature: object, data: object) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next run its compile time
            super().save_overload(signature, data)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    @property
    def _numba_type_(self) -> object:
        return part_type(self.py_func)

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile(self, signature: object) -> object:
        if isinstance(self._cache, NullCache):  # type: ignore[has-type]  # opening all caches would slow the start
            # The setting is process-wide, so restore it for the program that imports us.
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
            with contextlib.suppress(RuntimeError):  # nowhere to write a cache
                self._cache = _Cache(self.py_func)
            numba.config.CACHE_DIR = theirs
        return super().compile(signature)


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL."""
    return cast(F, _Kernel(function, targetoptions=dict(OPTIONS), pipeline_class=KernelCompiler))


def kernel_part(function: F) -> F:
    """Compile as a part of the kernels that call it, and stay plain Python for other callers.

    A branch that an argument of None rules out isn't compiled, so it may do what kernels can't.
    """
    return cast(F, register_jitable(**PART_OPTIONS)(function))


def kernel_class(named_tuple: C, inline: bool = True) -> C:
    """Let kernels call the methods of a named tuple.

    A kernel that takes one is compiled and cached once for each class. One that takes a function can't be cached.
    Inlining pays in inner loops, but long methods then take twice as long to compile.
    """
    METHODS_OF[named_tuple] = named_tuple, inline
    return named_tuple
