"""Which of an id's labels stands. It depends on the rows alone, so revoking some gives the right one."""

from collections import Counter
from collections.abc import Sequence

from streamnb.storage.ledger import Row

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
    """The row to drop when an id has too many: the oldest of the busiest source that changes nothing now."""
    counts = Counter(row.source for row in rows)
    winner = standing(rows)
    # The last person's row is what keeps a machine's later label out.
    kept = (winner, rows[-1], next((row for row in reversed(rows) if not row.auto), None))
    return next(
        row
        for row in sorted(rows, key=lambda row: -counts[row.source])
        if not any(row is other for other in kept) and standing([r for r in rows if r is not row]) is winner
    )
