"""The Engine: one model and its file, behind the calls that every front end makes."""

import dataclasses
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from streamnb.document import Document
from streamnb.engine import clock, inspection, jobs, scoring
from streamnb.engine.answering import Answering
from streamnb.engine.autopilot import Autopilot
from streamnb.engine.parsing import Item, Parser
from streamnb.engine.rate import LabelRate
from streamnb.engine.revising import Reviser
from streamnb.engine.status import status, tenants
from streamnb.engine.store import Store, is_outdated, open_database
from streamnb.engine.upkeep import Upkeep
from streamnb.engine.waves import WaveWatch
from streamnb.engine.writer import Writer
from streamnb.errors import InputError, UnavailableError
from streamnb.features.sketch import hash_together
from streamnb.layers.stack import warm_up
from streamnb.layers.state import State
from streamnb.ledger.entries import Entry, Erase, Label, Rebuild, Revoke, Ruling
from streamnb.ledger.ledger import Outcome
from streamnb.ledger.progress import Progress
from streamnb.mail import parsing as mail
from streamnb.message import Message
from streamnb.models.catalog import create_model
from streamnb.records import Answer, Revocation, Status, Tenants, Verification
from streamnb.settings import KEEP_EVERYTHING, Settings
from streamnb.storage.database import Database
from streamnb.traffic.memory import Memory
from streamnb.traffic.ring import Ring

