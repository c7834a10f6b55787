"""The default spam model, with the layers that decide how much of a label it hears and who gets the rest."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.document import Document
from streamnb.features.sketch import Hashed, HashedBatch, hash_together
from streamnb.layers import fields, ordering, reporters, tenants
from streamnb.layers.fields import Fields, fields_of, without
from streamnb.layers.reporters import Reporters
from streamnb.layers.senders import Senders, points_for
from streamnb.layers.stack import Dump, Judged, Learned, Stack
from streamnb.layers.taught import Taught, pack
from streamnb.layers.tenants import Tenants
from streamnb.ledger.entries import AUTOPILOT, DEFAULT_SOURCE
from streamnb.ledger.standing import Standing
from streamnb.message import Message
from streamnb.models.base import SPAM_CLASSES, Logits
from streamnb.models.pieces import clues_from
from streamnb.models.spam.guards import REVIEW_CEILING, REVIEW_FLOOR
from streamnb.models.spam.margins import Floats
from streamnb.models.spam.model import Nudge, SpamModel
from streamnb.models.spam.reports import Reports
from streamnb.records import Clue
from streamnb.settings import ModelSettings
from streamnb.storage.ledger import Row

MIN_LABELS = 10
"""The model is ready with this many of each class."""
AUTO = Nudge(0.1)
"""The step of a label that the filter gives itself: small, so that the right ones outvote the wrong."""
RUN, RUN_PER_HAM = 5, 0.1
"""Feedback is one-sided after this many spam labels in a row, and this many more for each ham label."""
ACCEPTED = -1.6
"""A text that one tenant alone calls spam is held here for the others, just under the review band."""
_MAX_EARLY = 1000
_HELD = 0.15
"""How far from REVIEW_FLOOR a score lies that a guard holds there."""

_decode = msgspec.msgpack.Decoder(tuple[reporters.Stored, tenants.Stored, fields.Stored]).decode


class SpamStack(Stack):
    model: SpamModel

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(SpamModel(settings))
        self._reporters = Reporters()
        self._tenants = Tenants(settings.memory / 4)
        self._fields = Fields()
        self._early = Reports()
        self._senders = Senders()

    def judge(self, messages: Sequence[Message]) -> Judged:
        batch = hash_together([message.document for message in messages])
        personal = messages if self._tenants.known or self._senders.records else ()
        logits = self._logits(batch, [m.tenant for m in personal], [m.document.sender for m in personal])
        return Judged(logits, batch.sketches, self._early.on(batch.sketches) > 0 if self._early else None)

    def _logits(self, batch: HashedBatch, names: Sequence[str | None], senders: Sequence[str]) -> Logits:
        logits = self.model.score_hashed(batch)
        scores = logits[:, 1]
        if self._senders.records and any(senders):
            scores += self._records(batch, scores, senders, names)
        _hold(scores, batch, self._reporters.claims.disputed, REVIEW_FLOOR)
        _hold(scores, batch, self._tenants.claims.disputed, ACCEPTED)
        if any(names):
            scores[:] = self._tenants.adjust(scores, batch, names)
        return logits

    def odds(self, x: Hashed, row: Row) -> float:
        sender = row.document.sender
        if (
            row.tenant in self._tenants.known
            or self._reporters.claims.disputed
            or self._tenants.claims.disputed
        ):
            return _side(row) * self._logits(HashedBatch.of(x), [row.tenant], [sender]).item(1)
        return _side(row) * (self.model.logits(x).item(1) + self._record(x, row.tenant))

    def _records(
        self, batch: HashedBatch, scores: Floats, senders: Sequence[str], names: Sequence[str | None]
    ) -> list[float]:
        """What each sender's record adds. A contact form sends everybody's words, so it is not to blame."""
        added = self._senders.evidence(senders, names)
        for i, record in enumerate(added):
            doubted = record > 0 and scores[i] <= REVIEW_CEILING + _HELD
            if doubted and self.model.is_form(batch.features[batch.bounds[i] : batch.bounds[i + 1]]):
                added[i] = 0.0
        return added

    def _record(self, x: Hashed, tenant: str | None) -> float:
        sender = x.document.sender
        record = self._senders.evidence([sender], [tenant])[0] if sender else 0.0
        if record <= 0:
            return record
        return self._records(HashedBatch.of(x), self.model.logits(x)[1:], [sender], [tenant])[0]

    def clues(self, document: Document, tenant: str | None, label: str) -> list[Clue]:
        clues, x = self.model.clues(document, label), self.model.encode(document)
        batch, sender = HashedBatch.of(x), document.sender
        shared, evidence = self._logits(batch, [None], [sender]).item(1), self._record(x, None)
        if abs(held := shared - evidence - self.model.score_hashed(batch).item(1)) > 1e-9:
            clues.append(Clue("only one reporter or tenant calls this text spam", "other", held))
        if whole := self._record(x, tenant):
            clues.append(
                Clue("labels on this sender's earlier messages", "other", whole, tenant=whole - evidence)
            )
            shared += whole - evidence
        if record := self._tenants.known.get(tenant or ""):
            parts = self._tenants.margins.parts(batch.features, record.seed)
            for clue, own in zip(clues, clues_from(document, lambda features: parts), strict=False):
                clue.tenant = own.contribution
                clue.contribution += own.contribution
            pull = self._logits(batch, [tenant], [sender]).item(1) - shared - parts.sum().item()
            if abs(pull) > 1e-9:
                like = f"a near-copy of what this tenant labelled {SPAM_CLASSES[pull > 0]}"
                clues.append(Clue(like, "other", pull, tenant=pull))
        return clues

    def learn(self, x: Hashed, row: Row, earlier: Sequence[Row], standing: Standing) -> Learned:
        if row.source == AUTOPILOT:
            return self._learn_own(x, row)
        taught, remark, nudge, lone = Taught(row.weight), None, None, False
        if (carried := fields_of(row.document)) and (row.report or ordering.extends_run(standing, row.label)):
            taught.hidden = self._fields.to_hide(row.label, carried)
        shown = without(x, taught.hidden) if taught.hidden else x
        # For most labels the shared model gives its odds as it learns, which saves scoring them twice.
        personal = row.report or row.tenant
        before = self.odds(shown, row) if personal else _side(row) * self._record(x, None)
        if row.report and not _owns_its_tenant(row):
            counted = len(standing.classes[row.label])
            taught.weight, lone, taught.heard, remark = self._reporters.weigh(row, before, counted)
        elif not row.auto and not row.report:
            taught.heard = self._reporters.moderated(row, earlier)
            taught.early = not row.tenant and _is_young(standing) and len(self._early) < _MAX_EARLY
        taught.sender = points_for(row) if taught.weight and not lone else None
        backed = taught.weight >= reporters.MAX_WEIGHT
        if row.tenant and taught.weight:
            given = sum(len(standing.windows[name, False]) for name in SPAM_CLASSES)
            shared = _side(row) * self.model.logits(shown).item(1)
            taught.weight, nudge, taught.own, held = self._tenants.say(
                row, row.tenant, taught.weight, shared, before, given
            )
            remark = "; ".join(filter(None, (remark, held))) or None
        if row.report and row.label == "spam" and taught.weight and not backed and _is_one_sided(standing):
            nudge = Nudge(0.0)  # with no ham to push back, steps would only drag every score one way
        odds = 0.0
        if taught.weight or nudge:
            learned = self.model.learn(shown, row.label, taught.weight, nudge)
            taught.steps, taught.fields, odds = learned.steps, carried & ~taught.hidden, learned.odds
        if taught.own:
            how: tenants.Heard = "lone" if lone else "shared" if taught.weight else "alone"
            self._tenants.step(taught.own, row, x, self.model, before, how)
        self._add_above(x, row.label, taught, 1)
        return Learned(taught, before if personal else before + odds, remark)

    def _learn_own(self, x: Hashed, row: Row) -> Learned:
        """The guess was made from a verdict. It teaches nothing if a guard or a tenant's layer made that."""
        odds, shared = self.odds(x, row), self.model.logits(x).item(1)
        if (
            abs(_side(row) * odds - self._record(x, None) - shared) > 1
            or REVIEW_FLOOR - _HELD <= shared <= REVIEW_FLOOR
        ):
            return Learned(Taught(), odds)
        taught = Taught(1, self.model.learn(x, row.label, 1, AUTO).steps, fields_of(row.document))
        self._add_above(x, row.label, taught, 1)
        return Learned(taught, odds)

    def add(self, x: Hashed, label: str, taught: Taught, sign: int) -> None:
        super().add(without(x, taught.hidden) if taught.hidden else x, label, taught, sign)
        self._add_above(x, label, taught, sign)

    def _add_above(self, x: Hashed, label: str, taught: Taught, sign: int) -> None:
        if taught.weight:
            self._fields.add(label, taught.fields, sign)
        if taught.own:
            self._tenants.add(taught.own, x, label, sign)
        if taught.heard:
            self._reporters.add(taught.heard, label, x.sketch.tobytes(), sign)
        if taught.sender:
            self._senders.add(taught.sender, label, sign)
        if taught.early:
            self._early.add(x.sketch.tobytes(), sign if label == "spam" else -sign)

    def dump(self) -> Dump:
        table = self._tenants.margins.table[: None if self._tenants.known else 0]
        people = np.frombuffer(
            pack((self._reporters.dump(), self._tenants.dump(), self._fields.dump())), np.uint8
        )
        return [
            *super().dump(),
            people,
            self._early.dump(),
            self._senders.dump(),
            table.view(np.uint8).copy(),
        ]

    def load(self, dump: Dump) -> None:
        super().load(dump)
        _, people, early, senders, table = dump
        self._senders.load(senders)
        reported, known, shown = _decode(people.data)
        self._fields = Fields(shown)
        self._reporters.load(reported)
        self._tenants.load(known)
        self._early = Reports.load(early)
        if len(table):
            self._tenants.margins.table = table.view(np.int16)


def _hold(scores: Floats, batch: HashedBatch, disputed: Reports, at: float) -> None:
    """Bring near-copies of disputed texts down to a score, and just enough over it that they still rank."""
    if disputed and len(high := np.flatnonzero(scores > at)):
        held = high[disputed.on(batch.sketches[high]) > 0]
        scores[held] = at + ((scores[held] - at) / 100).clip(max=_HELD)


def _side(row: Row) -> int:
    return 1 if row.label == "spam" else -1


def _is_young(standing: Standing) -> bool:
    windows = standing.windows
    return len(windows["ham", False]) < MIN_LABELS or len(windows["spam", False]) < MIN_LABELS


def _is_one_sided(standing: Standing) -> bool:
    ham, spam = standing.classes["ham"], standing.classes["spam"]
    run = int(RUN + RUN_PER_HAM * len(ham)) + 1
    return len(spam) >= run and (not ham or spam[-run] > ham[-1])


def _owns_its_tenant(report: Row) -> bool:
    """A mailbox's owner needs no backing there. The source is then the tenant's name, or is left out."""
    named = (report.source, report.source.partition(":")[2])
    return report.tenant is not None and (report.tenant in named or report.source == DEFAULT_SOURCE)
