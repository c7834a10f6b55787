"""Check records, and turn them into messages to score or entries of the label log."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec

from streamnb.data.answers import Failure
from streamnb.data.document import VERSION, Document
from streamnb.data.message import Message
from streamnb.data.records import MAX_WEIGHT, Record, is_feedback, is_rule
from streamnb.errors import InputError
from streamnb.intake import clock
from streamnb.intake.content import checked_name, document_of, id_of
from streamnb.intake.rule_checks import checked_rule
from streamnb.ledger.entries import (
    DEFAULT_SOURCE,
    OWN_SOURCES,
    Delete,
    Erase,
    Feedback,
    Forget,
    Label,
    Revoke,
    Ruling,
)
from streamnb.mail.authentication import Checked, checked_by
from streamnb.mail.marks import SpamHeader
from streamnb.text.senders import domain_of, sender_key, shortened

T = TypeVar("T")
_N = TypeVar("_N", bound=Record | Message | Feedback)
Item = Message | Feedback | Failure

_SPAM_LABELS = {"spam": "spam", "1": "spam", "true": "spam", "ham": "ham", "0": "ham", "false": "ham"}
_END_OF_TIME = clock.milliseconds(clock.END)
_MAX_INTEGER = 2**63 - 1


class Parser:
    """Each call takes a batch, and puts a `Failure` in the place of a bad record."""

    def __init__(
        self,
        multiclass: bool,
        check: Callable[[Document], None] | None = None,
        trust: Sequence[str] = (),
        spam_header: str | None = None,
    ) -> None:
        """`check` raises `InputError` for a document that the model cannot read."""
        self._multiclass = multiclass
        self._check = check
        self._trust = {server.lower() for server in trust}
        self.spam_header = None if spam_header is None else SpamHeader(spam_header)

    def messages(self, records: Sequence[Record | Failure]) -> list[Message | Failure]:
        """Messages to score, whatever labels they carry."""
        return attempted(self.message, records)

    def labels(
        self, records: Sequence[Record | Failure], *, backdated: bool = False
    ) -> list[Feedback | Failure]:
        """All that gets a receipt. Only an import may have labels `backdated`, by their `labelled_at`."""
        now = clock.now()
        return attempted(
            lambda r: self._entry(
                r, _time("labelled_at", r.labelled_at) if backdated and r.labelled_at else now
            ),
            records,
        )

    def items(self, records: Sequence[Record | Failure]) -> list[Item]:
        """Whichever each record is."""
        now = clock.now()
        return attempted(lambda r: self._entry(r, now) if is_feedback(r) else self.message(r), records)

    def message(self, record: Record, *, arriving: bool = False) -> Message:
        """Raises `InputError`. A mail is `arriving` until its server has added its Received header."""
        document = self._document(record, arriving)
        if document is None:
            raise InputError("the record has no text, raw_b64 or features to score")
        if self._check:
            document = _readable(document, self._check)
        message = Message(id_of(record, document), document, document.version())
        if record.tenant is not None:
            message.tenant = checked_tenant(record.tenant)
        if record.time is not None:
            message.sent = _time("time", record.time)
        if record.raw is not None or record.document is not None:
            message.vouched = record.raw is not None and bool(document.authenticated)
        return message

    def _document(self, record: Record, arriving: bool = False) -> Document | None:
        document = document_of(record)
        if document and record.raw and self.spam_header:
            document = _unmarked(document, self.spam_header)
        if document and record.raw and self._trust:
            document = _authenticated(document, checked_by(self._trust, record.raw, arriving))
        return document

    def _entry(self, record: Record, time: int) -> Feedback:
        tenant, deleted = checked_tenant(record.tenant), _flag("deleted", record.deleted)
        if isinstance(record.rule, dict) and record.rule and is_rule(record):
            own = checked_tenant(record.rule.get("tenant"))
            if own and tenant and own != tenant:
                raise InputError("the record and its rule name different tenants")
            return Ruling(
                rule=checked_rule(record.rule | {"tenant": own or tenant}, self._multiclass), time=time
            )
        report, undo_key = (
            _flag("report", record.report) and not record.auto,
            _name("undo_key", record.undo_key),
        )
        sent, version = None if record.time is None else _time("time", record.time), _version(record.version)
        asked = [
            name
            for name, given in (
                ("a label", record.label is not None),
                ("forget", record.forget),
                ("deleted", deleted),
            )
            if given
        ]
        if len(asked) != 1:
            raise InputError(
                f"the record has both {asked[0]} and {asked[1]}: send one of them"
                if asked
                else "the record has neither a label nor forget"
            )
        document = None if deleted and record.id is not None else self._document(record)
        if document is None and record.id is None:
            raise InputError("the record has neither an id nor any text, raw_b64 or features")
        id = id_of(record, document)
        source = DEFAULT_SOURCE if record.source in (None, "") else str(record.source)
        if deleted:
            return Delete(id=id, tenant=tenant, time=time)
        if record.label is None:
            reporter = checked_name("source", source) if report else None
            return Forget(id=id, auto=bool(record.auto), tenant=tenant, reporter=reporter)
        if source in OWN_SOURCES and (not record.auto or self._multiclass):
            raise InputError(f"the source {source} is reserved for the filter's own auto labels")
        if self._check and document is not None:
            document = _readable(document, self._check)
        return Label(
            id=id,
            label=_label(record.label, self._multiclass),
            source=checked_name("source", source),
            time=time,
            weight=1 if record.weight is None else _weight(record.weight),
            auto=bool(record.auto),
            report=report,
            relayed=report and record.relayed is True,
            tenant=tenant,
            sent=sent,
            document=document,
            undo_key=undo_key,
            version=version,
        )


def _unmarked(document: Document, marks: SpamHeader) -> Document:
    wrapped, forwarded = (one and _unmarked(one, marks) for one in (document.wrapped, document.forwarded))
    headers = marks.removed_from(document.headers)
    return msgspec.structs.replace(document, headers=headers, wrapped=wrapped, forwarded=forwarded)


def _authenticated(document: Document, checked: Checked | None) -> Document:
    """A list often breaks its posters' DMARC, so a failure says nothing of the list."""
    if checked is None:
        return document
    domain, name = domain_of(document.sender), document.mailing_list
    domain = domain if checked.vouches(domain) and not checked.forged else ""
    name = name if checked.vouches(name) else ""
    replies_to = document.replies_to if domain or name else ""
    return msgspec.structs.replace(
        document, authenticated=domain, authenticated_list=name, replies_to=replies_to
    )


