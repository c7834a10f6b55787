"""Which of an id's labels stands. It depends on the rows alone, so revoking some gives the right one."""

from collections import Counter
from collections.abc import Iterator, Sequence

from streamnb.engine.log import Revoke
from streamnb.storage.ledger import Ledger, Row

MAX_ROWS = 32
"""The most rows that one id keeps."""


def standing(rows: Sequence[Row]) -> Row | None:
    """The latest label wins, a person's outranks a machine's, and of equal ones the first stays."""
    winner = None
    personal = False
    for row in rows:
        if row.auto and personal:
            continue
        personal = not row.auto
        if winner is None or not same_lesson(row, winner):
            winner = row
    return winner


def same_lesson(one: Row, other: Row) -> bool:
    return (
        one.label == other.label and one.weight == other.weight and one.document.same_message(other.document)
    )


def spare(rows: Sequence[Row]) -> Row:
    """The row to drop when an id has too many: an old one of the source that has the most."""
    counts = Counter(row.source for row in rows)
    winner = standing(rows)
    reserve = [row for row in rows[:-1] if row is not winner]
    # The last person's row is what keeps a machine's later label out.
    last_personal = next((row for row in reversed(rows) if not row.auto), None)
    return max((row for row in reserve if row is not last_personal), key=lambda row: counts[row.source])


def revoked(ledger: Ledger, entry: Revoke) -> Iterator[tuple[list[Row], list[Row]]]:
    """For each id that a revocation touches: the rows that stay, and those that go."""
    for id in ledger.ids_from(entry.source, entry.since) if entry.id is None else [entry.id]:
        kept: list[Row] = []
        gone: list[Row] = []
        for row in ledger.rows_of(id):
            (gone if row.source == entry.source and row.time >= entry.since else kept).append(row)
        if gone:
            yield kept, gone
