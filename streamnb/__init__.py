"""A streaming spam filter. `__all__` is the whole public API; its modules load on first use."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamnb.api import Filter
    from streamnb.data.answers import (
        Clue,
        Erasure,
        Failure,
        Match,
        Receipt,
        Revision,
        Revisions,
        Revocation,
        Teacher,
        Verdict,
        Wave,
    )
    from streamnb.data.records import Rule
    from streamnb.data.status import Status, Tenants, Verification
    from streamnb.errors import DatabaseError, InputError, StreamnbError, UnavailableError
    from streamnb.estimators import BernoulliNB, ComplementNB, MixedNB, MultinomialNB, StreamNB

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

_MODULES = ("errors", "data.records", "data.answers", "data.status", "api")
"""Where the public names are, the lightest module first. The estimators load river, and are apart."""


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    places = ("estimators",) if name.endswith("NB") else _MODULES
    modules = (importlib.import_module(f"streamnb.{place}") for place in places)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
