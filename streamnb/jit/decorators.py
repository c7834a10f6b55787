"""The decorators that compile functions with numba, and what compiled code needs besides.

Python calls a `kernel`. A kernel calls `loop` functions, which are compiled apart, and `step` functions,
which are inlined. Kernels take text as arrays of code points.
"""

import logging
import os
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamnb.jit.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])
Codes = NDArray[np.uint32]
Laid = tuple[Codes, NDArray[np.int64]]

int64 = cast(Callable[[object], int], np.int64)
"""In a kernel: cast to a plain integer. Passing a constant instead would compile the callee again."""


def code_points(text: str) -> Codes:
    """A text as kernels take it."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def text_of(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


def laid_out(texts: Sequence[str]) -> Laid:
    """Several texts end to end, and their bounds: text i lies between bounds i and i + 1."""
    starts = np.fromiter(accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1)
    return code_points("".join(texts)), starts


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells a person why the first run stands still."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("streamnb."):
            self.given = True
            if os.isatty(2):
                logging.getLogger("streamnb").warning(
                    "Compiling kernels, once, for up to a minute. `streamnb compile` does it sooner."
                )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def _options(function: Callable[..., Any]) -> dict[str, Any]:
    """An index out of bounds raises `IndexError` in all code that reads a message's bytes or text.

    Only the models go unchecked: they see hashes, which they reduce to the size of their own tables.
    """
    return {
        "boundscheck": not function.__module__.startswith("streamnb.models."),
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }


def kernel(function: F) -> F:
    """Compile a function on its first call. It runs without the GIL.

    The code is cached beside the source or, where that is read-only, in the user's cache folder.
    """
    compiled = numba.njit(nogil=True, **_options(function))(function)
    compiled._cache = KernelCache(compiled)
    return cast(F, compiled)


def loop(function: F) -> F:
    """Compile a function that only kernels call, and that neither makes nor returns an array.

    It is compiled without reference counting, which in a short message would cost more than the work. It
    is inlined as machine code, since passing one array takes up to nine words.
    """
    compiled = numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_options(function))(
        function
    )
    # numba would compile it again for each constant and each width of integer that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: resolve(tuple(map(_general, kinds)), named)
    return cast(F, compiled)


def _general(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    return numba.int64 if kind in numba.types.signed_domain else kind


def step(function: F) -> F:
    """Inline a small function that only kernels call. Its bounds are checked if its caller's are."""
    return cast(F, numba.njit(inline="always", **_options(function))(function))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, address: Any) -> Any:
    """In a kernel: start loading the memory at an address, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_near, data = number(0), number(3), number(1)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), for_reading, keep_near, data])
        return context.get_dummy_value()

    return numba.void(numba.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def find_byte(typing_context: Any, data: Any, byte: Any) -> Any:
    """In a kernel: the index of a byte in an array, or else the array's length, by C's `memchr`."""
    if (data.dtype, data.ndim, data.layout) != (numba.uint8, 1, "C"):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(data)(context, builder, arguments[0])
        start, size = array.data, array.nitems
        kind = ir.FunctionType(start.type, [start.type, ir.IntType(32), size.type])
        memchr = cgutils.get_or_insert_function(builder.module, kind, "memchr")
        found = builder.call(memchr, [start, arguments[1], size])
        index = builder.sub(builder.ptrtoint(found, size.type), builder.ptrtoint(start, size.type))
        return builder.select(cgutils.is_null(builder, found), size, index)

    return numba.intp(data, numba.int32), generate