def _readable(document: Document, check: Callable[[Document], None]) -> Document:
    """A label may teach the mail inside this one. If the model cannot read that, it teaches this one."""
    check(document)
    try:
        for carried in filter(None, (document.wrapped, document.forwarded)):
            check(carried)
    except InputError:
        return msgspec.structs.replace(document, wrapped=None, forwarded=None)
    return document


def attempted(step: Callable[[_N], T], items: Sequence[_N | Failure]) -> list[T | Failure]:
    """An item for which the step raises `InputError` becomes a `Failure`, and one that is already stays."""
    done: list[T | Failure] = []
    for item in items:
        try:
            done.append(item if isinstance(item, Failure) else step(item))
        except InputError as error:
            done.append(Failure.of(item.id, error))
    return done


def as_record(label: Feedback) -> Record:
    """The record that gives this entry again."""
    if isinstance(label, Ruling):
        return Record(rule=msgspec.to_builtins(label.rule), labelled_at=clock.moment(label.time))
    if isinstance(label, Delete):
        return Record(id=label.id, tenant=label.tenant, deleted=True)
    if isinstance(label, Forget):
        report = True if label.reporter else None
        return Record(
            id=label.id,
            forget=True,
            auto=label.auto or None,
            tenant=label.tenant,
            source=label.reporter,
            report=report,
        )
    record = Record(id=label.id, label=label.label, source=label.source, tenant=label.tenant)
    record.weight = None if label.weight == 1 else label.weight
    record.auto, record.report = label.auto or None, label.report or None
    record.labelled_at, record.undo_key = clock.moment(label.time), label.undo_key
    record.version, record.relayed = label.version, label.relayed or None
    record.time = None if label.sent is None else clock.moment(label.sent)
    d = label.document
    if d is not None and d == Document(d.text, d.subject, d.sender, features=d.features):
        record.text = d.text if d.text or d.features is None else None
        record.subject, record.sender, record.features = d.subject or None, d.sender or None, d.features
    else:
        record.document = msgspec.to_builtins(d)
    return record


def revocation(
    source: str, since: datetime | None = None, id: str | None = None, tenant: str | None = None
) -> Revoke:
    start = 0 if since is None else clock.milliseconds(since)
    return Revoke(
        source=checked_name("source", source), since=start, id=_name("id", id), tenant=checked_tenant(tenant)
    )


def checked_revocation(entry: Revoke) -> Revoke:
    """For one that another program has made. Raises `InputError`."""
    for field, value in msgspec.structs.asdict(entry).items():
        if isinstance(value, str):
            checked_name(field, value)
        elif isinstance(value, int) and abs(value) > _MAX_INTEGER:
            raise InputError(f"the revocation's {field} is out of range")
    return entry


def erasure(id: str | None = None, sender: str | None = None, tenant: str | None = None) -> Erase:
    if (sender is None) == (id is None and tenant is None):
        raise InputError(
            "say what to erase by exactly one of id, sender and tenant, or by an id and its tenant"
        )
    key = None if sender is None else sender_key(shortened(str(sender))) or ""
    return Erase(
        time=clock.now(), id=_name("id", id), sender=_name("sender", key), tenant=checked_tenant(tenant)
    )


def checked_tenant(tenant: object) -> str | None:
    return _name("tenant", tenant)


def _name(field: str, value: object) -> str | None:
    if value is not None and type(value) not in (str, int):
        raise InputError(f"the {field} must be a string or an integer")
    return None if value is None else checked_name(field, str(value))


def _flag(field: str, value: object) -> bool:
    if value is not None and type(value) is not bool:
        raise InputError(f"{field} must be true or false, without quotes")
    return bool(value)


def _version(value: object) -> str | None:
    if value is None or (isinstance(value, str) and VERSION.fullmatch(value)):
        return value
    raise InputError("the version must be that of a verdict, as it was given")


def _time(field: str, value: object) -> int:
    try:
        time = clock.milliseconds(msgspec.convert(value, datetime))
    except (msgspec.ValidationError, UnicodeEncodeError, OverflowError):
        raise InputError(f"the {field} must be in RFC 3339, such as 2026-03-01T14:00:00Z") from None
    if not 0 <= time < _END_OF_TIME:
        raise InputError(f"the {field} must lie between 1970 and 9998")
    return time


def _label(label: str | int, multiclass: bool) -> str:
    name = str(label).lower() if isinstance(label, bool) else str(label).strip()
    if multiclass:
        return checked_name("label", name)
    try:
        return _SPAM_LABELS[name.lower()]
    except KeyError:
        raise InputError(
            f"the label {name[:40]!r} is neither spam nor ham: translate it with --label-map or a pipeline "
            "file's feedback.labels, or use --multiclass to learn other classes"
        ) from None


def _weight(weight: float) -> int:
    if not 1 <= weight <= MAX_WEIGHT or weight != int(weight):
        raise InputError(f"the weight must be a whole number from 1 to {MAX_WEIGHT:,}, not {weight:g}")
    return int(weight)
