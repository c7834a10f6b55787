"""Find the message that an entry means, among those that are remembered, before it enters the label log.

Replicas remember different messages, so the one that writes the log does this for all. The ledger then
needs nothing but the entry.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from streamnb.document import Document
from streamnb.engine.erasing import further_labels
from streamnb.errors import InputError
from streamnb.features.sketch import best_likeness, sketch
from streamnb.layers.precedents import COPY
from streamnb.ledger.addressing import addressed
from streamnb.ledger.entries import AUTOPILOT, Delete, Entry, Erase, Forget, Label, Refusal
from streamnb.storage.ledger import Scored, Stated
from streamnb.storage.recent import Remembered
from streamnb.storage.tables import Tables

Fetch = Callable[[Sequence[Remembered]], None]
"""Fills in the documents of messages that are remembered only by their location."""


def runs(entries: Iterable[Entry], size: int) -> Iterator[list[Entry]]:
    """Split entries so that none changes what a later one of its run means."""
    run: list[Entry] = []
    changed: set[str] = set()
    for entry in entries:
        if len(run) == size or getattr(entry, "id", None) in changed:
            yield run
            run, changed = [], set()
        run.append(entry)
        if isinstance(entry, Forget | Delete) or (isinstance(entry, Label) and entry.document):
            changed.add(entry.id)
    if run:
        yield run


def resolve(tables: Tables, entries: Sequence[Entry], fetch: Fetch | None = None) -> list[Entry]:
    """For one of `runs`. An entry that is ambiguous becomes a `Refusal`."""
    labelled = {entry.id for entry in entries if isinstance(entry, Label)}
    remembered = {id for id, _, _ in tables.recent.having("id", labelled)}
    pairs: list[tuple[Entry, Sequence[Remembered]]] = []
    for entry in entries:
        try:
            if isinstance(entry, Label):
                pairs.append(_message_of(tables, entry) if entry.id in remembered else (entry, ()))
            else:
                pairs.append((_order(tables, entry), ()))
        except InputError as error:
            pairs.append((Refusal(id=getattr(entry, "id", ""), error=str(error), origin=entry.origin), ()))
    if fetch:
        fetch([seen[-1] for label, seen in pairs if seen and isinstance(label, Label) and not label.document])
    return [_completed(entry, seen) if seen and isinstance(entry, Label) else entry for entry, seen in pairs]


def latest_texts(
    tables: Tables, id: str, tenant: str | None, version: str | None = None
) -> list[Remembered | Stated]:
    """What `addressed` finds among the remembered and the labelled. A label may have brought the last text."""
    seen = [*(tables.recent.earlier(id, tenant, version) if version else ()), *tables.recent.of(id, tenant)]
    versions = {one.version for one in seen}
    others = [
        row
        for row in tables.ledger.stated(id, tenant)
        if row.version not in versions and not tables.recent.earlier(id, row.tenant, row.version)
    ]
    texts: list[Remembered | Stated] = [*others, *seen]
    texts.sort(key=lambda text: text.position if isinstance(text, Stated) else text.model)
    return addressed(texts, tenant, version)


def _message_of(tables: Tables, label: Label) -> tuple[Label, Sequence[Remembered]]:
    """The label, and the remembered message that it is on: one for each tenant that has it."""
    id, tenant, document = label.id, label.tenant, label.document
    if document is None:
        found = latest_texts(tables, id, tenant, label.version)
        if seen := [text for text in found if isinstance(text, Remembered)]:
            return label, seen
        # The ledger has the text, or else the label is parked. Either way it is not on the remembered one.
        return replace(label, version=found[-1].version) if found else label, ()
    version, latest = label.version or document.version(), tables.recent.of(id, tenant)
    if seen := addressed([*tables.recent.earlier(id, tenant, version), *latest], tenant, version):
        return label, seen
    if label.version or tables.recent.earlier(id, tenant):
        return replace(label, version=version), ()
    # A message that was never edited is also meant by its text as another program has kept or trimmed it.
    own = sketch(document)
    copies = [s for s in latest if best_likeness(own, s.sketch or sketch(s.document or Document())) >= COPY]
    return label, addressed(copies, tenant, copies[-1].version) if copies else ()


def _completed(label: Label, messages: Sequence[Remembered]) -> Label:
    """A person's label takes its message's verdict along, so a complaint is known after the message has gone."""
    seen, document = messages[-1], label.document
    tenant = seen.tenant if len(messages) == 1 else None
    if document is not None:
        # An erasure must find this text too, long after the message is forgotten.
        sender = document.sender or (seen.document.sender if seen.document else seen.sender) or ""
        mailbox = f"delivered-to: {tenant}\n" if tenant and not label.tenant else ""
        document = replace(document, sender=sender, recipients=mailbox + document.recipients)
        label = replace(label, document=document, version=seen.version or label.version)
    elif seen.document is not None:
        label = label.about(seen.document, seen.version or None, tenant, seen.sent)
    else:
        return replace(label, version=seen.version or None, tenant=label.tenant or tenant)
    if not label.auto:
        label.scored = Scored(seen.time, seen.label, seen.given or seen.action, seen.audit)
    label.wave = None if label.source == AUTOPILOT else seen.wave
    return label


def _order(tables: Tables, entry: Entry) -> Entry:
    """What removes something by id must mean one message too."""
    if isinstance(entry, Forget | Delete | Erase) and entry.id is not None:
        found = latest_texts(tables, entry.id, entry.tenant)
        if isinstance(entry, Delete) and (times := [s.time for s in found if isinstance(s, Remembered)]):
            return replace(entry, time=max(times))  # that of its verdict, which all replicas share
    return replace(entry, positions=further_labels(tables, entry)) if isinstance(entry, Erase) else entry
