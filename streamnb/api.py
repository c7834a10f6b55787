"""The Python API: a filter on one database file."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Self, cast

import msgspec

from streamnb.data.answers import Answer, Erasure, Failure, Match, Receipt, Revisions, Revocation, Verdict
from streamnb.data.batching import batched
from streamnb.data.document import FeatureValue
from streamnb.data.records import Record, Rule
from streamnb.data.settings import ModelSettings, Settings
from streamnb.data.status import Status, Tenants, Verification
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.intake.accounts import local_actor
from streamnb.intake.parsing import checked_tenant, erasure, revocation
from streamnb.ledger.entries import Order, Rebuild, Ruling
from streamnb.review import lookups
from streamnb.review.scope import Scope

Content = str | bytes | Mapping[str, FeatureValue]
"""A text, the bytes of a mail, or the features of a tabular record."""

_BATCH = 1000


class Filter:
    """A spam filter that keeps what it learns in one file. It is safe to share between threads.

    >>> with Filter(None) as spam_filter:
    ...     spam_filter.learn("win a prize", "spam", id="m1").result
    ...     spam_filter.forget("m1").result
    'learned'
    'forgotten'

    `settings` are the command line's, such as `reject_above=0.99` or `multiclass=True`. A missing file
    is created, and a path of None keeps nothing. One writer may have a file open; a `readonly` filter
    works beside it, and scores with the model as it was when opened, or at its last `status`.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None, *, readonly: bool = False, **settings: Any
    ) -> None:
        model = {
            f.name: settings.pop(f.name) for f in dataclasses.fields(ModelSettings) if f.name in settings
        }
        self._own = Engine(path, Settings(**settings), model=model, readonly=readonly)
        try:
            if not readonly:
                self._engine.refuse_replica()
        except BaseException:
            self._engine.close()
            raise

    @property
    def _engine(self) -> Engine:
        self._own.require_own_process()
        return self._own

    def score(
        self,
        content: Content,
        *,
        id: str | None = None,
        subject: str | None = None,
        sender: str | None = None,
        tenant: str | None = None,
        time: datetime | None = None,
        explain: bool = False,
        teachers: bool = False,
    ) -> Verdict:
        """Judge a message. Unless the filter is read-only, it can then be labelled by its id alone."""
        record = _record(content, id=id, subject=subject, sender=sender, tenant=tenant, time=time)
        score = self._engine.score if self._engine.readonly else self._engine.answer
        return cast(Verdict, score([self._engine.parser.message(record)], explain, teachers)[0])

    def learn(
        self,
        content: Content | None = None,
        label: str | None = None,
        *,
        id: str | None = None,
        subject: str | None = None,
        sender: str | None = None,
        tenant: str | None = None,
        time: datetime | None = None,
        source: str | None = None,
        weight: int = 1,
        auto: bool = False,
        report: bool = False,
        version: str | None = None,
    ) -> Receipt:
        """Learn a label for some content, or for an `id` alone. It is on disk when this returns."""
        if label is None:
            raise InputError("learn needs a label")
        fields = {"label": label, "source": source, "weight": weight, "auto": auto, "report": report}
        fields["version"] = version
        return self._teach(
            _record(content, id=id, subject=subject, sender=sender, tenant=tenant, time=time, **fields)
        )

    def forget(self, id: str, *, tenant: str | None = None) -> Receipt:
        """Subtract a message's labels, or only one tenant's, and delete them from the ledger."""
        return self._teach(_record(None, id=id, forget=True, tenant=tenant))

    def delete(self, id: str, *, tenant: str | None = None) -> Receipt:
        """Its author has deleted the message. It is no longer remembered, but what people taught stays."""
        return self._teach(_record(None, id=id, deleted=True, tenant=tenant))

    def rule(self, action: str, **fields: Any) -> Receipt:
        """Put a `Rule` with these fields in force, as in `rule("deny", domain="example.org")`."""
        return self._teach(Record(rule={"action": action, **fields}))

    def rules(self, tenant: str | None = None) -> list[Rule]:
        """The rules in force: all, or those of one tenant."""
        tenant = checked_tenant(tenant)
        return [ruling.rule for ruling in self._engine.rules() if tenant in (None, ruling.rule.tenant)]

    def tenants(self, search: str = "", limit: int = 100) -> Tenants:
        """The busiest tenants whose name holds `search`."""
        return self._engine.tenants(search, limit)

    def revisions(self, after: int = 0, limit: int = 10_000) -> Revisions:
        """The verdicts that have changed, oldest first. Give a page's `cursor` to get the next."""
        if limit < 1:
            raise InputError("the limit must be 1 or more")
        return self._engine.revisions(after, limit)

    def search(self, words: str = "", **fields: Any) -> list[Match]:
        """The latest remembered or labelled messages that have these words and fields.

        Those are `sender`, `subject`, `message_id`, `recipient`, `tenant`, `action`, `wave`, `since`,
        `until` and `limit`.
        """
        fields |= {name: value.astimezone() for name, value in fields.items() if isinstance(value, datetime)}
        tenant = checked_tenant(fields.pop("tenant", None))
        return lookups.search(self._engine, words, tenants=[tenant] if tenant else None, **fields)

    def like(self, id: str, limit: int = 50, *, tenant: str | None = None) -> list[Match]:
        """The remembered or labelled messages that are most like this one."""
        scope = Scope([name] if (name := checked_tenant(tenant)) else None)
        if (found := lookups.like(self._engine, id, limit, scope)) is None:
            raise InputError("no text is kept for this id: it is neither labelled nor remembered")
        return found

    def _teach(self, record: Record) -> Receipt:
        [entry] = self._engine.parser.labels([record])
        if isinstance(entry, Ruling):
            entry.by = local_actor()
        [answer] = self._engine.answer([entry])
        if isinstance(answer, Failure):
            raise InputError(answer.error)
        return cast(Receipt, answer)

    def run(self, records: Iterable[Mapping[str, Any]]) -> list[Answer]:
        """Answer records of the JSON format, in order. It commits in groups, so it is the fast way to teach.

        A bad record gets a `Failure` in its place, and the rest go on.
        """
        answers: list[Answer] = []
        for batch in batched(map(_converted, records), _BATCH):
            answers += self._engine.answer(self._engine.parser.items(batch))
        return answers

    def revoke(
        self,
        source: str,
        *,
        since: datetime | None = None,
        id: str | None = None,
        tenant: str | None = None,
        dry_run: bool = False,
    ) -> Revocation:
        """Take back what a source taught. Labels that it overrode return."""
        entry = revocation(source, since and since.astimezone(), id, tenant)
        return self._engine.preview(entry) if dry_run else cast(Revocation, self._order(entry))

    def erase(
        self,
        *,
        id: str | None = None,
        sender: str | None = None,
        tenant: str | None = None,
        dry_run: bool = False,
    ) -> Erasure:
        """Remove the messages of one id, sender or tenant for good, and subtract what they taught.

        An id may have its tenant beside it.
        """
        entry = erasure(id, sender, tenant)
        return self._engine.preview_erasure(entry) if dry_run else cast(Erasure, self._order(entry))

    def rebuild(self) -> None:
        """Learn the ledger afresh, as if removed labels had never been given."""
        self._order(Rebuild())

    def _order(self, entry: Order) -> object:
        entry.by = local_actor()
        return self._engine.order(entry)

    def status(self) -> Status:
        return self._engine.status()

    def verify(self) -> Verification:
        """Check the file, and that the tables are the sum of the ledger."""
        return self._engine.verify()

    def snapshot(self, path: str | os.PathLike[str]) -> None:
        """Copy the database, as of one moment, to a new file."""
        self._engine.snapshot(path)

    def close(self) -> None:
        self._own.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _record(content: Content | None, time: datetime | None = None, **fields: object) -> Record:
    fields["time"] = time.astimezone() if isinstance(time, datetime) else time
    name = "raw_b64" if isinstance(content, bytes) else "features" if isinstance(content, Mapping) else "text"
    record = _converted({name: content, **fields})
    if isinstance(record, Failure):
        raise InputError(record.error)
    return record


def _converted(fields: Mapping[str, Any]) -> Record | Failure:
    try:
        return msgspec.convert(fields, Record)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        return Failure.of(fields.get("id") if isinstance(fields, Mapping) else None, error)
