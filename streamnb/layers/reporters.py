"""Weigh end users' reports, by how many say the same and by each reporter's record.

Amounts are log-odds. Only + - * / are used, so replicas agree to the bit.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from streamnb.layers import claims
from streamnb.layers.claims import Claim, Claims, is_needed, tally
from streamnb.layers.taught import Heard, Said, key_of
from streamnb.storage.ledger import Row

VOICE, PER_POINT = 3.0, 2.0
"""What an unknown reporter is worth, and what each point of a record adds."""
BEST_RECORD, WORST_RECORD = 2, -10
"""Trust that was earned is spent quickly, and a troll needs long to earn it back."""
OVERRULED = -3
"""The points for a report that a moderator contradicts. One that anybody confirms gets 1."""
BELIEVED = -0.5
"""A report teaches once the model's odds and the reporters' voices add up to this."""
SUREST = 9.0
"""The model's doubt counts up to this, so three unknown reporters are always believed."""
PLAUSIBLE, IMPLAUSIBLE = 1.0, -1.0
"""The first report of a text earns a point if its odds are over the one, and costs one under the other."""
YOUTH = 20.0
"""Divided by the labels of the reported class: how much a model that has seen few underrates the next."""
HAM_BENEFIT = 4.0
"""Lost ham costs more than delivered spam, so a report of it is believed sooner."""
MAX_WEIGHT = 3

Stored = tuple[claims.Stored, list[tuple[int, int]]]


class Weighed(NamedTuple):
    weight: int
    """0 if the report is kept and teaches nothing."""
    lone: bool
    """Whether it calls a text spam against the model, on one unproven reporter's word."""
    heard: Heard
    remark: str


class Reporters:
    def __init__(self) -> None:
        self.claims = Claims()
        self._records: Counter[int] = Counter()

    def weigh(self, report: Row, odds: float, labels: int) -> Weighed:
        """`odds` are those that the filter gives the report's class, and `labels` counts that class."""
        voice, scope = key_of(report.source), _scope(report)
        near = [c for c in self.claims.near(report.sketch) if (c.label, c.scope) == (report.label, scope)]
        others = sorted({c.voice for c in near if c.voice != voice and self._worth(c.voice) > 0})
        belief = max(odds, -SUREST) + YOUTH / (1 + labels) + HAM_BENEFIT * (report.label == "ham")
        believed = belief + self._worth(voice) + sum(map(self._worth, others)) > BELIEVED
        proven = self._records[voice] >= BEST_RECORD
        lone = believed and report.label == "spam" and odds < 0 and not others and not proven
        confirmed = self._open([c for c in near if c.voice != voice]) if self._worth(voice) > 0 else []
        points = [(claim.voice, 1) for claim in confirmed]
        if not near:
            points.append((voice, 1 if odds > PLAUSIBLE else -1 if belief < IMPLAUSIBLE else 0))
        # A lone report always leaves a claim, since that is what holds its near-copies back.
        speaker = voice if lone or is_needed(voice, near) else 0
        said = Said(speaker, scope, lone and not scope, tuple(claim.key for claim in confirmed))
        weight = min(1 + len(others), MAX_WEIGHT) * believed
        return Weighed(weight, lone, Heard(said, self._credits(points)), _remark(weight, lone, len(others)))

    def moderated(self, label: Row, earlier: Sequence[Row]) -> Heard | None:
        """A moderator's label settles the reports of its own message, and those of near-copies."""
        near = self.claims.near(label.sketch)
        if not near and not earlier:
            return None
        near = self._open([c for c in near if not label.tenant or c.scope == _scope(label)])
        judged = {key_of(row.source): row.label for row in earlier if row.report}
        if not near and not judged:
            return None
        judged = {claim.voice: claim.label for claim in near} | judged
        points = [(voice, 1 if said == label.label else OVERRULED) for voice, said in sorted(judged.items())]
        return Heard(Said(settled=tuple(claim.key for claim in near)), self._credits(points))

    def _open(self, near: Sequence[Claim]) -> list[Claim]:
        return [claim for claim in near if claim.key not in self.claims.settled]

    def _worth(self, voice: int) -> float:
        return VOICE + PER_POINT * _bounded(self._records[voice])

    def _credits(self, points: Sequence[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
        """As much of the points as keeps each record within its bounds."""
        records: dict[int, int] = {}
        for voice, gained in points:
            records[voice] = _bounded(records.get(voice, self._records[voice]) + gained)
        return tuple(
            (voice, new - self._records[voice])
            for voice, new in records.items()
            if new != self._records[voice]
        )

    def add(self, heard: Heard, label: str, sketch: bytes, sign: int) -> None:
        self.claims.add(heard.said, label, sketch, sign)
        for voice, points in heard.credits:
            tally(self._records, voice, sign * points)

    def dump(self) -> Stored:
        return self.claims.dump(), sorted(self._records.items())

    def load(self, stored: Stored) -> None:
        self.claims.load(stored[0])
        self._records.update(dict(stored[1]))


def _scope(row: Row) -> int:
    """Reporters back each other up within one tenant."""
    return key_of(row.tenant) if row.tenant else 0


def _bounded(record: int) -> int:
    return max(WORST_RECORD, min(record, BEST_RECORD))


def _remark(weight: int, lone: bool, others: int) -> str:
    reporters = f"{1 + others} reporters" if others else "one reporter"
    if not weight:
        return f"the report is kept but teaches nothing: the word of {reporters} is too little for this text"
    if lone:
        return "the report was learned, but this text is not rejected until somebody else agrees"
    return f"the report was learned, on the word of {reporters}"
