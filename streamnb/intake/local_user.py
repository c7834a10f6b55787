"""Name the user of a command or a Python program in the audit trail."""

import os
from collections.abc import Sequence
from typing import TypeVar

from streamnb.intake import clock
from streamnb.ledger.entries import Actor, Ruling

_T = TypeVar("_T")


def local_actor() -> Actor:
    """Whoever runs this process. The name comes from the environment, unverified."""
    name = os.environ.get("SUDO_USER") or os.environ.get("USER") or str(os.getuid())
    return Actor(f"local:{name.encode(errors='replace').decode()[:100]}", clock.now())


def with_signed_rules(items: Sequence[_T], by: Actor | None = None) -> Sequence[_T]:
    """Name `by`, or else the local user, in each rule among the items."""
    for item in items:
        if isinstance(item, Ruling):
            item.by = by or local_actor()
    return items
