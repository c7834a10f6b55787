"""Find the message that an entry means, before it enters the label log.

Replicas remember different messages, so the one that writes the log does this for all. The ledger then
needs nothing but the entry.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from msgspec.structs import replace

from streamnb.data.document import Document
from streamnb.data.records import Rule
from streamnb.engine.erasing import further_labels
from streamnb.errors import InputError
from streamnb.features.nearby import COPY
from streamnb.features.sketch import best_likeness, sketch
from streamnb.ledger.entries import (
    REVIEWER,
    Actor,
    Arrival,
    Delete,
    Entry,
    Erase,
    Forget,
    Label,
    Refusal,
    Ruling,
)
from streamnb.ledger.ranks import names_of
from streamnb.storage.ledger_rows import Row, Scored
from streamnb.storage.remembered import BY_SCORE, Fetch, Remembered
from streamnb.storage.tables import Tables
from streamnb.text.senders import account_of
from streamnb.traffic.memory import deletion_key
from streamnb.traffic.tenure import Tenure

Text = Remembered | Row
"""One version of a message."""


class _Versioned(Protocol):
    @property
    def tenant(self) -> str | None: ...
    @property
    def version(self) -> str: ...


_T = TypeVar("_T", bound=_Versioned)


def runs(entries: Iterable[Entry], size: int, labelled: set[str] | None = None) -> Iterator[list[Entry]]:
    """Split entries into runs that can be resolved together: none changes what a later one of its run means.

    A label by id alone may need the text of an earlier label, which its run could push out of the window. So
    it starts a new run if its id is among those that are `labelled`.
    """
    run: list[Entry] = []
    changed: set[str] = set()
    for entry in entries:
        id, has_text = getattr(entry, "id", ""), getattr(entry, "document", None) is not None
        if run and (len(run) == size or id in changed or (labelled and id in labelled and not has_text)):
            yield run
            run, changed = [], set()
        run.append(entry)
        if isinstance(entry, (Forget, Delete)) or (isinstance(entry, Label) and has_text):
            changed.add(id)
        if labelled is not None and isinstance(entry, Label | Arrival):
            labelled.add(id)
    if run:
        yield run


def resolve(
    tables: Tables, entries: Sequence[Entry], tenure: Tenure, fetch: Fetch | None = None, trusts: bool = False
) -> list[Entry]:
    """Complete the entries of one of the `runs`. An ambiguous entry becomes a `Refusal`.

    So does an allow rule that needs authenticated mail, unless this process `trusts` a mail server.
    """
    labelled = {entry.id for entry in entries if isinstance(entry, Label)}
    remembered = {id for id, _, _ in tables.recent.having("id", labelled)}
    pairs: list[tuple[Entry, Sequence[Text]]] = []
    for entry in entries:
        if isinstance(entry, Label) and entry.report:
            entry = replace(entry, regular=any(map(tenure.has, map(account_of, names_of(entry.source)))))
        try:
            if entry.by and entry.by.is_account and isinstance(entry, Label | Forget | Delete):
                entry = _of_account(tables, entry, entry.by)
            if isinstance(entry, Ruling) and not trusts:
                _require_trust(tables, entry.rule)
            if not isinstance(entry, Label):
                pairs.append((_order(tables, entry), ()))
            elif entry.document is None:
                pairs.append((entry, _texts_for(tables, entry, entry.version)))
            else:
                pairs.append(
                    _with_text(tables, entry, entry.document) if entry.id in remembered else (entry, ())
                )
        except InputError as error:
            pairs.append((Refusal(id=getattr(entry, "id", ""), error=str(error), origin=entry.origin), ()))
    if fetch:
        by_id = (
            texts[-1] for label, texts in pairs if texts and isinstance(label, Label) and not label.document
        )
        fetch([text for text in by_id if isinstance(text, Remembered)])
    return [_completed(e, texts) if texts and isinstance(e, Label) else e for e, texts in pairs]


def latest_texts(tables: Tables, id: str, tenant: str | None, version: str | None = None) -> list[Text]:
    """The text that an id means, once for each tenant that has it. A label may have brought a later one than
    is remembered. Raises `InputError` if tenants have different texts."""
    seen = [*(tables.recent.earlier(id, tenant, version) if version else ()), *tables.recent.of(id, tenant)]
    known = {one.version for one in seen}
    rows = [row for row in tables.ledger.of_version(id, tenant, version) if row.stands]
    rows = [row for row in rows if row.version not in known and (not tenant or row.owner in (None, tenant))]
    texts: list[Text] = [
        *(row for row in rows if not tables.recent.earlier(id, row.tenant, row.version)),
        *seen,
    ]
    texts.sort(key=lambda text: text.position if isinstance(text, Row) else text.model)
    return meant(texts, tenant, version)


def tenant_with(tables: Tables, id: str, tenants: Iterable[str], version: str | None = None) -> str | None:
    """The one of these tenants that has the message itself. Raises `InputError` if several do."""
    hopeful = tables.tenants_with(id).intersection(tenants)
    own = [one for one in hopeful if any(t.tenant == one for t in latest_texts(tables, id, one, version))]
    if len(own) > 1:
        raise InputError("several tenants have this id: give the tenant too")
    return own[0] if own else None


def meant(texts: Sequence[_T], tenant: str | None, version: str | None) -> list[_T]:
    """Of the texts under one id, oldest first, the latest that each tenant has of the message that is meant.

    A tenant means its own message, or else one that has no tenant. Without a tenant, all that have the id
    must have the same text. Raises `InputError` if they do not.
    """
    if tenant is not None:
        texts = [t for t in texts if t.tenant == tenant] or [t for t in texts if t.tenant is None]
    latest = list({t.tenant: t for t in texts if version in (None, t.version)}.values())
    if len({text.version for text in latest}) > 1:
        raise InputError("tenants have different texts under this id: give the tenant too")
    return latest


def _within_reach(label: Label, texts: list[_T]) -> list[_T]:
    """For an account with some tenants, a message without one does not exist."""
    return [text for text in texts if text.tenant == label.tenant] if label.by and label.by.tenants else texts


def _texts_for(tables: Tables, label: Label, version: str | None = None) -> list[Text]:
    return _within_reach(label, latest_texts(tables, label.id, label.tenant, version))


def _of_account(tables: Tables, entry: Label | Forget | Delete, by: Actor) -> Entry:
    """Keep an account's entry to its own tenants, and off any text that it may not have meant.

    The errors do not show whether an id exists in other tenants.
    """
    label = entry if isinstance(entry, Label) else None
    if label and label.document and by.role == "scorer":
        entry = label = _as_scored(tables, label, label.document)
    if by.tenants and (label.document is None if label else entry.tenant is None):
        if not (tenant := tenant_with(tables, entry.id, by.tenants, label.version if label else None)):
            raise InputError("no such message is known in this account's tenants")
        entry = replace(entry, tenant=tenant, by=replace(by, tenants=[tenant]))
    if (
        isinstance(entry, Label)
        and not (entry.report or entry.document or entry.version)
        and _is_reused(tables, entry)
    ):
        raise InputError("this id has had several texts, or was deleted: give the version that was seen")
    return entry


def _as_scored(tables: Tables, report: Label, document: Document) -> Label:
    """A scorer's report may not bring a second text under an id: a later label could land on that text."""
    if report.version not in (None, own := document.version()):
        return replace(report, document=None)
    if not _texts_for(tables, report) or _texts_for(tables, report, own):
        return replace(report, version=own)
    if trimmed := _with_text(tables, report, document)[1]:
        return replace(report, document=None, version=trimmed[-1].version)
    raise InputError("this id has another text: score the new one first, or report it by its id alone")


