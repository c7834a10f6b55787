"""The default spam model, with the layers over it: senders' and reporters' records, and tenants' margins."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.data.answers import Clue
from streamnb.data.document import Document
from streamnb.data.message import Message
from streamnb.data.settings import ModelSettings
from streamnb.features.folding import Ints
from streamnb.features.kinds import Features
from streamnb.features.sketch import Hashed, hash_together
from streamnb.layers.coverage import findings_on
from streamnb.layers.hosting import is_hosted
from streamnb.layers.plan import OVERRULED, Known, plan
from streamnb.layers.precedents import case_of, group
from streamnb.layers.stack import Dump, Learned, Stack, Terms, Weighed
from streamnb.layers.taught import BY_PAGE, CORRECTS, MACHINE, Case, Taught, pack, tally
from streamnb.layers.tenants import NEW, Tenant, Tenants
from streamnb.ledger.entries import AUTOPILOT, REVIEWER
from streamnb.ledger.ranks import moderates, names_of
from streamnb.ledger.standing import Standing
from streamnb.models.pieces import clues_from
from streamnb.models.spam.spam_kernels import IN_FORM
from streamnb.models.spam.spam_model import Odds, SpamModel
from streamnb.storage.ledger_rows import Row
from streamnb.text.senders import account_of, is_vouched_for, key_of, origin_of

MIN_LABELS = 10
"""The model is ready with this many of each class."""
_KNOWN_HAM = "the same text is labelled ham under another id: check that this is no repost of a good message"

_decode = msgspec.msgpack.Decoder(
    tuple[list[tuple[int, int]], list[tuple[str, Tenant]], dict[str, int]]
).decode


class SpamStack(Stack):
    model: SpamModel

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(SpamModel(settings))
        self._points: Counter[int] = Counter()
        self._tenants = Tenants(settings.memory / 4)

    def learns_from(self, reporter: str) -> bool:
        return self._points[key_of(reporter)] > OVERRULED

    def weigh(self, messages: Sequence[Message]) -> Weighed:
        batch = hash_together(documents := [message.document for message in messages])
        logits, odds = np.zeros((len(messages), 2)), self.model.odds(batch.features, batch.bounds)
        terms = self._terms(
            batch.features, batch.bounds, odds, documents, [message.tenant for message in messages]
        )
        logits[:, 1] = sum(terms)
        quoting, blame = self.model.quoting(batch, odds), self._blame(documents, odds, terms)
        findings = odds.findings.tolist()
        for at in np.flatnonzero(logits[:, 1] > 0).tolist():
            findings[at] += findings_on(documents[at], self._points) if documents[at].headers else 0
        return Weighed(logits, findings, batch, quoting, blame, terms)

    def _blame(self, documents: Sequence[Document], odds: Odds, terms: Terms) -> dict[int, float]:
        """What each sender's spam labels add: by its record, and by having taught the model its name."""
        if not (bad := np.flatnonzero(terms.sender > 0).tolist()):
            return {}
        nameless = self.model.score([msgspec.structs.replace(documents[at], sender="") for at in bad])
        by_name = (odds.total[bad] - nameless[:, 1]).clip(0)
        return dict(zip(bad, (terms.sender[bad] + by_name).tolist(), strict=True))

    def _terms(
        self,
        features: Features,
        bounds: Ints,
        odds: Odds,
        documents: Sequence[Document],
        tenants: Sequence[str | None],
    ) -> Terms:
        terms = Terms(odds.firm, odds.tentative, *np.zeros((2, len(documents))))
        for at, document in enumerate(documents if self.senders.records else ()):
            record = self._record(document, tenants[at])
            # A contact form sends everybody's words, so it is not to blame.
            if record and not (record > 0 and self._is_form(features[bounds[at] : bounds[at + 1]], odds, at)):
                terms.sender[at] = record
        if self._tenants.known and any(tenants):
            terms.tenant[:] = self._tenants.offsets(features, bounds, tenants)
        return terms

    def _record(self, document: Document, tenant: str | None) -> float:
        """The log-odds that the labels on its sender's other messages add."""
        origin = document.sender and is_vouched_for(document) and origin_of(document)
        return self.senders.evidence(origin, tenant) if origin else 0.0

    def _is_form(self, features: Features, odds: Odds, at: int) -> bool:
        """The findings have `IN_FORM` only if the message reads as spam, so any other is checked here."""
        in_form = bool(odds.findings[at] & IN_FORM)
        return in_form or (odds.firm[at] <= 0 and self.model.is_form(features))

    def _terms_of(self, x: Hashed, document: Document, tenant: str | None) -> list[float]:
        odds = self.model.odds(x.features, bounds := x.bounds())
        return [term.item() for term in self._terms(x.features, bounds, odds, [document], [tenant])]

    def odds(self, x: Hashed, row: Row) -> float:
        return _side(row) * sum(self._terms_of(x, row.document, row.tenant))

    def clues(self, document: Document, tenant: str | None, label: str) -> list[Clue]:
        clues, x = self.model.clues(document, label), self.model.encode(document)
        if record := self._tenants.known.get(tenant):
            parts = self._tenants.margins.parts(x.features, record.seed)
            for clue, own in zip(clues, clues_from(document, lambda features: parts), strict=False):
                clue.tenant = own.contribution
                clue.contribution += own.contribution
        (_, tentative, sender, _), shared = (self._terms_of(x, document, name) for name in (tenant, None))
        return [
            *clues,
            Clue("users' reports", "other", tentative),
            Clue("labels on this sender's earlier messages", "other", sender, tenant=sender - shared[2]),
        ]

    def warning(self, row: Row) -> str | None:
        blamed = row.label == "spam" and row.source != AUTOPILOT
        return _KNOWN_HAM if blamed and self.precedents.is_known_ham(row.sketch, row.tenant) else None

    def learn(self, x: Hashed, row: Row, earlier: Sequence[Row], standing: Standing) -> Learned:
        # For most labels the odds decide nothing, and the model gives them as it learns.
        weighed = row.report or row.tenant or (row.auto and row.source != AUTOPILOT)
        scored = bool(weighed or self.model.has_tentative or self._record(row.document, None))
        known = self._known(x, row, earlier, standing, scored)
        taught, step, tenant_step, kind, remark = msgspec.structs.astuple(plan(row, known))
        odds, decides = known.odds, moderates(row)
        believed = bool(
            decides or row.source == REVIEWER or taught.weight or taught.own or kind == "reported"
        )
        flags = BY_PAGE * bool((decides or kind) and is_hosted(x, self.model))
        if taught.weight:
            learned = self.model.learn(x, row.label, taught.weight, step, taught.tentative)
            taught.steps, odds = learned.steps or None, odds if scored else learned.odds
            taught.weight *= bool(learned.steps)
        if tenant_step:
            commonness = self.model.commonness(x.features)
            taught.own.steps = self._tenants.margins.steps(x.features, commonness, _side(row) * tenant_step)
        if kind:
            taught.cases = (case_of(row, kind, flags, x),)
        if decides:
            fewest = min(len(standing.windows["ham", "labels"]), len(standing.windows["spam", "labels"]))
            missed = odds < 0 or fewest < MIN_LABELS
            taught.cases += (case_of(row, "moderated", flags + CORRECTS * missed, x),)
        if row.source == REVIEWER:
            taught.cases += (case_of(row, "moderated", MACHINE),)
        self._add_above(x, row.label, taught, 1)
        return Learned(taught, odds, remark, believed)

    def _known(self, x: Hashed, row: Row, earlier: Sequence[Row], standing: Standing, scored: bool) -> Known:
        side, near = _side(row), self.precedents.near
        terms = self._terms_of(x, row.document, row.tenant) if scored else [0.0] * 4
        cases: list[Case] = []
        if row.report and row.label == "spam" and not moderates(row):
            cases = near(x.sketch, group("reported", row.tenant)) + near(
                x.sketch, group("doubted", row.tenant)
            )
        elif row.tenant:
            cases = near(x.sketch, group("contrary"))
        accounts = map(account_of, names_of(row.source)) if row.regular else ()
        return Known(
            side * sum(terms),
            side * terms[0],
            side * terms[-1],
            self.model.sure if scored else 0.0,
            standing.given() if row.tenant else 0,
            earlier,
            self._points,
            row.regular and not any(self.senders.labels(account, row.tenant)[0] for account in accounts),
            self._tenants.known.get(row.tenant, NEW),
            cases,
        )

    def add(self, x: Hashed, label: str, taught: Taught, sign: int) -> None:
        if taught.steps is not None:
            self.model.add(x, label, taught.weight, taught.steps, sign, taught.tentative)
        self._add_above(x, label, taught, sign)

    def _add_above(self, x: Hashed, label: str, taught: Taught, sign: int) -> None:
        if taught.own:
            self._tenants.add(taught.own, x, sign)
        if taught.sender:
            self.senders.add(taught.sender, label, sign)
        self.ignored[label] += sign * taught.ignored
        for key, points in taught.credits:
            tally(self._points, key, sign * points)
        for case in taught.cases:
            self.precedents.add(case, x.sketch, sign)

    def dump(self) -> Dump:
        table = self._tenants.margins.table[: None if self._tenants.known else 0]
        people = sorted(self._points.items()), sorted(self._tenants.known.items()), self.ignored
        more = np.frombuffer(pack(people), np.uint8), self.senders.dump(), table.view(np.uint8)
        return [*super().dump(), self.model.dump_tentative(), *more]

    def load(self, dump: Dump) -> None:
        super().load(dump)
        tentative, people, senders, table = dump[2:]
        self.model.load_tentative(tentative)
        points, tenants, self.ignored = _decode(people.data)
        self._points = Counter(dict(points))
        self._tenants.known.update(tenants)
        self.senders.load(senders)
        if len(table):
            self._tenants.margins.table = table.view(np.int16)


def _side(row: Row) -> int:
    return 1 if row.label == "spam" else -1
