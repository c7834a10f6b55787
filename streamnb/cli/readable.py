"""Records as the lines that a person reads on a terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import typer

from streamnb.cli.terminal import printable
from streamnb.data.accounts import Account, Event
from streamnb.data.answers import Erasure, Failure, Match, Receipt, Revision, Revocation, Verdict
from streamnb.data.records import Rule
from streamnb.data.status import Readiness, Status, Tenants, Verification
from streamnb.servers.wording import CAUSES

if TYPE_CHECKING:
    from streamnb.readers.refusals import Reason

_COLOURS = {
    "accept": "green",
    "review": "yellow",
    "reject": "red",
    "refused": "red",
    "error": "red",
    "differ": "red",
    "alarm": "red",
}
_TENANTS_SHOWN = 10


def _word(word: str) -> str:
    return typer.style(f"{word:<11}", fg=_COLOURS.get(word, "cyan"), bold=True)


def lines_of(record: object) -> Iterator[str]:
    match record:
        case Verdict():
            yield from _verdict(record)
        case Receipt():
            yield _receipt(record)
        case Failure():
            yield _word("error") + printable(record.error)
        case Revision():
            cause = f", decided by {record.decided_by}" if record.decided_by else ""
            change = f"{record.was} to {record.action}{cause}: {record.reason}"
            yield _word("revision") + printable(f"{named(record.id, record.tenant)}  {change}")
        case Match():
            yield _match(record)
        case Status():
            yield from _status(record)
        case Revocation():
            yield from _revocation(record)
        case Rule():
            yield _word(record.action) + _rule(record)
        case Tenants():
            yield from _tenants(record)
        case Erasure():
            verb = "Dry run. It would erase" if record.dry_run else "Erased"
            yield f"{verb} {record.labels:,} labels and {record.messages:,} remembered messages."
            yield from (f"  {printable(excerpt)}" for excerpt in record.excerpts or ())
        case Account():
            yield _word(record.role) + printable(named(record.name, ", ".join(record.tenants) or None))
        case Event():
            about = named(record.id, record.tenant) if record.id else record.tenant
            words = (record.by, record.detail, about, record.source and f"source {record.source}")
            when = f"{record.time.astimezone():%Y-%m-%d %H:%M:%S}"
            yield _word(record.action) + printable("  ".join(filter(None, (when, *words))))
        case Verification(ok=True):
            yield f"{_word('ok')}the tables are the sum of the ledger at position {record.model:,}"
        case Verification():
            yield from (_word("error") + problem for problem in record.problems)
        case {"type": "replicas"}:
            yield from _replicas(_fields(record))
        case _:
            yield from (f"{_word(name)}{printable(_plain(value))}" for name, value in _fields(record).items())


def _plain(value: object) -> str:
    return ", ".join(f"{name}: {n}" for name, n in value.items()) if isinstance(value, dict) else str(value)


def _fields(record: object) -> dict[str, Any]:
    return {name: value for name, value in msgspec.to_builtins(record).items() if name != "type"}


def named(id: str, tenant: str | None) -> str:
    return id if tenant is None else f"{id} for {tenant}"


def _verdict(verdict: Verdict) -> Iterator[str]:
    shares = verdict.probabilities
    shown = ["spam"] if shares.keys() == {"spam", "ham"} else list(shares)[:3]
    odds = ", ".join(f"{printable(name)} {shares[name]:.1%}" for name in shown)
    unready = "" if verdict.ready else "  (too few labels so far)"
    name = printable(named(verdict.place or verdict.id, verdict.tenant))
    yield f"{_word(verdict.action)}{name}  {odds}  score {verdict.score:+.2f}{unready}"
    # The line above already shows the score and unreadiness, so only --explain names them as causes.
    if (cause := verdict.decided_by) and (cause not in ("score", "unready") or verdict.clues is not None):
        yield f"{'':11}decided by {cause}: {CAUSES[cause]}"
    if wave := verdict.wave:
        yield f"{'':11}in wave {wave.id}: {wave.copies:,} copies from {wave.senders:,} senders"
    if verdict.rule:
        yield f"{'':11}the rule: {verdict.rule.action} {_rule(verdict.rule)}"
    for clue in verdict.clues or ():
        field = "" if clue.field in ("text", "other") else typer.style(f"  ({clue.field})", dim=True)
        own = (
            f"  (shared {clue.contribution - clue.tenant:+.2f}, tenant {clue.tenant:+.2f})"
            if clue.tenant
            else ""
        )
        yield f"{clue.contribution:+9.2f}  {printable(clue.text)}{field}{own}"
    for teacher in verdict.teachers or ():
        name = named(teacher.id, teacher.tenant)
        taught = f"{name}, {teacher.label} by {teacher.source}: {teacher.excerpt[:60]}"
        yield f"{teacher.similarity:9.0%}  like {printable(taught)}"
    yield from map(_receipt, verdict.feedback or ())


def _match(match: Match) -> str:
    first = f"{match.time:%Y-%m-%d %H:%M}" if match.similarity is None else f"{match.similarity:.0%}"
    parts = [
        first,
        named(match.id, match.tenant),
        match.label and f"({match.label})",
        match.sender,
        match.subject,
        match.excerpt[:80],
    ]
    return _word(match.action or "labelled") + printable("  ".join(filter(None, parts)))


def _rule(rule: Rule) -> str:
    return printable(
        ", ".join(f"{name} {value}" for name, value in _fields(rule).items() if name != "action")
    )


def _tenants(found: Tenants, limit: int | None = None) -> Iterator[str]:
    for t in found.tenants[:limit]:
        counts = f"{t.labels:,} labels, {t.rules:,} rules, {t.messages:,} remembered messages"
        yield f"{_word('tenant')}{printable(t.tenant)}: {counts}"
    if more := found.total - len(found.tenants[:limit]):
        yield f"{'':11}and {more:,} more"


def _receipt(receipt: Receipt) -> str:
    parts = [receipt.id, receipt.label]
    if receipt.score_before != receipt.score_after:
        parts.append(f"score {receipt.score_before:+.2f} to {receipt.score_after:+.2f}")
    if receipt.reason:
        parts.append(f"({receipt.reason})")
    return _word(receipt.result) + printable("  ".join(filter(None, parts)))


def switch_lines(found: Readiness) -> tuple[str, str]:
    """How well the filter would do on a mail host, and whether the host can switch over to it."""
    figures = "no figures yet"
    if found.spam_caught is not None and found.ham_lost is not None:
        figures = (
            f"{found.spam_caught:.1%} of {found.spam:,} spams caught; about {found.ham_lost:.2%} of "
            f"{found.ham:,} good mails lost"
        )
        if found.disputed:
            figures += f" ({found.disputed:,} rejected, which may include spam)"
    return (
        figures,
        "ready to switch" if found.ready else f"not ready. It needs {'; and '.join(found.missing)}",
    )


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
    if status.rules:
        rows["rules"] = f"{status.rules:,}"
    if losses := status.losses:
        rows["30 days"] = f"too little to tell what it has missed or lost: {losses.reviews:,} reviews"
        if losses.spam_delivered and losses.ham_lost:
            spam, ham = (
                f"{c.estimate:,} ({c.low:,} to {c.high:,})" for c in (losses.spam_delivered, losses.ham_lost)
            )
            rows["30 days"] = f"about {spam} spams delivered, and {ham} good messages lost"
    if status.switch:
        rows["expected"], rows["switch"] = switch_lines(status.switch)
    if autopilot := status.autopilot:
        own = " and ".join(f"{count:,} {name}" for name, count in autopilot.labels.items())
        thresholds = f"accepts under {autopilot.accept_below:.3f}, rejects over {autopilot.reject_above:.3f}"
        rows["autopilot"] = f"{thresholds}; labelled {own}"
    yield from (_word(name) + printable(value) for name, value in rows.items())
    yield from (_word("alarm") + alarm for alarm in (autopilot.alarms if autopilot else ()))
    yield from _tenants(status.tenants, _TENANTS_SHOWN) if status.tenants else ()


def _replicas(found: dict[str, Any]) -> Iterator[str]:
    differ = f"in their {' and '.join(found['differ'])}; " if found["differ"] else ""
    end = f"the label log ends at offset {found['log_end']:,}"
    yield _word("agree" if found["agree"] else "differ") + differ + end
    for r in found["replicas"]:
        state = f"at {r['model']:,}  {r['digest'][:12]}  lag {r['lag']}  seen {r['seen_seconds_ago']} s ago"
        name = f"{r['shadow']} on {r['name']}" if "shadow" in r else r["name"]
        config = f"  config {r['config']}" if "config" in r else ""
        yield printable(f"{r['role']:<11}{name}  {state}{config}{'' if r['running'] else '  (not running)'}")
    configs = {r["config"]: r["options"] for r in found["replicas"] if "config" in r}
    yield from (printable(f"{'config':<11}{name}  {options}") for name, options in configs.items())


def _revocation(revocation: Revocation) -> Iterator[str]:
    source = printable(revocation.source)
    counts = f"{revocation.removed:,} removed, and {revocation.restored:,} restored that it had overridden"
    yield f"{'Dry run. ' if revocation.dry_run else ''}Labels from {source}: {counts}."
    if revocation.autopilot:
        yield f"With them go {revocation.autopilot:,} later labels of the autopilot."
    if revocation.changes is not None:
        yield f"{len(revocation.changes):,} of the last {revocation.checked:,} verdicts would change."
        for change in revocation.changes[:20]:
            moves = " to ".join(f"{v.action} ({v.label})" for v in (change.before, change.after))
            yield "  " + printable(
                f"{named(change.id, change.before.tenant)}  {moves}  {change.excerpt[:60]}"
            )


def reason_lines(reasons: Sequence["Reason"]) -> Iterator[str]:
    for reason in reasons:
        yield f"{reason.count:>9,} × {printable(reason.reason)}"
        if reason.places:
            places = ", ".join(reason.places) + (", ..." if reason.count > len(reason.places) else "")
            yield " " * 12 + typer.style(printable(places), dim=True)
