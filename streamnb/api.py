"""The Python API: a filter on one database file."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, Self, cast

import msgspec

from streamnb.engine.engine import Engine
from streamnb.engine.log import Rebuild
from streamnb.engine.parsing import revocation
from streamnb.errors import InputError
from streamnb.records import Answer, Failure, Receipt, Record, Revocation, Status, Verdict, Verification
from streamnb.settings import ModelSettings, Settings
from streamnb.text.document import FeatureValue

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
        self._engine = Engine(path, Settings(**settings), model=model, readonly=readonly)
        try:
            if not readonly:
                self._engine.refuse_replica()
        except BaseException:
            self._engine.close()
            raise

    def score(
        self,
        content: Content,
        *,
        id: str | None = None,
        subject: str | None = None,
        sender: str | None = None,
        explain: bool = False,
        teachers: bool = False,
    ) -> Verdict:
        """Judge a message. Unless the filter is read-only, it can then be labelled by its id alone."""
        message = self._engine.parse_message(_record(content, id=id, subject=subject, sender=sender))
        score = self._engine.score if self._engine.database.readonly else self._engine.receive
        return score([message], explain, teachers)[0]

    def learn(
        self,
        content: Content | None = None,
        label: str | None = None,
        *,
        id: str | None = None,
        subject: str | None = None,
        sender: str | None = None,
        source: str | None = None,
        weight: int = 1,
        auto: bool = False,
    ) -> Receipt:
        """Learn a label for some content, or for an `id` alone. It is on disk when this returns."""
        if label is None:
            raise InputError("learn needs a label")
        fields = {"label": label, "source": source, "weight": weight, "auto": auto}
        return self._teach(_record(content, id=id, subject=subject, sender=sender, **fields))

    def forget(self, id: str) -> Receipt:
        """Subtract a message's label, and erase it from the ledger."""
        return self._teach(_record(None, id=id, forget=True))

    def _teach(self, record: Record) -> Receipt:
        [answer] = self._engine.process([record])
        if isinstance(answer, Failure):
            raise InputError(answer.error)
        return cast(Receipt, answer)

    def run(self, records: Iterable[Mapping[str, Any]]) -> list[Answer]:
        """Answer records of the JSON format, in order. It commits in groups, so it is the fast way to teach.

        A bad record gets a `Failure` in its place, and the rest go on.
        """
        answers: list[Answer] = []
        converted = map(_converted, records)
        while batch := list(islice(converted, _BATCH)):
            answers += self._engine.process(batch)
        return answers

    def revoke(
        self, source: str, *, since: datetime | None = None, id: str | None = None, dry_run: bool = False
    ) -> Revocation:
        """Take back what a source taught. Labels that it overrode return."""
        entry = revocation(source, since and since.astimezone(), id)
        return (
            self._engine.preview_revoke(entry)
            if dry_run
            else cast(Revocation, self._engine.apply([entry])[0])
        )

    def rebuild(self) -> None:
        """Learn the ledger afresh, as if removed labels had never been given."""
        self._engine.apply([Rebuild()])

    def status(self) -> Status:
        return self._engine.status()

    def verify(self) -> Verification:
        """Check the file, and that the tables are the sum of the ledger."""
        return self._engine.verify()

    def snapshot(self, path: str | os.PathLike[str]) -> None:
        """Copy the database, as of one moment, to a new file."""
        self._engine.snapshot(path)

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _record(content: Content | None, **fields: object) -> Record:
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
