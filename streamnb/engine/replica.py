"""What a process that follows a label log on Kafka needs of its Engine, beyond what every front end does."""

import dataclasses
import shutil
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamnb.data.answers import Action, Wave
from streamnb.data.batching import batched
from streamnb.data.status import AutopilotStatus
from streamnb.engine import erasing, jobs, resolving
from streamnb.engine.autopilot import Autopilot
from streamnb.engine.revising import Outlet, Reviser
from streamnb.engine.scoring import Scoring
from streamnb.engine.store import ROWS_AT_ONCE, Store, open_database
from streamnb.engine.upkeep import expiries
from streamnb.features.sketch import as_sketches, hash_all
from streamnb.ledger.base import Head, Piece
from streamnb.ledger.entries import Entry, Expire, Label, Lapse, Rebuild
from streamnb.ledger.progress import Progress
from streamnb.storage.database import Database
from streamnb.storage.parked import ParkedLabel
from streamnb.storage.remembered import Fetch, Remembered, Revised
from streamnb.storage.replacing import replace_learned
from streamnb.storage.revisions import Cause
from streamnb.storage.wave_rows import WaveRow
from streamnb.text.senders import account_of
from streamnb.traffic.memory import Memory
from streamnb.traffic.waves import Post, Waves


class Replica:
    def __init__(
        self, store: Store, memory: Memory, scoring: Scoring, reviser: Reviser, autopilot: Autopilot | None
    ) -> None:
        self._store, self._memory, self._scoring, self._reviser = store, memory, scoring, reviser
        self._autopilot = autopilot
        self.burst = memory.waves.bursts.get
        """Finds a wave by its id, as counted over all scorers' verdicts. This process's own are apart."""
        self.rename_wave, self.save = memory.rename_wave, memory.save
        scoring.waves, memory.follows = Waves(), True
        self._revoked_at, self._observing = 0, threading.Lock()
        self._workplace = Path(f"{store.database.path.resolve()}-base")
        shutil.rmtree(self._workplace, ignore_errors=True)  # a crash in `adopt` may have left it

    @property
    def label_log(self) -> str | None:
        """The id of the topic that the file follows, if it does yet."""
        return self._store.label_log

    @property
    def progress(self) -> Progress:
        return self._store.state.committed

    @property
    def job(self) -> str | None:
        """The long job that labels are waiting for, if any."""
        return next((type(entry).__name__.lower() for entry in self._store.backlog.entries[:1]), None)

    def follow(self, label_log: str) -> None:
        """From here on the file is a replica of this label log, and of no other."""
        if self._store.label_log is None:
            self._store.follow(label_log)

    def require_room(self, *, rewriting: bool = False) -> None:
        jobs.require_room(self._store, rewriting=rewriting)

    def adopt_wave(self, wave: WaveRow) -> None:
        """Mark the next copies of a wave that the log has named."""
        self._scoring.waves.adopt(wave)

    def count_copies(self, messages: Sequence[tuple[Remembered, int]]) -> list[Wave | None]:
        """The waves of what scorers have seen. Each message has a sender, a sketch and a number of words."""
        posts = []
        for s, words in messages:
            account = account_of(s.sender or "", bool(s.vouched))
            # A labeler that is catching up reads verdicts out of order, and may know less than their scorer.
            is_mail, state = s.vouched is not None, self._store.state
            known = s.known or bool(s.vouched if is_mail else self._scoring.record(state, account, s.tenant))
            posts.append(
                Post((s.id, s.tenant, s.version), s.time if s.sent is None else s.sent, account, words, known)
            )
        sketches = np.array(as_sketches(b"".join(s.sketch or b"" for s, _ in messages)))
        waves = self._memory.waves.see(posts, sketches)
        each = zip(posts, messages, waves, strict=True)
        self._memory.tenure.earn(
            (p.account, p.sent)
            for p, (s, _), wave in each
            if s.action == "accept" and not wave and s.vouched is None
        )
        return waves

    def remember(
        self,
        messages: Sequence[Remembered],
        late_waves: Collection[str],
        tombstones: Collection[int],
        cursors: Mapping[str, int | None],
    ) -> None:
        """Store what scorers have seen, in one transaction with the cursors of the input that it came from.

        The copies of the `late_waves` among the messages will be decided again.
        """
        with self._store.database.transaction(durable=False) as tables:
            self._memory.add(messages)
            self._memory.flush(tables)
            for wave in late_waves:
                tables.causes.add(Cause.of_wave(wave, max(tables.recent.last() - len(messages), 0)))
            tables.record_keys.note_tombstones(tombstones)
            tables.meta.move_cursors(cursors)

    def keep_rejected(self) -> None:
        """Remember rejected messages for as long as a hold, since their records can still be released."""
        self._memory.keeps_rejected = True

    def restate(self, earlier: Mapping[int, Action], outlet: Outlet) -> None:
        """Send a revision for each of these messages, which Kafka may show with an `earlier` action."""
        self._reviser.restate(earlier, outlet)

    def drop_displaced(self, last: int) -> None:
        with self._store.database.transaction(durable=False) as tables:
            tables.record_keys.drop_displaced(last=last)

    def resolve(self, entries: Sequence[Entry], fetch: Fetch) -> list[Entry]:
        """Find the messages that the entries mean, for the log. They must be one of `resolving.runs`."""
        self._memory.save()  # it raises on a full disk, where the file may lack recent messages
        with self._store.database.reading() as tables:
            return resolving.resolve(tables, entries, self._memory.tenure, fetch)

    def set_traffic_share(self, share: float) -> None:
        """This process scores that share of all traffic, and so gets that share of the reviews a day."""
        if self._autopilot:
            self._autopilot.adaptive.part = share

    def autopilot_status(self) -> AutopilotStatus | None:
        return self._autopilot.kept().status if self._autopilot else None

    def observe(self, messages: Sequence[Remembered], *, mirror: bool) -> None:
        """Let the autopilot choose pseudo-labels among scorers' verdicts.

        A process without a scorer has no thresholds of its own to show, and can `mirror` those of the others.
        """
        if self._autopilot:
            with self._observing:
                self._autopilot.observe([seen for seen in messages if seen.model >= self._revoked_at])
            if mirror:
                self._autopilot.mirror([seen.score for seen in messages if seen.by_model])

    def note_revocation(self, position: int) -> None:
        """Verdicts from before a revocation rest on what was revoked, and must not teach it again."""
        with self._observing:
            self._revoked_at = position
            self.discard_pseudo_labels()

    def discard_pseudo_labels(self) -> None:
        if self._autopilot:
            self._autopilot.discard()

    def pseudo_labels(self, limit: int, fetch: Fetch) -> list[Label | Lapse]:
        """Up to `limit` of the labels that the autopilot has chosen. The rest are dropped."""
        if not self._autopilot or not self._autopilot.waiting:
            return []
        with self._store.database.reading() as tables:
            return self._autopilot.take(tables, fetch, limit)

    def expiries(self) -> list[Expire | Lapse]:
        return expiries(self._store, self._memory)

    def revise(self, seconds: float, outlet: Outlet) -> bool:
        """Returns whether there was anything to do."""
        return self._reviser.work(seconds, outlet)

    def store_revisions(self, sent: Sequence[Revised], abandoned: Sequence[Revised]) -> None:
        """Those that a labeler has written to Kafka, and those that it may have written in part."""
        self._reviser.store_sent(sent, abandoned)

    def drop_causes(self, last: int) -> int:
        """Drop the causes up to this number, whose revisions are written. Returns the latest's number."""
        with self._store.database.transaction(durable=False) as tables:
            tables.causes.drop(last)
            return tables.causes.last()

    def adopt(self, head: Head, pieces: Iterable[Piece], cursors: Mapping[str, int | None]) -> None:
        """Start from a base, in the place of all that was learned. Only the log's follower may call this.

        The base is learned in a second file, and copied from there in one transaction with the cursors. So
        scoring goes on meanwhile, and a crash leaves the file as it was.
        """
        store, model = self._store, dataclasses.asdict(self._store.state.settings)
        with jobs.logged("adoption of a base"):
            self._workplace.mkdir(mode=0o700)
            database = open_database(self._workplace / "base.db", model, readonly=False)
            try:
                erasures = _load(database, head, pieces)
                jobs.relearn(Store(database, temporary=True), Rebuild())
                self._memory.save()
                with store.writing(), store.replacing() as tables, database.reading() as learned:
                    replace_learned(tables, learned)
                    tables.meta.move_cursors(cursors)
                    # The erasures themselves left the log with its earlier records.
                    if erasing.catch_up(tables, self._memory, erasures):
                        tables.meta.write(traces=True)
            finally:
                database.close()
                shutil.rmtree(self._workplace, ignore_errors=True)


def _load(database: Database, head: Head, pieces: Iterable[Piece]) -> dict[str, int]:
    """Write the file as it was just before the rebuild, and return the erasures."""
    erasures: dict[str, int] = {}
    for some in batched(pieces, ROWS_AT_ONCE):
        erasures.update(piece.erasure for piece in some if piece.erasure)
        rows = [piece.row for piece in some if piece.row]
        with database.transaction(durable=False) as tables:
            for row, hashed in zip(rows, hash_all([row.document for row in rows]), strict=True):
                row.sketch, row.version = hashed.sketch, row.version or row.document.version()
                tables.ledger.insert(row)
            for position, ruling in (piece.rule for piece in some if piece.rule):
                tables.rules.insert(position, ruling.rule, ruling.time)
            for label in (piece.parked for piece in some if piece.parked):
                tables.parked.add(ParkedLabel._make(getattr(label, name) for name in ParkedLabel._fields))
            for account in (piece.account for piece in some if piece.account):
                tables.accounts.put(account)
            tables.trail.add([piece.event for piece in some if piece.event])
    with database.transaction(durable=False) as tables:
        tables.meta.write(progress=replace(head.progress, position=head.progress.position - 1))
    return erasures
