"""The decorators that compile kernels with numba, and keep the machine code between runs."""

import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function on its first call. It runs without the GIL and without bounds checks.

    The code is cached beside the source or, where that is read-only, in the user's cache folder.
    The cache notices changes to the kernel's own file only, so a kernel calls no other file's.
    """
    compile_cached = numba.njit(cache=True, nogil=True, error_model="numpy")
    try:
        return cast(F, compile_cached(function))
    except RuntimeError:
        # Service accounts often have no home to write to.
        numba.config.CACHE_DIR = str(_private_folder())
        return cast(F, compile_cached(function))


def loop(function: F) -> F:
    """Compile a function that only kernels call, and that neither makes nor returns an array.

    It counts no references, which in a short message would cost more than the work itself.
    """
    return cast(F, numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True)(function))


def step(function: F) -> F:
    """Compile a small function that only kernels call, into its callers."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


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


def _private_folder() -> Path:
    """A temporary folder that no other user can write: cached code is run unchecked."""
    folder = Path(tempfile.gettempdir(), f"streamnb-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
        return folder
    return Path(tempfile.mkdtemp(prefix="streamnb-kernels-"))
