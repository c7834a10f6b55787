"""The events of the audit trail, for each applied entry that names its actor."""

from collections.abc import Collection
from functools import partial

from streamnb.data.accounts import Account
from streamnb.data.answers import Erasure, Receipt, Revocation
from streamnb.data.records import Rule, limits_of
from streamnb.ledger.entries import AccountChange, Entry, Erase, Forget, Label, Rebuild, Revoke, Ruling
from streamnb.ledger.ledger import Outcome
from streamnb.storage.ledger_rows import EditKey
from streamnb.storage.trail_rows import EventRow
from streamnb.text.senders import sender_hash

_OF_RULES = {"learned": "made", "relabelled": "replaced another", "forgotten": "done"}


def events_of(entry: Entry, outcome: Outcome, undone: Collection[EditKey] = ()) -> list[EventRow]:
    """`undone` are the messages whose labels an undo has taken back."""
    if entry.by is None:
        return []
    event = partial(EventRow, entry.by.time, entry.by.name)
    match entry, outcome:
        case Label(document=document) as label, Receipt(result=result):
            version = label.version or (document.version() if document else None)
            about = label.source, label.id, label.tenant or label.owner, version
            sender = _hashed(document.sender if document else None)
            return [event("report" if label.report else "label", f"{label.label}: {result}", *about, sender)]
        case Forget() as forget, Receipt(result="forgotten"):
            return [event("undo", "forgotten", forget.selection.source, forget.id, forget.tenant)]
        case Revoke(relearns=False) as undo, Revocation(removed=removed) if removed:
            taken_back = partial(event, "undo", "taken back", undo.source)
            return [taken_back(id, tenant) for id, tenant, _ in undone] or [taken_back(undo.id, undo.tenant)]
        case Revoke(relearns=True) as revoke, Revocation() as done:
            counts = f"{done.removed:,} removed, {done.restored:,} restored"
            counts += f", {done.autopilot:,} of the autopilot's removed" if done.autopilot else ""
            return [event("revoke", counts, revoke.source, tenant=revoke.tenant)]
        case Ruling(rule=rule, id=subject), Receipt(result=result):
            detail = f"{_effect(rule)}: {_OF_RULES.get(result, result)}"
            of_rule = rule.source, subject, rule.tenant, None, _hashed(rule.sender)
            return [event("setting" if subject == "thresholds" else "rule", detail, *of_rule)]
        case Erase() as erase, Erasure(labels=labels):
            kind = "message" if erase.id else "sender" if erase.sender else "tenant"
            return [event("erase", f"one {kind}, with {labels:,} label{'s' * (labels != 1)}")]
        case Rebuild(), _:
            return [event("rebuild", "learned afresh")]
        case AccountChange() as change, Account(name=name, role=role, tenants=tenants):
            where = f" for {', '.join(tenants)}" if tenants else ""
            return [event("account", f"{'added' if change.account else 'removed'} {name}, {role}{where}")]
    return []


def _effect(rule: Rule) -> str:
    limits = (f"{name} {value}" for name, value in limits_of(rule).items())
    return ", ".join(limits) or (f"{rule.action}, unauthenticated" if rule.unauthenticated else rule.action)


def _hashed(sender: str | None) -> str | None:
    return sender_hash(sender) if sender else None
