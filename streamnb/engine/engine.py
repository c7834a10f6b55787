"""The Engine: one model and its file. Front ends score, apply and query, and never see its parts."""

import atexit
import dataclasses
import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.data.answers import Answer, Erasure, Failure, Revisions, Revocation, Wave
from streamnb.data.document import Document
from streamnb.data.message import Message
from streamnb.data.records import Rule
from streamnb.data.settings import KEEP_EVERYTHING, LABEL_RATE, Settings
from streamnb.data.status import Losses, Status, Tenants, Verification
from streamnb.engine import erasing, inspection, jobs, resolving, status
from streamnb.engine.answering import Answering
from streamnb.engine.autopilot import Autopilot
from streamnb.engine.replica import Replica
from streamnb.engine.revising import Reviser, Watcher
from streamnb.engine.scoring import Scoring, around_failures
from streamnb.engine.store import Store, is_outdated, open_database, require_model
from streamnb.engine.teachers import teachers
from streamnb.engine.upkeep import Upkeep
from streamnb.engine.writer import Writer
from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb.features.sketch import Sketches
from streamnb.intake.clock import instant
from streamnb.intake.parsing import Item, Parser
from streamnb.intake.rate import LabelRate
from streamnb.layers import precedents
from streamnb.layers.stack import warm_up
from streamnb.layers.state import State
from streamnb.ledger.entries import Entry, Erase, Label, Order, Revoke, Ruling
from streamnb.ledger.ledger import Outcome
from streamnb.ledger.progress import Progress
from streamnb.mail import parser as mail
from streamnb.mail.correspondence import Outgoing
from streamnb.models.catalog import create_model
from streamnb.policy.rulebook import Rulebook
from streamnb.storage.account_rows import Directory
from streamnb.storage.database import Database
from streamnb.storage.full_text import Index
from streamnb.storage.meta import MailService
from streamnb.storage.rule_rows import rule_key
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory
from streamnb.traffic.timeline import Instant

