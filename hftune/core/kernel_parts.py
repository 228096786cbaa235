"""Compiling functions and methods as parts of the kernels that call them.

Numba optimises each function, with all that it calls, and makes machine code for it, so a deep call costs that many
times over. A part is only translated, and then optimised with its kernel. This relies on numba's internals.
"""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typed_passes import NopythonRewrites
from numba.core.typing.templates import AttributeTemplate, infer_getattr, make_overload_method_template
from numba.extending import overload

METHODS_OF: dict[type, tuple[type, bool]] = {}  # by named tuple, the class with its methods, and whether to inline them


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is optimised as a whole, but not also function by function beforehand."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks Python's arguments, but is long
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        """Only its functions' names. Nothing links to a kernel, and LLVM code would be slow to load from the cache."""
        names = (f'@"{function.name}" = global i8 0' for function in self.get_defined_functions())
        return llvmlite.binding.parse_assembly("\n".join(names))


class _PartLibrary(_KernelLibrary):
    """LLVM code that is linked into other code, and never runs by itself."""

    codegen = types.SimpleNamespace(set_env=lambda *_: None)
    _get_module_for_linking = JITCodeLibrary._get_module_for_linking

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class KernelCompiler(Compiler):  # type: ignore[misc]
    library_class: type[_KernelLibrary] = _KernelLibrary

    def __init__(self, typing: Any, target: Any, _: None, *rest: Any) -> None:
        library = self.library_class(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)

    def define_pipelines(self) -> list[Any]:
        # Numba compiles a function again for each caller whose options differ, so let all callers look like parts.
        options = ConfigStack().top()
        options.forceinline = options.no_cpython_wrapper = True
        (pipeline,) = super().define_pipelines()
        # That pass fuses expressions on whole arrays, which kernels avoid.
        pipeline.passes = [(step, name) for step, name in pipeline.passes if step is not NopythonRewrites]
        return [pipeline]


class _PartCompiler(KernelCompiler):
    library_class = _PartLibrary


OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Inlining lets numba drop the reference counting around each call that passes an array, which speeds up scanning.
PART_OPTIONS = OPTIONS | {"forceinline": True, "pipeline_class": _PartCompiler}


@functools.cache
def _stand_in(function: Callable[..., Any], inline: bool = True) -> Callable[..., Any]:
    """A function with the same signature, for which kernels compile this one."""
    stand_in = functools.wraps(function)(lambda *args, **keywords: function)
    overload(stand_in, jit_options=PART_OPTIONS | {"forceinline": inline}, strict=False)(stand_in)
    cpu_target.typing_context.refresh()
    return stand_in


def part_type(function: Callable[..., Any]) -> object:
    """The numba type under which kernels call the function."""
    return cpu_target.typing_context.resolve_value_type(_stand_in(function))


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    """Finds the methods of our named tuples, and leaves those of other programs alone."""

    key = numba.types.BaseNamedTuple

    def generic_resolve(self, named_tuple: Any, name: str) -> object:
        owner, inline = METHODS_OF.get(named_tuple.instance_class, (None, False))
        if not owner or not inspect.isfunction(method := getattr(owner, name, None)):
            return None
        template = _method_template(method, inline)
        return template(self.context).resolve(named_tuple, template._attr)


@functools.cache
def _method_template(method: Callable[..., Any], inline: bool) -> Any:
    name = f"{method.__module__}.{method.__qualname__}"
    return make_overload_method_template(_Methods.key, name, _stand_in(method, inline), inline="never")
