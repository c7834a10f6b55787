"""The Python API: a filter on one database file."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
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
from streamnb.intake.local_user import local_actor, with_signed_rules
from streamnb.intake.parsing import Item, checked_tenant, erasure, revocation
from streamnb.ledger.entries import Order, Rebuild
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

    A missing file is created, and a path of None keeps nothing once the filter is closed. `settings` are
    the command line's options, such as `reject_above=0.99`. Those that shape the model (`model`,
    `multiclass`, `memory`, `window` and `alpha`) are stored in a new file, and an existing one must agree.

    A file has one writer, and a forked process must open its own filter. Any number of `readonly` filters
    work beside the writer. Each scores with the model as it was when opened, or at its last `status`.

    Bad input raises `InputError`. A file that is locked, damaged or read-only raises `DatabaseError`.
    `UnavailableError` means that the disk refused a write: try again. A `datetime` argument without a
    time zone is in local time.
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
        """Judge a message: a text, the bytes of a mail, or a dict of features. Act on the `action`.

        Unless the filter is read-only, the message is remembered, so that it can be labelled by its id and
        its verdict can be revised. Without an `id` it gets one from its content. Another text under the same
        `id` and `tenant` is an edit. `time` is when it was sent. A mail has its own subject and sender.

        `explain` adds the `clues` behind the score, and `teachers` the labelled messages most like this one.
        """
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
        """Learn a label: "spam" or "ham", or any class of a multiclass filter. It is on disk on return.

        Give the message as in `score`, or only its `id`. If no message has that id yet, the label is parked
        until one comes. The receipt's `result` says what happened, and may be "refused".

        `source` is who gives the label, for `revoke`. `weight` is how many times it counts. A `report` is an
        end user's label and an `auto` label is a machine's: neither overrides a moderator's. `version`, from
        the verdict, keeps the label from applying to a later edit.
        """
        if label is None:
            raise InputError("learn needs a label")
        message = {"id": id, "subject": subject, "sender": sender, "tenant": tenant, "version": version}
        fields = {"label": label, "source": source, "weight": weight, "auto": auto, "report": report}
        return self._teach(_record(content, time, **message, **fields))

    def forget(self, id: str, *, tenant: str | None = None) -> Receipt:
        """Take back all the labels of a message, or only one tenant's. The message stays remembered."""
        return self._teach(_record(None, id=id, forget=True, tenant=tenant))

    def delete(self, id: str, *, tenant: str | None = None) -> Receipt:
        """Note that the author has deleted a message. It is no longer remembered, and is rejected if held.

        People's labels on it stay, with their text. `erase` removes those too.
        """
        return self._teach(_record(None, id=id, deleted=True, tenant=tenant))

    def rule(self, action: str, **fields: Any) -> Receipt:
        """Put a `Rule` with these fields in force, as in `rule("deny", domain="example.org")`.

        The action is "allow", "deny" or "thresholds". "remove" takes away the rule that has the same
        sender, domain or host, and the same tenant.
        """
        return self._teach(Record(rule={"action": action, **fields}))

    def rules(self, tenant: str | None = None) -> list[Rule]:
        """The rules in force, oldest first: all of them, or only those that name one tenant."""
        tenant = checked_tenant(tenant)
        return [ruling.rule for ruling in self._engine.rules() if tenant in (None, ruling.rule.tenant)]

    def tenants(self, search: str = "", limit: int = 100) -> Tenants:
        """The tenants whose name holds `search`, those with the most labels, rules and messages first."""
        return self._engine.tenants(search, limit)

    def revisions(self, after: int = 0, limit: int = 10_000) -> Revisions:
        """A page of the verdicts that have changed, oldest first. Pass its `cursor` as `after` for the next.

        Revisions are kept for `remember_days`. A page's `missed` counts those that went before being read.
        """
        if limit < 1:
            raise InputError("the limit must be 1 or more")
        return self._engine.revisions(after, limit)

    def search(self, words: str = "", **fields: Any) -> list[Match]:
        """The latest remembered or labelled messages that have all these words and fields.

        A word that ends in * matches longer ones too. The fields are `sender`, `subject`, `message_id`,
        `recipient`, `tenant`, `action`, `wave`, and the times `since` and `until`. `limit` is 50 by default,
        and at most 1,000.
        """
        fields |= {name: _zoned(name, fields.get(name)) for name in ("since", "until")}
        tenant = checked_tenant(fields.pop("tenant", None))
        return lookups.search(self._engine, words, tenants=[tenant] if tenant else None, **fields)

    def like(self, id: str, limit: int = 50, *, tenant: str | None = None) -> list[Match]:
        """The remembered or labelled messages that share most of this one's wording, the closest first.

        A `tenant` says whose message is meant, and limits the search to that tenant. `limit` is at most
        1,000. Raises `InputError` if no text is kept for the id.
        """
        scope = Scope([name] if (name := checked_tenant(tenant)) else None)
        if (found := lookups.like(self._engine, id, limit, scope)) is None:
            raise InputError("no text is kept for this id: it is neither labelled nor remembered")
        return found

    def _teach(self, record: Record) -> Receipt:
        [answer] = self._answer(self._engine.parser.labels([record]))
        if isinstance(answer, Failure):
            raise InputError(answer.error)
        return cast(Receipt, answer)

    def _answer(self, items: Sequence[Item]) -> list[Answer]:
        return self._engine.answer(with_signed_rules(items))

    def run(self, records: Iterable[Mapping[str, Any]]) -> list[Answer]:
        """Answer dicts with the fields of JSON records, in order. This is the fast way to teach or score.

        A message gets a `Verdict`, and a label, a deletion or a rule a `Receipt`. A bad record gets a
        `Failure`, and the rest go on. As in JSON, a time without a zone is in UTC.

        It commits 1,000 records at a time, so if it raises, the earlier ones stay. It needs a filter that
        is not read-only.
        """
        answers: list[Answer] = []
        for batch in batched(map(_converted, records), _BATCH):
            answers += self._answer(self._engine.parser.items(batch))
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
        """Take back a source's labels and rules: all, or those `since` a time, on an `id` or in a `tenant`.

        Labels that the source overrode stand again. Without an `id`, all later labels are learned again, and
        new ones wait meanwhile. This cannot be undone. A `dry_run` changes nothing, and lists the recent
        verdicts that would change.
        """
        entry = revocation(source, _zoned("since", since), id, tenant)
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

        Give exactly one of the three, or an id and its tenant. This rewrites the whole file, so that no text
        stays in it. A `dry_run` changes nothing, and counts what would go.
        """
        entry = erasure(id, sender, tenant)
        return self._engine.preview_erasure(entry) if dry_run else cast(Erasure, self._order(entry))

    def rebuild(self) -> None:
        """Learn all labels afresh, as if those taken back had never been given. Scoring goes on meanwhile."""
        self._order(Rebuild())

    def _order(self, entry: Order) -> object:
        entry.by = local_actor()
        return self._engine.order(entry)

    def status(self) -> Status:
        """The label counts, readiness and digest. A read-only filter first catches up with the file."""
        return self._engine.status()

    def verify(self) -> Verification:
        """Check that the model is the sum of the stored labels, and list any `problems`.

        It reads the whole file, and raises `DatabaseError` if that is damaged.
        """
        return self._engine.verify()

    def snapshot(self, path: str | os.PathLike[str]) -> None:
        """Copy the database, as of one moment, to a file that must not exist yet. A `Filter` can open it."""
        self._engine.snapshot(path)

    def close(self) -> None:
        """Save the latest remembered messages and release the file. Labels are safe even without this."""
        self._own.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _zoned(name: str, time: object) -> datetime | None:
    """Python takes a `datetime` without a zone for local time, whereas a record's would be in UTC."""
    try:
        return time.astimezone() if isinstance(time, datetime) else msgspec.convert(time, datetime | None)
    except (msgspec.ValidationError, ValueError, OverflowError):
        raise InputError(f"{name} must be a datetime between 1970 and 9998") from None


def _record(content: Content | None, time: datetime | None = None, **fields: object) -> Record:
    fields["time"] = _zoned("time", time)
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