_SAMPLE = Document("a sample", sender="a sender", features={"sample": 1.0})
_WAIT_SECONDS = 0.25
"""Behind a long job or a full disk, a slightly old view is better than none."""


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
        self.settings = settings = settings or Settings()
        self.readonly, self._process = readonly, os.getpid()
        with ExitStack() as opened:
            self.path = _scratch(opened) if path is None else Path(path)
            self._file = database = open_database(self.path, model or {}, readonly=readonly)
            opened.callback(database.close)
            self._store = store = Store(
                _readable(database, opened) if readonly else database, temporary=path is None
            )
            self.model_settings = kind = store.state.settings
            if settings.base_rate is not None and kind.multiclass:
                raise InputError("a base rate applies to spam and ham, and this file is multiclass")
            for name in ("autopilot", "spam_header", "hash_text") if not kind.layered else ():
                if getattr(settings, name):
                    raise InputError(
                        f"{name} needs the default model with spam and ham, and this file has another"
                    )
            check = None if kind.model == "default" else create_model(kind).check
            self.parser = Parser(kind.multiclass, check, settings.trust, settings.spam_header)
            self._memory = memory = Memory(store.database, settings, lambda: Instant(*instant()))
            memory.follows = store.label_log is not None
            self._autopilot = autopilot = Autopilot(store, settings) if settings.autopilot else None
            self._scoring = Scoring(
                settings, kind.multiclass, autopilot.adaptive if autopilot else None, memory
            )
            self._reviser = Reviser(store, memory, self._scoring)
            self._writer = Writer(store, memory, settings, autopilot)
            rate = LabelRate(settings.label_rate) if settings.label_rate else None
            self._answering = Answering(store, memory, self._writer, self._scoring, autopilot, rate)
            self._inspecting = threading.Lock()  # one at a time, since each has a copy of the model
            if not readonly:
                jobs.upgrade(store)
                if store.backlog.entries:
                    with suppress(UnavailableError):  # it can score meanwhile, and the next label tries again
                        self.apply([])
                opened.callback(Upkeep(store, memory, self._writer, self._reviser, autopilot, settings).stop)
            self._opened = opened.pop_all()

    # Scoring

    def score(
        self,
        items: Sequence[Item],
        explain: bool = False,
        teachers: bool = False,
        *,
        live: bool = False,
        among: Collection[str] | None = None,
    ) -> list[Any]:
        """A verdict for each message; failures pass through. It teaches nothing, and remembers nothing.

        `live` is for a Kafka scorer's traffic, which counts against the review share. With `among`, teachers
        and the counts of waves come from those tenants alone.
        """
        judge = partial(self._scoring.verdicts, self._store.state, explain=explain, live=live)
        answers = around_failures(items, judge)
        for message, verdict in () if live else zip(items, answers, strict=True):
            if isinstance(message, Message) and message.wave:  # only a remembered message has one
                verdict.wave = self._wave(message.wave, among)
        return self._with_teachers(items, answers, among) if teachers else answers

    def answer(self, items: Sequence[Item], explain: bool = False, teachers: bool = False) -> list[Answer]:
        """Embedded mode: score and remember messages, and learn labels. Each sees all that came before it.

        With labels among the items it waits for the writer, and may raise as `apply` does.
        """
        answers = self._answering.answer(items, explain)
        return self._with_teachers(items, answers) if teachers else answers

    def _wave(self, id: str, among: Collection[str] | None) -> Wave | None:
        if among is None and (burst := self._memory.waves.bursts.get(id)):
            return Wave(id, burst.copies, burst.senders)
        with self.query() as tables:
            if among is not None:
                return Wave(id, *tables.waves.count_in(id, among))
            return Wave(*row[:3]) if (row := tables.waves.find(id)) else None

    def _with_teachers(
        self, items: Sequence[Item], answers: list[Any], among: Collection[str] | None = None
    ) -> list[Any]:
        pairs = [(m.document, v) for m, v in zip(items, answers, strict=True) if isinstance(m, Message)]
        with self.query() as tables:
            found = teachers(tables.ledger, [document for document, _ in pairs], among)
        for (_, verdict), own in zip(pairs, found, strict=True):
            verdict.teachers = own
        return answers

    # Applying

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

    def order(self, entry: Order) -> Any:
        """`apply` for one order of this process's own. A job is refused if the disk has no room for it."""
        with self._writer.lock:
            resolved: Entry = entry
            if jobs.is_job(entry):  # `apply` resolves only the other entries
                jobs.require_room(self._store, rewriting=isinstance(entry, Erase))
                with self._writer.transaction(durable=False) as tables:
                    [resolved] = self._writer.resolve(tables, [entry])
            if isinstance(outcome := self.apply([resolved])[0], Failure):
                raise InputError(outcome.error)
            return outcome

    def note_sent(self, mails: Iterable[Outgoing]) -> None:
        """Note whom users have written to. Like tenure, that is no part of the label log."""
        self._memory.note_sent(mails)

    def note_mail_service(self, *, trial: bool | None) -> None:
        """Say in the file whether it is serving a mail server, and if so whether in a `trial`."""
        with suppress(UnavailableError), self._store.database.transaction(durable=False) as tables:
            tables.meta.write(mail=None if trial is None else MailService(trial, bool(self.settings.trust)))

    def serve(self) -> LabelRate:
        """From here on scoring leaves all writing to the background. Returns the limit on labels."""
        self._writer.serving, asked = True, self.settings.label_rate
        return self._answering.rate or LabelRate(LABEL_RATE if asked is None else asked)

    def as_replica(self) -> Replica:
        """For the one caller that makes it follow a label log."""
        if self.settings.hash_text:
            raise InputError("--hash-text cannot be used with Kafka, whose topics keep the text")
        return Replica(self._store, self._memory, self._scoring, self._reviser, self._autopilot)

    def refuse_replica(self) -> None:
        """Raise if the file follows a label log: a label taught directly would set it apart for good."""
        self._store.refuse_replica()

    # Querying

    @contextmanager
    def query(self, *, current: bool = False) -> Iterator[Tables]:
        """A view of the file. A `current` one has the verdicts and revisions that were still in memory."""
        if current:
            self._memory.try_save(_WAIT_SECONDS)
            with suppress(UnavailableError):
                self._reviser.work(_WAIT_SECONDS)
        with self._store.database.reading() as tables:
            yield tables

    @property
    def position(self) -> int:
        return self._store.position

    @property
    def failure(self) -> str | None:
        """Why the last write failed, until one succeeds."""
        return self._store.failure

    @property
    def awaited(self) -> Collection[str]:
        """The ids for which labels are parked."""
        return self._store.awaited

    @property
    def accounts(self) -> Directory:
        return self._store.accounts

    @property
    def hold(self) -> int:
        """The longest that a message waits for a moderator, in milliseconds."""
        return self._memory.hold

    def learns_from(self, reporter: str) -> bool:
        """Whether its record still lets a source's reports teach."""
        with (state := self._store.state).held(writer=False):
            return state.stack.learns_from(reporter)

    def rule_matches(self, messages: Iterable[Message], alone: Rule | None = None) -> Counter[Rule | None]:
        """How many of the messages each rule in force decides, or one would if there were no others."""
        in_force = self._scoring.rules(self._store.state)
        book = Rulebook({(alone.tenant, rule_key(alone)): alone}) if alone else in_force
        return Counter(map(book.deciding, messages))

    def own_budget(self, tenant: str | None) -> Rule | None:
        """The rule that gives a tenant a review budget apart from everyone's, if there is one."""
        rule = self._scoring.rules(self._store.state).budget(tenant)
        return rule if rule and rule.tenant else None

    @property
    def line(self) -> float | None:
        """The log-odds over which the autopilot rejects, if it is on."""
        return self._autopilot.thresholds[1] if self._autopilot else None

    def require_model(self, asked: Mapping[str, Any]) -> None:
        """Raise unless the file has these `ModelSettings`."""
        require_model(self.path, self.model_settings, asked)

    def cursor(self, name: str) -> int | None:
        """How far an input has been read."""
        return self._store.cursor(name)

    def revisions(
        self, cursor: int, limit: int, seconds: float = float("inf"), tenants: Collection[str] | None = None
    ) -> Revisions:
        """A page of the feed, once pending work has had up to about this long."""
        self._reviser.work(seconds)
        with self.query() as tables:
            if cursor > (end := tables.revisions.end()) or cursor < 0:
                raise InputError(f"the cursor {cursor} is not one of this file, whose feed ends at {end}")
            return tables.revisions.after(cursor, limit, tenants)

    def watch_revisions(self, watcher: Watcher) -> None:
        """The watcher gets each revision that this process makes."""
        self._reviser.on_revision = watcher

    def search_index(self) -> Index:
        """Take the index before opening a view of the file, or it could gain what was erased in between."""
        return self._memory.search_index()

    def sketches(self, tables: Tables) -> tuple[NDArray[np.int64], Sketches]:
        """The numbers of the remembered messages, and their sketches."""
        return self._reviser.reach.sketches(tables)

    def preview(self, entry: Revoke) -> Revocation:
        """What applying the entry would do. Labels go on meanwhile."""
        self._memory.try_save(1)
        with self._inspecting:
            return inspection.preview(self._store, self._scoring, entry)

    def preview_erasure(self, entry: Erase) -> Erasure:
        with self.query(current=True) as tables:
            if entry.id is not None:  # raises if the id needs its tenant
                resolving.latest_texts(tables, entry.id, entry.tenant)
            return erasing.preview(tables, entry, self.position)

    def verify(self) -> Verification:
        with self._inspecting:
            return inspection.verify(self._store)

    def status(self, digest: bool = True) -> Status:
        """With the digest it lists the tenants too. Learning waits while changed tables are hashed."""
        return status.status(self._store, self._autopilot, self.settings.reject_above, whole=digest)

    def losses(self, since: int | None = None, tenants: Collection[str] | None = None) -> Losses | None:
        """Estimates for the default spam model, by default over the last 30 days."""
        return status.losses_of(self._store, since, tenants)

    def tenants(self, search: str, limit: int, among: Collection[str] | None = None) -> Tenants:
        self._memory.try_save(_WAIT_SECONDS)
        return status.tenants(self._store, search, limit, among)

    def rules(self, reserve: bool = False) -> list[Ruling]:
        """The rules in force, in log order; with `reserve`, also those that a revocation would restore."""
        with self.query() as tables:
            rulings = [Ruling(rule=rule, time=time) for rule, time in tables.rules.all()]
        rules = self._store.state.committed_rules
        return [r for r in rulings if reserve or rules.get((r.rule.tenant, rule_key(r.rule))) == r.rule]

    def labels(self, reserve: bool = False) -> Iterator[Label]:
        """The standing labels in log order; with `reserve`, also those that a revocation would restore."""
        fields = set(Label.__struct_fields__) - {"origin", "by", "legacy", "version"}
        with self.query() as tables:
            edited = tables.ledger.edited()
            for row in tables.ledger.all(reserve=reserve):
                named = row.id in edited or row.version != row.document.version()
                yield Label(
                    **{name: getattr(row, name) for name in fields}, version=row.version if named else None
                )

    def snapshot(self, path: str | os.PathLike[str]) -> None:
        """Copy the file, as of one moment, to a new one."""
        self._memory.try_save(1)
        self._file.copy_to(Path(path))

    # Starting and ending

    def warm_up(self) -> None:
        """Load the kernels now, or compile them on the first run, so that no message waits for that."""
        precedents.warm_up()
        mail.warm_up()
        warm_up(State(dataclasses.replace(self.model_settings, memory=1), Progress()).stack, _SAMPLE)

    def require_own_process(self) -> None:
        """A forked child has no upkeep thread, and its locks and connections are its parent's."""
        if os.getpid() != self._process:
            raise StreamnbError(
                "a Filter cannot be used after a fork: open one in each process, after forking"
            )

    def close(self) -> None:
        """Write a last checkpoint and release the file. Every label is safe without it."""
        if os.getpid() == self._process:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _scratch(opened: ExitStack) -> Path:
    """Its folder goes at the latest when this process ends, but not with a forked child."""
    folder, process = tempfile.mkdtemp(prefix="streamnb-"), os.getpid()

    def remove() -> None:
        atexit.unregister(remove)
        if os.getpid() == process:
            shutil.rmtree(folder, ignore_errors=True)

    opened.callback(atexit.register(remove))
    return Path(folder, "model.db")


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
