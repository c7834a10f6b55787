"""A streaming spam filter. `__all__` is the whole public API; its modules load on first use."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamnb.api import Filter
    from streamnb.errors import DatabaseError, InputError, StreamnbError, UnavailableError
    from streamnb.estimators import BernoulliNB, ComplementNB, MixedNB, MultinomialNB, StreamNB
    from streamnb.records import (
        Clue,
        Erasure,
        Failure,
        Match,
        Receipt,
        Revision,
        Revisions,
        Revocation,
        Rule,
        Status,
        Teacher,
        Tenants,
        Verdict,
        Verification,
        Wave,
    )

__all__ = [
    "BernoulliNB",
    "Clue",
    "ComplementNB",
    "DatabaseError",
    "Erasure",
    "Failure",
    "Filter",
    "InputError",
    "Match",
    "MixedNB",
    "MultinomialNB",
    "Receipt",
    "Revision",
    "Revisions",
    "Revocation",
    "Rule",
    "Status",
    "StreamNB",
    "StreamnbError",
    "Teacher",
    "Tenants",
    "UnavailableError",
    "Verdict",
    "Verification",
    "Wave",
]

_MODULES_BY_ENDING = {"Filter": "api", "Error": "errors", "NB": "estimators", "": "records"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    module = next(module for ending, module in _MODULES_BY_ENDING.items() if name.endswith(ending))
    return getattr(importlib.import_module(f"streamnb.{module}"), name)


def __dir__() -> list[str]:
    return __all__