def _is_reused(tables: Tables, label: Label) -> bool:
    """Whether the id has had several texts, or was deleted and so may be used again."""
    for text in _texts_for(tables, label):
        others: list[Text] = [
            *tables.ledger.of(label.id, text.tenant),
            *tables.recent.of(label.id, text.tenant),
        ]
        others += tables.recent.earlier(label.id, text.tenant)
        if any(other.tenant == text.tenant and other.version != text.version for other in others):
            return True
    return tables.erasures.has(deletion_key(label.id))


def _with_text(tables: Tables, label: Label, document: Document) -> tuple[Label, Sequence[Text]]:
    """The label, and the remembered message that has its text."""
    id, tenant, version = label.id, label.tenant, label.version or document.version()
    latest = _within_reach(label, tables.recent.of(id, tenant))
    if seen := meant(
        [*_within_reach(label, tables.recent.earlier(id, tenant, version)), *latest], tenant, version
    ):
        return label, seen
    if label.version or tables.recent.earlier(id, tenant):
        return replace(label, version=version), ()
    # A message that was never edited is also meant by its text as another program has kept or trimmed it.
    own = sketch(document)
    copies = [s for s in latest if best_likeness(own, s.sketch or sketch(s.document or Document())) >= COPY]
    return label, meant(latest, tenant, copies[-1].version) if copies else ()


