"""Running the same methods compiled or in Python. A kernel sees an object as its view: a named tuple of attributes."""

import collections
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from hftune.core.kernel_parts import METHODS_OF

C = TypeVar("C", bound=type)
T = TypeVar("T")

WORTH_COMPILING = 750  # sentences; a loop over fewer takes Python much less time than the compiler


def kernel_view(*attributes: str) -> Callable[[C], C]:
    """Let kernels call the methods of a class, which may change these attributes' arrays but not assign to them.

    Subclasses don't inherit this, since their methods may be any Python.
    """

    def decorate(cls: Any) -> Any:
        cls.View = collections.namedtuple(f"{cls.__name__}View", attributes, module=cls.__module__)  # type: ignore[misc]
        cls.View.__qualname__ = f"{cls.__qualname__}.View"  # by which the cache finds it
        METHODS_OF[cls.View] = cls, False
        return cls

    return decorate


def inherits_view(cls: C) -> C:
    """For a subclass that overrides nothing that kernels call, and so can share those compiled for its base."""
    cls.View = cls.View  # type: ignore[attr-defined]
    return cls


def call(compiled: Callable[..., T], sentences: int, *arguments: object) -> T:
    """Call a kernel on the views of its arguments. It runs as Python if one has none, or the sentences are few."""
    if sentences >= WORTH_COMPILING and (views := _views(*arguments)):
        return compiled(*views)
    return cast(T, cast(Any, compiled).py_func(*arguments))


def _views(*values: object) -> list[object] | None:
    views = []
    for value in values:
        if not isinstance(value, np.ndarray | float | int | tuple | None):
            named_tuple = vars(type(value)).get("View")
            if not named_tuple or not (fields := _views(*(getattr(value, name) for name in named_tuple._fields))):
                return None
            value = named_tuple(*fields)
        views.append(value)
    return views
