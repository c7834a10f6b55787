"""A streaming spam filter. `__all__` is the whole public API; its modules load on first use."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamnb.api import Filter
    from streamnb.errors import DatabaseError, InputError, StreamnbError, UnavailableError
    from streamnb.estimators import BernoulliNB, ComplementNB, MixedNB, MultinomialNB, StreamNB
    from streamnb.records import Clue, Failure, Receipt, Revocation, Status, Teacher, Verdict, Verification

__all__ = [
    "BernoulliNB",
    "Clue",
    "ComplementNB",
    "DatabaseError",
    "Failure",
    "Filter",
    "InputError",
    "MixedNB",
    "MultinomialNB",
    "Receipt",
    "Revocation",
    "Status",
    "StreamNB",
    "StreamnbError",
    "Teacher",
    "UnavailableError",
    "Verdict",
    "Verification",
]

_MODULES_BY_ENDING = {"Filter": "api", "Error": "errors", "NB": "estimators", "": "records"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    module = next(module for ending, module in _MODULES_BY_ENDING.items() if name.endswith(ending))
    return getattr(importlib.import_module(f"streamnb.{module}"), name)


def __dir__() -> list[str]:
    return __all__