def _completed(label: Label, texts: Sequence[Text]) -> Label:
    """A person's label takes the verdict along, so that a complaint is known after the message has gone."""
    text, document = texts[-1], label.document
    tenant, version = text.tenant if len(texts) == 1 else None, text.version or None
    if document is not None:
        # An erasure must find this text too, long after the message is forgotten.
        sender = (
            document.sender or (text.document.sender if text.document else getattr(text, "sender", "")) or ""
        )
        label = replace(label, document=replace(document, sender=sender), version=version or label.version)
    else:
        label = label.about(text.document, version, tenant, text.sent)
    label.owner = None if label.tenant else tenant or getattr(text, "owner", None)
    if isinstance(text, Remembered) and (not label.auto or label.source == REVIEWER):
        label.scored = _scored(text, bool(label.by and label.by.from_queue))
    label.wave = text.wave
    return label


def _scored(seen: Remembered, from_queue: bool) -> Scored:
    """The verdict to keep with a label. A message drawn for review counts as the line would have had it."""
    label, telling = seen.label, (seen.given_by if seen.given else seen.decided_by) in BY_SCORE
    for first in seen.readings[:1]:
        telling &= not (first.skewed or (first.unfamiliar and first.ready))
        if first.drawn:
            label = "spam" if first.spam > first.reject_above else "ham"
    score = seen.score if telling else None
    return Scored(seen.time, label, seen.given or seen.action, seen.audit, score, seen.known, from_queue)


def _require_trust(tables: Tables, rule: Rule) -> None:
    service = tables.meta.mail_service() if rule.action == "allow" and not rule.unauthenticated else None
    recent_text = "vouched IS NULL AND number > (SELECT max(number) FROM recent) - 1000"
    if service and not service.trusts and not tables.recent.where(recent_text, limit=1):
        raise InputError(
            "this rule could never hold: mail is allowed only if a trusted server vouches for its From. "
            "Start serve with --trust NAME, or make the rule --unauthenticated, which a forger can use too"
        )


def _order(tables: Tables, entry: Entry) -> Entry:
    """What removes something by id must mean one message too."""
    if isinstance(entry, Forget | Delete | Erase) and entry.id is not None:
        found = latest_texts(tables, entry.id, entry.tenant)
        if isinstance(entry, Delete) and (times := [s.time for s in found if isinstance(s, Remembered)]):
            return replace(entry, time=max(times))  # that of its verdict, which all replicas share
    return replace(entry, positions=further_labels(tables, entry)) if isinstance(entry, Erase) else entry
