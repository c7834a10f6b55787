"""The Engine: one model and its file, behind the calls that every front end makes."""

import dataclasses
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, cast

from streamnb.engine import explaining, inspection, parsing
from streamnb.engine.answering import Answering
from streamnb.engine.learner import Learner, Outcome
from streamnb.engine.log import Arrival, Entry, Expire, Forget, Label, Message, Revoke
from streamnb.engine.memory import Memory
from streamnb.engine.ordering import Order
from streamnb.engine.parsing import attempt
from streamnb.engine.store import Store
from streamnb.engine.upkeep import Upkeep
from streamnb.engine.verdicts import Judge
from streamnb.errors import DatabaseError, InputError, UnavailableError
from streamnb.models.catalog import create_model
from streamnb.records import Answer, Failure, Receipt, Record, Revocation, Status, Verdict, Verification
from streamnb.settings import ModelSettings, Settings
from streamnb.storage.database import Database
from streamnb.storage.recent import Sighting
from streamnb.storage.tables import Tables
from streamnb.text import mail
from streamnb.text.document import Document
from streamnb.text.features import FEATURE_VERSION
from streamnb.text.sketch import sketch

_log = logging.getLogger("streamnb")
_SAMPLE = Document("a sample", features={"sample": 1.0})


class Engine:
    """Safe to share between threads. Scoring never waits for the disk.

    `model` holds the `ModelSettings` fields that were asked for: they shape a new file, and an existing
    one must agree with them. Without a path, nothing outlives `close`. A `readonly` Engine takes no
    lock, and scores with the model as it was when opened, or at its last `status` or `verify`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        settings: Settings | None = None,
        *,
        model: Mapping[str, Any] | None = None,
        readonly: bool = False,
    ) -> None:
        self.settings = settings or Settings()
        self._judge = Judge(self.settings)
        self._memory = Memory(self.settings)
        self._store = Store(None if path is None else Path(path), model or {}, readonly=readonly)
        self._tidied = 0
        self._closed = False
        with ExitStack() as opened:
            opened.callback(self._store.close)
            if self.settings.base_rate is not None and self.model_settings.multiclass:
                raise InputError("a base rate applies to spam and ham, and this file is multiclass")
            if not readonly:
                if self._store.state.checkpoint.feature_version != FEATURE_VERSION:
                    with self._store.learning() as tables:
                        self._learner(tables).rebuild()
                self._upkeep = Upkeep(self.upkeep)
            self._opened = opened.pop_all()

    @property
    def database(self) -> Database:
        return self._store.database

    @property
    def model_settings(self) -> ModelSettings:
        return self._store.state.settings

    @property
    def position(self) -> int:
        """How many entries have changed the ledger: the `model` of verdicts and receipts."""
        return self._store.state.progress.position

    @property
    def failure(self) -> str | None:
        """Why learning has stopped, if it has."""
        return self._store.failure

    def parse(self, record: Record) -> Message | Label | Forget:
        """Raises `InputError` for a bad record."""
        parsed = parsing.parse(record, self.model_settings.multiclass)
        if not isinstance(parsed, Forget) and parsed.document is not None:
            self._store.state.model.check(parsed.document)
        return parsed

    def parse_message(self, record: Record) -> Message:
        """The record as a message to score, whatever label it carries."""
        message = parsing.parse_message(record)
        self._store.state.model.check(message.document)
        return message

    def score(
        self, messages: Sequence[Message], explain: bool = False, teachers: bool = False
    ) -> list[Verdict]:
        """Changes nothing, and remembers nothing."""
        state = self._store.state
        if explain:
            verdicts = []
            for message in messages:
                with state.lock:
                    [verdict] = self._judge.verdicts(state, [message])
                    verdict.clues = explaining.clues(state, message.document, verdict)
                verdicts.append(verdict)
        else:
            verdicts = self._judge.verdicts(state, messages)
        if teachers:
            with self.database.reading() as tables:
                for message, verdict in zip(messages, verdicts, strict=True):
                    verdict.teachers = explaining.teachers(tables.ledger, message.document)
        return verdicts

    def warm_up(self) -> None:
        """Load the kernels now, or compile them on the first run, so that no message waits for that."""
        sketch(_SAMPLE)
        mail.warm_up()
        spare = create_model(dataclasses.replace(self.model_settings, memory=1))
        x = spare.encode(_SAMPLE)
        steps = spare.learn(x, "spam", 1)
        spare.logits(x)
        spare.score([_SAMPLE])
        spare.clues(_SAMPLE, "spam")
        spare.add(x, "spam", 1, steps, -1)

    def score_records(
        self, records: Sequence[Record | Failure], score: Callable[[list[Message]], list[Verdict]]
    ) -> list[Verdict | Failure]:
        """Parse records as messages, pass the good ones to `score`, and answer each in its place."""
        if self.model_settings.model == "default" and all(plain := parsing.plain_messages(records)):
            return cast(list[Verdict | Failure], score(cast(list[Message], plain)))
        parsed = attempt(self.parse_message, records)
        verdicts = iter(score([item for item in parsed if isinstance(item, Message)]))
        return [item if isinstance(item, Failure) else next(verdicts) for item in parsed]

    def apply(
        self,
        entries: Sequence[Entry],
        cursors: Mapping[str, int | None] | None = None,
        *,
        rescore: bool = True,
    ) -> list[Outcome]:
        """Apply entries of the log, and move the input's cursors, in one durable transaction.

        A cursor of None is removed. Raises `UnavailableError`, with nothing changed, if the disk refuses.
        Without `rescore`, which saves a little time, the receipt of a label has no `score_after`.
        """
        with self._store.learning() as tables:
            outcomes = self._learner(tables, rescore).apply_all(entries)
            tables.meta.update({f"cursor:{name}": value for name, value in (cursors or {}).items()})
        return outcomes

    def process(self, records: Sequence[Record | Failure]) -> list[Answer]:
        """Embedded mode: answer each record in order. All is committed when this returns."""
        items = attempt(self.parse, records)
        durable = any(
            isinstance(item, Label | Forget) or (isinstance(item, Message) and self.awaits(item.id))
            for item in items
        )
        with self._store.learning(durable=durable) as tables:
            answering = Answering(
                self._learner(tables), tables, self._memory, self.score_and_remember, self.awaits
            )
            answers = list(answering.answers(items))
            if self._memory.unsaved:
                self._memory.save(tables, parsing.now())
        return answers

    def receive(
        self, messages: Sequence[Message], explain: bool = False, teachers: bool = False
    ) -> list[Verdict]:
        """Embedded mode: apply the labels that waited for these messages, then score and remember them."""
        feedback = self._arrive(messages)
        verdicts = self.score_and_remember(messages, explain, teachers)
        feedback |= self._arrive(messages)  # another thread may have parked a label in the meantime
        for verdict in verdicts:
            verdict.feedback = feedback.pop(verdict.id, None) or None
        return verdicts

    def _arrive(self, messages: Sequence[Message]) -> dict[str, list[Receipt]]:
        awaited = {m.id: Arrival(id=m.id, document=m.document) for m in messages if self.awaits(m.id)}
        if awaited:
            with suppress(UnavailableError):  # the labels stay parked, and scoring goes on
                outcomes = cast(list[list[Receipt]], self.apply(list(awaited.values())))
                return dict(zip(awaited, outcomes, strict=True))
        return {}

    def score_and_remember(
        self, messages: Sequence[Message], explain: bool = False, teachers: bool = False
    ) -> list[Verdict]:
        verdicts = self.score(messages, explain, teachers)
        now = parsing.now()
        self.remember(Sighting.of(v, now, m.document) for m, v in zip(messages, verdicts, strict=True))
        return verdicts

    def remember(self, sightings: Iterable[Sighting]) -> None:
        """They reach the file within a second, or at `save_memory`."""
        self._memory.add(sightings)

    def save_memory(self, cursors: Mapping[str, int] | None = None) -> None:
        """Commit what was remembered, along with the cursors of the input that it came from."""
        with self.database.transaction(durable=False) as tables:
            self._memory.save(tables, parsing.now())
            tables.meta.update({f"cursor:{name}": value for name, value in (cursors or {}).items()})

    def recall(self, id: str) -> Sighting | None:
        with self.database.between_transactions() as tables:
            return self._memory.get(id, tables)

    def awaits(self, id: str) -> bool:
        """Whether a parked label waits for this message."""
        return id in self._store.state.parked

    def parked_ids(self) -> list[str]:
        return list(self._store.state.parked)

    def due_expiry(self) -> Expire | None:
        """The entry that drops the labels that have waited too long, if any has."""
        if not self._store.state.parked:
            return None
        before = parsing.now() - round(self.settings.park_hours * 3_600_000)
        with self.database.between_transactions() as tables:
            oldest = tables.parked.oldest_time()
        return Expire(before=before) if oldest is not None and oldest < before else None

    def cursor(self, name: str) -> int | None:
        return cast(int | None, self._meta(f"cursor:{name}"))

    def note(self, name: str) -> str | None:
        return cast(str | None, self._meta(f"note:{name}"))

    def set_note(self, name: str, text: str | None) -> None:
        with self.database.transaction() as tables:
            tables.meta.update({f"note:{name}": text})

    def _meta(self, name: str) -> str | int | None:
        with self.database.between_transactions() as tables:
            return tables.meta.all().get(name)

    def refuse_replica(self) -> None:
        """Raise if the file follows a label log: a label taught directly would set it apart for good."""
        if self.note("label_log") is not None:
            raise DatabaseError(
                f"{self.database.path} is a replica of a label log on Kafka, and learns from that alone. "
                "Use --kafka or streamnb send; or export its labels and learn them into a new file."
            )

    def labels(self, reserve: bool = False) -> Iterator[Label]:
        """The standing labels in log order; with `reserve`, also those that a revocation would restore."""
        with self.database.reading() as tables:
            for r in tables.ledger.rows() if reserve else tables.ledger.standing():
                yield Label(
                    id=r.id,
                    label=r.label,
                    source=r.source,
                    time=r.time,
                    weight=r.weight,
                    auto=r.auto,
                    document=r.document,
                )

    def status(self, digest: bool = True) -> Status:
        """The digest holds learning up while the tables are hashed, unless they have not changed."""
        with ExitStack() as held:
            if digest:
                held.enter_context(self._store.copying)
            tables = held.enter_context(self._store.at_rest() if digest else self.database.reading())
            state = self._store.state
            reason = state.unready()
            return Status(
                labels=state.labels(),
                ready=reason is None,
                model=state.progress.position,
                settings=state.settings,
                checkpoint=state.checkpoint.position,
                checkpoint_age=round(self._store.unsaved()[1], 1),
                parked=sum(list(state.parked.values())),
                expired=state.progress.expired,
                remembered=tables.recent.count(),
                digest=self._store.digest() if digest else None,
                reason=reason,
            )

    def needs_mixing(self) -> bool:
        """Whether a multiclass ledger is sorted by class, so that a rebuild would give a better model."""
        if not self.model_settings.multiclass:
            return False
        with self._store.at_rest() as tables:
            order = Order(tables.ledger.standing_labels(), self.model_settings)
            return order.mixed > self._store.state.progress.mixed

    def verify(self) -> Verification:
        with self._store.copying, self._store.at_rest() as tables:
            return inspection.verify(self._store.state, tables)

    def preview_revoke(self, entry: Revoke) -> Revocation:
        """What applying the entry would do."""
        if not self.database.readonly:
            self.save_memory()
        with self._store.copying, self._store.at_rest() as tables:
            return inspection.preview(self._store.state.copy(), tables, self._judge, entry)

    def snapshot(self, path: str | os.PathLike[str]) -> None:
        """Copy the file, as of one moment, to a new one."""
        self.database.copy_to(Path(path))

    def checkpoint(self) -> None:
        self._store.checkpoint()

    def upkeep(self) -> None:
        """Do what is due. A writer's background thread calls this."""
        now = parsing.now()
        tidy = abs(now - self._tidied) > min(10_000, self.settings.park_hours * 3_600_000)
        if self._memory.unsaved or tidy:
            self.save_memory()
        if tidy:
            self._tidied = now
            expiry = self.due_expiry()
            # A replica drops parked labels when its label log says so.
            if expiry is not None and self.note("label_log") is None:
                for receipt in cast(list[Receipt], self.apply([expiry])[0]):
                    _log.warning("parked label for %r: %r", receipt.id, receipt.reason)
        entries, seconds = self._store.unsaved()
        if entries >= self.settings.checkpoint_labels or seconds >= self.settings.checkpoint_seconds:
            self.checkpoint()

    def _learner(self, tables: Tables, rescore: bool = True) -> Learner:
        return Learner(self._store.state, tables, self._judge, rescore=rescore)

    def close(self) -> None:
        """Write a last checkpoint and release the file. Every label is safe without it."""
        with self._opened:
            if not self._closed and not self.database.readonly:
                self._closed = True
                self._upkeep.stop()
                with suppress(UnavailableError):
                    self.save_memory()
                    self.checkpoint()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
