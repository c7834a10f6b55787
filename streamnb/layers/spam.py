"""The default spam model, with the layers over it: senders' and reporters' records, and tenants' margins."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamnb.document import Document
from streamnb.features.folding import Ints
from streamnb.features.sketch import Hashed, HashedBatch, hash_together
from streamnb.layers import fields, ordering
from streamnb.layers.fields import Fields, fields_of, without
from streamnb.layers.plan import Known, plan
from streamnb.layers.precedents import case_of, group
from streamnb.layers.senders import Senders
from streamnb.layers.stack import Dump, Learned, Stack, Weighed
from streamnb.layers.taught import CORRECTS, LONE, SPAM, Taught, key_of, pack, tally
from streamnb.layers.tenants import NEW, Tenant, Tenants
from streamnb.ledger.entries import AUTOPILOT
from streamnb.ledger.ranks import moderates
from streamnb.ledger.standing import Standing
from streamnb.message import Message
from streamnb.models.base import SPAM_CLASSES
from streamnb.models.pieces import clues_from
from streamnb.models.spam.kernels import IN_FORM
from streamnb.models.spam.margins import Floats
from streamnb.models.spam.model import SpamModel
from streamnb.records import Clue
from streamnb.settings import ModelSettings
from streamnb.storage.ledger import Row

MIN_LABELS = 10
"""The model is ready with this many of each class."""
_KNOWN_HAM = "the same text is labelled ham under another id: check that this is no repost of a good message"

_decode = msgspec.msgpack.Decoder(
    tuple[list[tuple[int, int]], list[tuple[str, Tenant]], fields.Stored]
).decode


class Terms(NamedTuple):
    """The log-odds of spam that each layer gives each of some messages. Their sum is the score."""

    model: Floats
    sender: Floats
    tenant: Floats
    unbacked: Floats
    """Takes back, for all other tenants, what the model learned of a text on the word of one."""


class SpamStack(Stack):
    model: SpamModel

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(SpamModel(settings))
        self._reporters: Counter[int] = Counter()
        self._tenants = Tenants(settings.memory / 4)
        self._fields = Fields()
        self._senders = Senders()

    def weigh(self, messages: Sequence[Message]) -> Weighed:
        batch = hash_together([message.document for message in messages])
        logits, (odds, findings) = np.zeros((len(messages), 2)), self.model.odds(batch)
        quoting = self.model.quoting(batch, odds)
        if self._tenants.known or self._senders.records:
            tenants, senders = [m.tenant for m in messages], [m.document.sender for m in messages]
            odds = np.sum(self._terms(batch, odds, findings, tenants, senders), axis=0)
        logits[:, 1] = odds
        return Weighed(logits, findings.tolist(), batch, quoting)

    def _terms(
        self,
        batch: HashedBatch,
        odds: Floats,
        findings: Ints,
        tenants: Sequence[str | None],
        senders: Sequence[str],
    ) -> Terms:
        terms = Terms(odds, *np.zeros((3, len(odds))))
        for at, record in enumerate(self._senders.evidence(senders, tenants) if any(senders) else ()):
            # A contact form sends everybody's words, so it is not to blame.
            if record > 0 and (
                findings[at] & IN_FORM or (odds[at] <= 0 and self.model.is_form(batch.features_of(at)))
            ):
                continue
            terms.sender[at] = record
        if any(tenants):
            terms.tenant[:] = self._tenants.offsets(batch, tenants)
        for at in self.precedents.resembling(batch.sketches, group("contrary")):
            near = [c for c in self.precedents.near(batch.sketches[at], group("contrary")) if c.flags & SPAM]
            if len(near) == 1 and near[0].flags & LONE and near[0].voice != key_of(tenants[at] or ""):
                terms.unbacked[at] = min(0.0, near[0].odds - odds[at])
        return terms

    def _terms_of(self, x: Hashed, tenant: str | None, sender: str) -> list[float]:
        odds, findings = self.model.odds(batch := HashedBatch.of(x))
        if not self._tenants.known and not (sender and self._senders.records):
            return [odds.item(), 0.0, 0.0, 0.0]
        return [term.item() for term in self._terms(batch, odds, findings, [tenant], [sender])]

    def odds(self, x: Hashed, row: Row) -> float:
        return _side(row) * sum(self._terms_of(x, row.tenant, row.document.sender))

    def clues(self, document: Document, tenant: str | None, label: str) -> list[Clue]:
        clues, x = self.model.clues(document, label), self.model.encode(document)
        if record := self._tenants.known.get(tenant):
            parts = self._tenants.margins.parts(x.features, record.seed)
            for clue, own in zip(clues, clues_from(document, lambda features: parts), strict=False):
                clue.tenant = own.contribution
                clue.contribution += own.contribution
        whole, shared = (self._terms_of(x, name, document.sender) for name in (tenant, None))
        for at, text in (
            (Terms._fields.index("sender"), "labels on this sender's earlier messages"),
            (Terms._fields.index("unbacked"), "only one tenant calls this text spam"),
        ):
            clues.append(Clue(text, "other", whole[at], tenant=whole[at] - shared[at]))
        return clues

    def learn(self, x: Hashed, row: Row, earlier: Sequence[Row], standing: Standing) -> Learned:
        carried, hidden = fields_of(row.document), 0
        if carried and row.source != AUTOPILOT and (row.report or ordering.extends_run(standing, row.label)):
            hidden = self._fields.to_hide(row.label, carried)
        shown = without(x, hidden) if hidden else x
        # For most labels the odds decide nothing, and the model gives them as it learns.
        scored = bool(row.report or self._tenants.known or row.tenant or row.document.sender)
        terms = self._terms_of(shown, row.tenant, row.document.sender) if scored else [0.0] * 4
        known = self._known(x, row, earlier, standing, terms)
        taught, step, tenant_step, remark = msgspec.structs.astuple(plan(row, known))
        odds, taught.hidden = known.odds, hidden
        if taught.weight or step:
            learned = self.model.learn(shown, row.label, taught.weight, step)
            taught.steps, taught.fields = learned.steps, carried & ~hidden
            odds = odds if scored else learned.odds
        if tenant_step:
            commonness = self.model.commonness(x.features)
            taught.own.steps = self._tenants.margins.steps(x.features, commonness, _side(row) * tenant_step)
        if moderates(row):
            young = min(len(standing.windows[name, False]) for name in SPAM_CLASSES) < MIN_LABELS
            taught.cases += (case_of(row, "moderated", CORRECTS * (odds < 0 or young), links=x.links),)
        if (
            row.label == "spam"
            and row.source != AUTOPILOT
            and self.precedents.is_known_ham(x.sketch, row.tenant)
        ):
            remark = "; ".join(filter(None, (remark, _KNOWN_HAM)))
        self._add_above(x, row.label, taught, 1)
        return Learned(taught, odds, remark)

    def _known(
        self, x: Hashed, row: Row, earlier: Sequence[Row], standing: Standing, terms: Sequence[float]
    ) -> Known:
        near, side, (model, _, layer, unbacked) = self.precedents.near, _side(row), terms
        reports = () if row.auto else near(x.sketch, group("reported", row.tenant))
        moderated = near(x.sketch, group("moderated", row.tenant)) if reports else ()
        return Known(
            side * sum(terms),
            side * model,
            side * (layer + unbacked),
            standing,
            earlier,
            reports,
            moderated[0].order if moderated else 0,
            self._reporters,
            self._tenants.known.get(row.tenant, NEW),
            near(x.sketch, group("contrary")) if row.tenant else (),
        )

    def add(self, x: Hashed, label: str, taught: Taught, sign: int) -> None:
        if taught.steps is not None:
            shown = without(x, taught.hidden) if taught.hidden else x
            self.model.add(shown, label, taught.weight, taught.steps, sign)
        self._add_above(x, label, taught, sign)

    def _add_above(self, x: Hashed, label: str, taught: Taught, sign: int) -> None:
        if taught.weight:
            self._fields.add(label, taught.fields, sign)
        if taught.own:
            self._tenants.add(taught.own, x, sign)
        if taught.sender:
            self._senders.add(taught.sender, label, sign)
        for voice, points in taught.credits:
            tally(self._reporters, voice, sign * points)
        for case in taught.cases:
            self.precedents.add(case, x.sketch.tobytes(), sign)

    def dump(self) -> Dump:
        table = self._tenants.margins.table[: None if self._tenants.known else 0]
        people = sorted(self._reporters.items()), sorted(self._tenants.known.items()), self._fields.dump()
        more = np.frombuffer(pack(people), np.uint8), self._senders.dump(), table.view(np.uint8).copy()
        return [*super().dump(), *more]

    def load(self, dump: Dump) -> None:
        super().load(dump)
        people, senders, table = dump[-3:]
        reporters, tenants, shown = _decode(people.data)
        self._reporters, self._fields = Counter(dict(reporters)), Fields(shown)
        self._tenants.known.update(tenants)
        self._senders.load(senders)
        if len(table):
            self._tenants.margins.table = table.view(np.int16)


def _side(row: Row) -> int:
    return 1 if row.label == "spam" else -1
