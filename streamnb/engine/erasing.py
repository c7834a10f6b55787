"""Erasure: which rows hold a person's messages, and the job that removes them.

An erasure revises no verdict. If it did, a spammer could ask for one to have their copies released.
"""

from collections import defaultdict
from collections.abc import Mapping

from streamnb.data.answers import Erasure
from streamnb.data.batching import batched
from streamnb.data.document import VERSION, Document
from streamnb.engine.store import ROWS_AT_ONCE, Store
from streamnb.ledger.entries import Erase
from streamnb.ledger.rules_in_force import Rules
from streamnb.mail.recipients import HEADERS, mailboxes
from streamnb.storage.ledger_rows import EditKey
from streamnb.storage.tables import Tables
from streamnb.storage.traces import Trace, traces
from streamnb.text.senders import account_of, domain_of, origin_of
from streamnb.traffic.memory import Memory, erasure_key, is_erased

_ERASED_AT_ONCE = 100
"""Each such step moves the position, so replicas must agree on it."""
_SHOWN = 5


def belonging(tables: Tables, job: Erase) -> list[Trace]:
    """The rows that the order means, and before them the other rows that hold the same messages."""
    by_tenant = job.id is None and job.tenant is not None
    rows = list(traces(tables.connection, job.id, recipients=by_tenant))
    meant: defaultdict[str, set[Trace]] = defaultdict(set)
    for row in rows:
        if _is_named(row, job, row.owner or row.tenant) or (
            by_tenant and _is_addressed(row, job.tenant or "")
        ):
            meant[row.id].add(row)
    own = {row for some in meant.values() for row in some}
    texts = {(row.version, tenant) for row in own for tenant in (None, row.tenant) if job.id is None}
    others = (
        row
        for row in rows
        if any(_is_same(row, one, job) for one in meant.get(row.id, ()))
        or ((row.version, row.tenant) in texts and _is_bare(row))
    )
    return [*(row for row in others if row not in own), *own]


def _is_named(row: Trace, job: Erase, tenant: str | None) -> bool:
    return job.id in (None, row.id) and job.sender in (None, row.sender) and job.tenant in (None, tenant)


def _is_bare(row: Trace) -> bool:
    """A label that came with no sender or id, and so got a hash for one. Only its text shows whose it is."""
    return row.labelled and row.sender is None and VERSION.fullmatch(row.id) is not None


def _is_addressed(row: Trace, tenant: str) -> bool:
    """Mail that has no tenant, as when it was imported or had several recipients, belongs to all whom it
    names. Mail of another tenant, such as an alias, belongs to the mailbox that it was delivered to."""
    headers = ("delivered-to",) if row.tenant else HEADERS
    return tenant.lower() in mailboxes(row.recipients, *headers)


def _is_same(row: Trace, named: Trace, job: Erase) -> bool:
    """The same text, unless it is another mailbox's own; or a label on the message without its sender."""
    is_alias = (row.tenant or "").lower() in mailboxes(named.recipients, "x-original-to")
    if row.version == named.version and (row.tenant in (None, named.tenant) or is_alias):
        return True
    return job.sender is not None and row.tenant == named.tenant and row.sender is None


def further_labels(tables: Tables, job: Erase) -> list[int]:
    """The positions of the labels that belong to the order, but that its fields do not select."""
    labels = (row for row in belonging(tables, job) if row.labelled)
    return sorted(row.key for row in labels if not _is_named(row, job, row.tenant))


def preview(tables: Tables, job: Erase, position: int) -> Erasure:
    """What `erase` would remove now."""
    found = belonging(tables, job)
    labels = [row.key for row in found if row.labelled]
    messages = [row.key for row in found if row.table == "recent"]
    texts = [seen.document for seen in tables.recent.at(sorted(messages)[-_SHOWN:])]
    texts += (row.document for row in tables.ledger.at(sorted(labels)[-_SHOWN:]).values())
    excerpts = list(dict.fromkeys(text.excerpt() for text in texts if text))[:_SHOWN]
    rules = tables.rules.count(job.selection) if job.id is None else 0
    parked = len(tables.parked.find(job.selection))
    return Erasure(len(labels) + parked, len(messages), position, True, rules, excerpts)


def erase(store: Store, memory: Memory, job: Erase) -> Erasure:
    """In short transactions. After a crash it begins again, and finds what is left."""
    with store.transaction() as tables:
        if job.sender:
            mail = Document(sender=job.sender, headers="from:", authenticated=domain_of(job.sender))
            memory.tenure.erase([account_of(job.sender), origin_of(mail)])
        if job.id is None:
            tables.correspondents.erase(job.tenant, job.sender)
        memory.flush(tables)
        memory.note_erasure(tables, erasure_key(job.id, job.sender, job.tenant), job.time)
        found = belonging(tables, job)
    for some in batched(found, ROWS_AT_ONCE):
        with store.transaction() as tables:
            _forget(tables, some)
    labels = 0
    while removed := _take_back(store, job):
        labels += removed
    with store.transaction() as tables, store.state.held(writer=True) as progress:
        tables.revisions.erase(job.selection)
        tables.trail.erase(job.selection)
        tables.causes.drop_ids()
        tables.waves.drop_empty()
        if job.id is None and _erase_rules(tables, job):
            progress.position += 1
            store.state.rules = Rules(tables.rules)
    memory.drop_search_index()
    return Erasure(labels, sum(row.table == "recent" for row in found), store.position)


def _forget(tables: Tables, rows: list[Trace]) -> None:
    tables.recent.erase([row.key for row in rows if not row.labelled])
    tables.revisions.erase_messages({(row.id, row.tenant) for row in rows})
    tables.trail.erase_messages({(row.id, row.owner or row.tenant) for row in rows})


def _take_back(store: Store, job: Erase) -> int:
    """The next labels. Returns how many went."""
    with store.transaction() as tables:
        selected = _next_labels(tables, job)
        tables.trail.erase_messages(key[:2] for key in selected)
        with store.teaching(tables) as teaching:
            teaching.take_back(selected)
            if not _next_labels(tables, job):
                teaching.age()
        return sum(map(len, selected.values())) + len(store.parking(tables).take(job.selection))


def _next_labels(tables: Tables, job: Erase) -> dict[EditKey, set[int]]:
    return tables.ledger.select(job.selection, _ERASED_AT_ONCE) or tables.ledger.among(
        job.positions, _ERASED_AT_ONCE
    )


def _erase_rules(tables: Tables, job: Erase) -> int:
    if job.sender is None or job.legacy:
        return tables.rules.delete(job.selection)
    return tables.rules.erase_sender(job.sender)


def catch_up(tables: Tables, memory: Memory, erasures: Mapping[str, int]) -> bool:
    """Carry out those of another replica's erasures that this one missed. False if there are none."""
    known = tables.erasures.all()
    missed = {key: time for key, time in erasures.items() if time > known.get(key, 0)}
    for key, time in missed.items():
        memory.note_erasure(tables, key, time)
    rows = traces(tables.connection, None, recipients=False) if missed else ()
    found = [row for row in rows if not row.labelled and is_erased(row, missed)]
    for some in batched(found, ROWS_AT_ONCE):
        _forget(tables, some)
    if missed:  # their keys do not say whose these were
        tables.correspondents.clear()
    tables.causes.drop_ids()
    tables.after_commit.append(memory.drop_search_index)
    return bool(missed)
