"""Which of the labels on one edit of a message stand.

That depends on the rows alone, and not on their history, so the right ones stand after any revocation.
"""

from collections import Counter
from collections.abc import Sequence

from streamnb.ledger.entries import DEFAULT_SOURCE, REVIEWER
from streamnb.storage.ledger_rows import Row
from streamnb.storage.parked import ParkedLabel

MAX_ROWS = 32
"""The most labels that are kept for one edit."""
_AUTO, _REPORT, _PERSON = range(3)


def rank(label: Row | ParkedLabel) -> int:
    """A machine's label is lowest, an end user's report next, and any other person's label highest."""
    return _AUTO if label.auto else _REPORT if label.report else _PERSON


def names_of(source: str) -> tuple[str, str]:
    """Whom a source may name: itself, or what follows a prefix such as `user:`."""
    return source, source.partition(":")[2] or source


def from_queue(source: str) -> bool:
    """Whether a source labels what the queue offers, rather than what it picks itself."""
    return source.partition(":")[0] == "review"


def moderates(label: Row) -> bool:
    """Whether a label counts as a moderator's. The report of a mailbox's owner does.

    The owner's source is the tenant's name. For a mail it may have a prefix, as in `user:ann`, or be left
    out. In a chat it must match exactly, since any user could take the name of the room.
    """
    if not label.report:
        return not label.auto
    if label.tenant is None or label.relayed:
        return False
    is_mail, (source, name) = bool(label.document.headers), names_of(label.source)
    return (
        source == label.tenant
        or (name == label.tenant and (is_mail or not label.document.sender))
        or (source == DEFAULT_SOURCE and is_mail)
    )


def standing(rows: Sequence[Row]) -> list[Row]:
    """One label stands, or else one report of each reporter, since reports add up as evidence.

    The machine reviewer's label stands beside reports, or any stranger could silence it.
    """
    if max(map(rank, rows), default=_AUTO) != _REPORT:
        return [_winner(rows)] if rows else []
    reports: dict[str, list[Row]] = {}
    for row in rows:
        if row.report or row.source == REVIEWER:
            reports.setdefault(row.source, []).append(row)
    return sorted(map(_winner, reports.values()), key=lambda row: row.position)


def _winner(rows: Sequence[Row]) -> Row:
    """The latest label of the highest rank wins, but of those that teach the same, the first stays."""
    winner, highest = rows[0], _AUTO
    for row in rows:
        if rank(row) >= highest:
            highest = rank(row)
            winner = winner if same_lesson(row, winner) else row
    return winner


def same_lesson(one: Row, other: Row) -> bool:
    alike = (one.label, one.weight, one.report) == (other.label, other.weight, other.report)
    alike &= (one.source == REVIEWER) == (other.source == REVIEWER)  # its label decides no copies
    return alike and one.document.same_message(other.document)


def spare(rows: Sequence[Row]) -> Row | None:
    """The row to drop when an edit has too many: the busiest source's oldest that changes nothing now.

    There is none if each row is the report of another reporter.
    """
    counts, winners = Counter(row.source for row in rows), standing(rows)
    # The last row of the highest rank is what keeps later ones of a lower rank out.
    kept = (*winners, rows[-1], max(reversed(rows), key=rank))
    candidates = (row for row in sorted(rows, key=lambda row: -counts[row.source]) if row not in kept)
    return next((row for row in candidates if standing([r for r in rows if r is not row]) == winners), None)
