"""Print records: as JSON Lines for a program, and as readable lines for a person."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import typer

from streamnb.records import Failure, Receipt, Revocation, Status, Verdict, Verification

_encode_lines = msgspec.json.Encoder().encode_lines
_COLOURS = {
    "accept": "green",
    "review": "yellow",
    "reject": "red",
    "refused": "red",
    "error": "red",
    "differ": "red",
}


def emit(records: Sequence[object]) -> None:
    """Print and flush."""
    if sys.stdout.isatty():
        for record in records:
            typer.echo("\n".join(_lines(record)))
    else:
        sys.stdout.buffer.write(_encode_lines(records))
        sys.stdout.buffer.flush()


def printable(text: str) -> str:
    """Spell out the characters that could steer a terminal or break a line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _word(word: str) -> str:
    return typer.style(f"{word:<11}", fg=_COLOURS.get(word, "cyan"), bold=True)


def _lines(record: object) -> Iterator[str]:
    match record:
        case Verdict():
            yield from _verdict(record)
        case Receipt():
            yield _receipt(record)
        case Failure():
            yield _word("error") + printable(record.error)
        case Status():
            yield from _status(record)
        case Revocation():
            yield from _revocation(record)
        case Verification(ok=True):
            yield f"{_word('ok')}the tables are the sum of the ledger at position {record.model:,}"
        case Verification():
            yield from (_word("error") + problem for problem in record.problems)
        case {"type": "replicas"}:
            yield from _replicas(_fields(record))
        case _:
            yield from (f"{_word(name)}{printable(str(value))}" for name, value in _fields(record).items())


def _fields(record: object) -> dict[str, Any]:
    return {name: value for name, value in msgspec.to_builtins(record).items() if name != "type"}


def _verdict(verdict: Verdict) -> Iterator[str]:
    shares = verdict.probabilities
    shown = ["spam"] if shares.keys() == {"spam", "ham"} else list(shares)[:3]
    odds = ", ".join(f"{printable(name)} {shares[name]:.1%}" for name in shown)
    unready = "" if verdict.ready else "  (too few labels so far)"
    name = printable(verdict.place or verdict.id)
    yield f"{_word(verdict.action)}{name}  {odds}  score {verdict.score:+.2f}{unready}"
    for clue in verdict.clues or ():
        field = "" if clue.field in ("text", "other") else typer.style(f"  ({clue.field})", dim=True)
        yield f"{clue.contribution:+9.2f}  {printable(clue.text)}{field}"
    for teacher in verdict.teachers or ():
        taught = f"{teacher.id}, {teacher.label} by {teacher.source}: {teacher.excerpt[:60]}"
        yield f"{teacher.similarity:9.0%}  like {printable(taught)}"
    yield from map(_receipt, verdict.feedback or ())


def _receipt(receipt: Receipt) -> str:
    parts = [receipt.id, receipt.label]
    if receipt.score_before != receipt.score_after:
        parts.append(f"score {receipt.score_before:+.2f} to {receipt.score_after:+.2f}")
    if receipt.reason:
        parts.append(f"({receipt.reason})")
    return _word(receipt.result) + printable("  ".join(filter(None, parts)))


def _status(status: Status) -> Iterator[str]:
    settings = status.settings
    kind = f"{settings.model}{', multiclass' if settings.multiclass else ''}"
    rows = {
        "ready": "yes" if status.ready else f"no: {status.reason}",
        "labels": ", ".join(f"{count:,} {name}" for name, count in status.labels.items()) or "none",
        "model": f"{kind}; keeps the last {settings.window:,} labels of each class",
        "position": f"{status.model:,}, checkpoint at {status.checkpoint:,}",
        "remembered": f"{status.remembered:,} messages",
        "parked": f"{status.parked:,} labels; {status.expired:,} have expired",
        "digest": status.digest or "",
    }
    yield from (_word(name) + printable(value) for name, value in rows.items())


def _replicas(found: dict[str, Any]) -> Iterator[str]:
    yield (
        _word("agree" if found["agree"] else "differ") + f"the label log ends at offset {found['log_end']:,}"
    )
    for r in found["replicas"]:
        state = f"at {r['model']:,}  {r['digest'][:12]}  lag {r['lag']}  seen {r['seen_seconds_ago']} s ago"
        yield printable(f"{r['role']:<11}{r['name']}  {state}")


def _revocation(revocation: Revocation) -> Iterator[str]:
    source = printable(revocation.source)
    counts = f"{revocation.removed:,} removed, and {revocation.restored:,} restored that it had overridden"
    yield f"{'Dry run. ' if revocation.dry_run else ''}Labels from {source}: {counts}."
    if revocation.changes is not None:
        yield f"{len(revocation.changes):,} of the last {revocation.checked:,} verdicts would change."
        for change in revocation.changes[:20]:
            moves = " to ".join(f"{v.action} ({v.label})" for v in (change.before, change.after))
            yield "  " + printable(f"{change.id}  {moves}  {change.excerpt[:60]}")
