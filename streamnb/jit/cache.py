"""Keep the machine code of kernels between runs, under a key that changes only with what they compute.

numba's own key is the kernel's source file and line. So a new comment would recompile it, while a change to
a function or a constant in another file would not.
"""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime import rtsys


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        try:
            super().__init__(kernel.py_func)
        except RuntimeError:
            # Service accounts often have no home to write to.
            numba.config.CACHE_DIR = str(_private_folder())
            super().__init__(kernel.py_func)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own method first loads all that compiling needs. Running needs only its allocator.

        A kernel that hashed a `str` would also need `numba.cpython.hashing` to be imported.
        """
        self._choose_file(sig)
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        self._choose_file(sig)
        super().save_overload(sig, data)

    def _choose_file(self, signature: Any) -> None:
        """Each signature has its own file, so that processes that compile at once cannot mix them up."""
        function = self._kernel.py_func
        key = _digest(f"{fingerprint(self._kernel)} {signature} {sys.implementation.cache_tag}".encode())
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}-{key}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, source_stamp=0)


@cache
def fingerprint(compiled: Any) -> str:
    """A hash of a compiled function's options and bytecode, and of every function and constant it names."""
    function = compiled.__wrapped__
    options = sorted(getattr(compiled, "targetoptions", {}).items())
    # Cached code imports the module of each function that it calls, so one that has moved counts as changed.
    contents = function.__module__, function.__defaults__, *_contents(function.__code__, function)
    return _digest(repr([options, *contents]).encode())


def _contents(code: CodeType, function: FunctionType) -> Iterator[object]:
    yield code.co_code, code.co_names, code.co_argcount
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _contents(constant, function)
        else:
            yield None if constant is function.__doc__ else constant
    for name in code.co_names:
        value = function.__globals__.get(name)
        if not isinstance(value, ModuleType):
            yield _described(value)
        elif not value.__name__.startswith(("numpy", "numba", "llvmlite")):
            yield [_described(vars(value).get(attribute)) for attribute in code.co_names]


def _described(value: Any) -> object:
    """What of a global value is compiled into the code that names it."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, _digest(value.tobytes())
    if isinstance(value, tuple):
        return list(map(_described, value))
    if hasattr(value, "__wrapped__") and type(value).__module__.startswith("numba."):
        return fingerprint(value)
    return value if isinstance(value, int | float | str | bytes | type | np.generic) else None


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _private_folder() -> Path:
    """A temporary folder that no other user can write: cached code is run unchecked."""
    folder = Path(tempfile.gettempdir(), f"streamnb-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
        return folder
    return Path(tempfile.mkdtemp(prefix="streamnb-kernels-"))
