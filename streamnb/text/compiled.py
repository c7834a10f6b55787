"""The decorators that compile kernels with numba, and keep the machine code between runs."""

import logging
import os
import stat
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


int64 = cast(Callable[[object], int], np.int64)
"""In a kernel: a plain integer. A constant argument would get a compilation of its own."""


def _stamp() -> str:
    """Changes with any file that holds kernels. numba watches a kernel's own file, not those it calls."""
    package = Path(__file__).parent.parent
    sources = sorted(path for folder in ("text", "models") for path in (package / folder).rglob("*.py"))
    return f"{zlib.crc32(repr([(s.st_size, s.st_mtime) for s in map(Path.stat, sources)]).encode()):08x}"


_STAMP = _stamp()


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells a person why the first run stands still."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("streamnb."):
            self.given = True
            if os.isatty(2):
                logging.getLogger("streamnb").warning(
                    "Compiling kernels. This happens once, in under a minute."
                )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: F) -> F:
    """Compile a function on its first call. It runs without the GIL and without bounds checks.

    The code is cached beside the source or, where that is read-only, in the user's cache folder.
    """
    function.__qualname__ += f"-{_STAMP}"  # numba names its cache files after this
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
