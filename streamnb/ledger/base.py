"""A base: all that a label log has taught, so that it can stand in for the log's earlier records.

It is taken right after a rebuild. The layers then depend on the ledger alone, so the base need not carry
them: whoever adopts it rebuilds too, and gets the same digest.
"""

from collections.abc import Iterator

import msgspec

from streamnb.data.settings import ModelSettings
from streamnb.ledger.entries import Label, Ruling
from streamnb.ledger.progress import Progress
from streamnb.storage.account_rows import AccountRow
from streamnb.storage.ledger_rows import Row
from streamnb.storage.selection import Selection
from streamnb.storage.tables import Tables
from streamnb.storage.trail_rows import EventRow


class Head(msgspec.Struct):
    settings: ModelSettings
    progress: Progress


class Piece(msgspec.Struct, omit_defaults=True, gc=False):
    """One item of a base. Exactly one field is set."""

    row: Row | None = None
    """Without its sketch, which depends on the release."""
    parked: Label | None = None
    rule: tuple[int, Ruling] | None = None
    """With its position."""
    erasure: tuple[str, int] | None = None
    """The hash of what was erased, and when."""
    account: AccountRow | None = None
    event: EventRow | None = None


def head_of(tables: Tables) -> Head:
    return Head(tables.meta.read("settings", ModelSettings), tables.meta.read("progress", Progress))


def pieces_of(tables: Tables) -> Iterator[Piece]:
    for row in tables.ledger.all(reserve=True):
        yield Piece(row=msgspec.structs.replace(row, sketch=b""))
    for parked in tables.parked.find(Selection(since=0)):
        yield Piece(parked=Label(**parked._asdict()))
    for position, (rule, time) in zip(tables.rules.positions(), tables.rules.all(), strict=True):
        yield Piece(rule=(position, Ruling(rule=rule, time=time)))
    for erasure in tables.erasures.all().items():
        yield Piece(erasure=erasure)
    for account in tables.accounts.all():
        yield Piece(account=account)
    for event in tables.trail.all():
        yield Piece(event=event)