_SAMPLE = Document("a sample", sender="a sender", features={"sample": 1.0})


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
        with ExitStack() as opened:
            file = _scratch(opened) if path is None else Path(path)
            self._file = database = open_database(file, model or {}, readonly=readonly)
            opened.callback(database.close)
            if readonly:
                database = _readable(database, opened)
            self.store = Store(database, temporary=path is None)
            self.memory = Memory(database, self.settings)
            self.model_settings = self.store.state.settings
            if self.settings.base_rate is not None and self.model_settings.multiclass:
                raise InputError("a base rate applies to spam and ham, and this file is multiclass")
            check = (
                None if self.model_settings.model == "default" else create_model(self.model_settings).check
            )
            if self.settings.autopilot and not self.model_settings.layered:
                raise InputError(
                    "autopilot needs the default model with spam and ham, and this file has another"
                )
            self.parser = Parser(self.model_settings.multiclass, check, self.settings.trust)
            self.autopilot = Autopilot(self.store, self.settings) if self.settings.autopilot else None
            pilot = self.autopilot.pilot if self.autopilot else None
            self.waves = WaveWatch(self.store, self.memory, self.settings)
            self._scoring = scoring.Scoring(self.settings, self.model_settings.multiclass, pilot, self.waves)
            self.revisions = Reviser(self.store, self.memory, self._scoring)
            self._writer = Writer(self.store, self.memory, self.settings, self.autopilot)
            rate = LabelRate(self.settings.label_rate) if self.settings.label_rate else None
            self.answering = Answering(
                self.store, self.memory, self._writer, self._scoring, self.autopilot, rate
            )
            self._inspecting = threading.Lock()  # one at a time, since each has a copy of the model
            if not readonly:
                jobs.upgrade(self.store)
                if self.store.backlog.entries:
                    with suppress(UnavailableError):  # it can score meanwhile, and the next label tries again
                        self.apply([])
                opened.callback(Upkeep(self.answering, self.revisions, self.settings).stop)
            self._opened = opened.pop_all()

    def score(
        self, items: Sequence[Item], explain: bool = False, teachers: bool = False, *, live: bool = False
    ) -> list[Any]:
        """A verdict for each message; failures pass through. It teaches nothing, and remembers nothing.

        `live` is for a Kafka scorer's traffic, which counts against the review share.
        """
        judge = partial(self._scoring.verdicts, self.store.state, explain=explain, live=live)
        return self._with_teachers(items, scoring.around_failures(items, judge), teachers)

    def answer(self, items: Sequence[Item], explain: bool = False, teachers: bool = False) -> list[Answer]:
        """Embedded mode: score and remember messages, and learn labels. Each sees all that came before it.

        With labels among the items it waits for the writer, and may raise as `apply` does.
        """
        return self._with_teachers(items, self.answering.answer(items, explain), teachers)

    def _with_teachers(self, items: Sequence[Item], answers: list[Any], wanted: bool) -> list[Any]:
        if wanted:
            pairs = [(m.document, v) for m, v in zip(items, answers, strict=True) if isinstance(m, Message)]
            with self.store.database.reading() as tables:
                found = scoring.teachers(tables.ledger, [document for document, _ in pairs])
            for (_, verdict), own in zip(pairs, found, strict=True):
                verdict.teachers = own
        return answers

    def apply(
        self,
        entries: Sequence[Entry],
        cursors: Mapping[str, int | None] | None = None,
        *,
        rescore: bool = True,
    ) -> list[Outcome]:
        """Apply entries of the log, and move the input's cursors. A cursor of None is removed.

        Raises `UnavailableError` if the disk refuses. Then nothing has changed, unless a long job among the
        entries had begun: that and the entries after it are finished once the disk allows.
        """
        return self._writer.apply(entries, cursors or {}, rescore=rescore)

    def order(self, entry: Revoke | Erase | Rebuild) -> Any:
        """`apply` for one order of this process's own. A job is refused if the disk has no room for it."""
        if jobs.is_job(entry):
            jobs.require_room(self.store, erasing=isinstance(entry, Erase))
        return self.apply([entry])[0]

    def preview(self, entry: Revoke) -> Revocation:
        """What applying the entry would do. Labels go on meanwhile."""
        self.memory.try_save(clock.now(), 1)
        with self._inspecting:
            return inspection.preview(self.store, self._scoring, entry)

    def verify(self) -> Verification:
        with self._inspecting:
            return inspection.verify(self.store)

    def status(self, digest: bool = True) -> Status:
        """With the digest it lists the tenants too. Learning waits while changed tables are copied."""
        return status(self.store, self.autopilot, whole=digest)

    def rules(self, reserve: bool = False) -> list[Ruling]:
        """The rules in force, in log order; with `reserve`, also those that a revocation would restore."""
        with self.store.database.reading() as tables:
            rulings = [Ruling(rule=rule, time=time) for rule, time in tables.rules.all()]
        rules = self.store.state.committed_rules
        return [r for r in rulings if reserve or rules.get((r.rule.tenant, r.id)) == r.rule]

    def tenants(self, search: str, limit: int) -> Tenants:
        self.memory.try_save(clock.now(), 0.25)
        return tenants(self.store, search, limit)

    def labels(self, reserve: bool = False) -> Iterator[Label]:
        """The standing labels in log order; with `reserve`, also those that a revocation would restore."""
        fields = set(Label.__struct_fields__) - {"origin"}
        with self.store.database.reading() as tables:
            for row in tables.ledger.all(reserve=reserve):
                yield Label(**{name: getattr(row, name) for name in fields})

    def snapshot(self, path: str | os.PathLike[str]) -> None:
        """Copy the file, as of one moment, to a new one."""
        self.memory.try_save(clock.now(), 1)
        self._file.copy_to(Path(path))

    def warm_up(self) -> None:
        """Load the kernels now, or compile them on the first run, so that no message waits for that."""
        Ring().add(hash_together([_SAMPLE]).sketches, 1.0)
        mail.warm_up()
        spare = State(dataclasses.replace(self.model_settings, memory=1), Progress())
        warm_up(spare.stack, _SAMPLE)

    def close(self) -> None:
        """Write a last checkpoint and release the file. Every label is safe without it."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _scratch(opened: ExitStack) -> Path:
    return Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="streamnb-")), "model.db")


def _readable(database: Database, opened: ExitStack) -> Database:
    """A reader cannot upgrade a file of an earlier release, so it upgrades a private copy."""
    with database.reading() as tables:
        if not database.older and not is_outdated(tables):
            return database
    database.copy_to(path := _scratch(opened))
    Engine(path, Settings(**KEEP_EVERYTHING)).close()
    opened.callback((copy := open_database(path, {}, readonly=True)).close)
    copy.path = database.path
    return copy
