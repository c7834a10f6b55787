"""A layer for each tenant over the shared model, and the say that each tenant has in that model.

A layer has two parts. A margin learns what the shared score leaves wrong for the tenant. Examples, which
are sketches of its labels, keep near-copies of what it has decided on its side, wherever the shared model
goes later.
"""

from collections.abc import Sequence
from itertools import chain, repeat
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from streamnb.features.sketch import SKETCH_BYTES, Hashed, HashedBatch, as_sketches, best_likeness
from streamnb.layers import claims
from streamnb.layers.claims import Claims, is_needed
from streamnb.layers.taught import Own, Said, key_of
from streamnb.models.spam.kernels import CONFIRMS, CONTRADICTS
from streamnb.models.spam.margins import Floats, Margins, nearest
from streamnb.models.spam.model import Nudge, SpamModel
from streamnb.storage.ledger import Row

MARGIN = 3.0
"""A label moves its tenant's margin if the tenant's score gave its class lower log-odds than this."""
TARGET = 6.0
"""Where that step takes them if the shared model does not learn the label, so that the margin is alone."""
BESIDE = 0.5
"""If the shared model learns it too, the margin goes this share of the way to MARGIN."""
MAX_STEP = 7.0
"""A label may be a slip, so it moves the margin no further. Its example still decides its near-copies."""
LONE_TARGET = 0.0
"""For one unproven reporter's word, which must not get a text rejected for the whole tenant."""
MAX_EXAMPLES = 128
"""Of each class for a tenant: each is compared with every message of that tenant."""
SAME, NEAR, FAR = 0.8, 0.5, 0.2
"""Likenesses: a label this like an example adds none; one decides from NEAR on, and fades out to FAR."""
PULL_HAM, PULL_SPAM = 2.5, 5.0
"""The log-odds to which an example takes its near-copies: enough to accept them, or to reject them."""

CONTRARY = -1.0
"""A label with shared odds under this goes against the shared model."""
SURE = -7.0
"""Under this, the shared model learns it only once a second tenant says the same."""
HABIT = 1.0
"""A tenant whose layer already adds this much to a contrary label's odds is showing its taste."""
FREE_SAY, SAY_PER_LABEL = 20, 0.25
"""What a tenant may spend on the shared model: this much, and this for each label that others have given."""
AGREES = 2.0
"""Over these shared odds a label agrees with the shared model, and hardly moves it."""
AGREEING_COST, DOUBTFUL_COST, CONTRARY_COST = 1, 4, 10
DISTRUST = -10
"""A tenant whose credit has sunk to this is heard only where it agrees or is backed."""
FEWEST_OTHERS = 20
"""With fewer labels from others, there is no shared model to protect."""
_HEARD = Nudge(flags=CONFIRMS | CONTRADICTS)
_NOTED = _HEARD._replace(most=0.0)
"""Tells the shared model only that a tenant disagrees. It takes that for noise, and steps with care."""


class Tenant(msgspec.Struct, array_like=True, gc=False):
    seed: int
    labels: int = 0
    spent: int = 0
    credit: int = 0
    """Labels that the shared model heard, less contrary ones that no other tenant backed."""
    ham: bytes = b""
    spam: bytes = b""
    """The examples of each class, end to end and sorted."""


Stored = tuple[claims.Stored, list[tuple[str, Tenant]]]
Heard = Literal["shared", "alone", "lone"]
"""By the shared model too; by the tenant's layer alone; or as one unproven reporter's word."""
_NEW = Tenant(0)
_seed_of, _examples_of = attrgetter("seed"), attrgetter("ham", "spam")


class Say(NamedTuple):
    """How the shared model is to learn a tenant's label: the arguments of `SpamModel.learn`."""

    weight: int
    nudge: Nudge | None
    own: Own
    remark: str | None = None


class Tenants:
    def __init__(self, mebibytes: float) -> None:
        self.margins = Margins(mebibytes)
        self.known: dict[str, Tenant] = {}
        self.claims = Claims()

    def adjust(self, shared: Floats, batch: HashedBatch, names: Sequence[str | None]) -> Floats:
        """Each tenant's score. One that has no label gets exactly the shared one."""
        tenants = list(map(self.known.get, names, repeat(_NEW)))  # type: ignore[arg-type]
        scores = shared + self.margins.offsets(batch, np.fromiter(map(_seed_of, tenants), np.int64))
        examples = list(chain.from_iterable(map(_examples_of, tenants)))
        counts = np.fromiter(map(len, examples), np.int64).reshape(-1, 2) // SKETCH_BYTES
        ham, spam = nearest(batch.sketches, as_sketches(b"".join(examples)), counts).T
        side = np.sign(spam - ham)
        strength = ((np.maximum(ham, spam) - FAR) / (NEAR - FAR)).clip(0, 1)
        pull = np.maximum(np.where(side > 0, PULL_SPAM, PULL_HAM) - side * scores, 0)
        adjusted: Floats = scores + side * strength * pull
        return adjusted

    def say(self, row: Row, tenant: str, weight: int, shared: float, own: float, labels: int) -> Say:
        """`shared` and `own` are the odds of the row's class without and with the tenant's layer.

        Contrary labels teach a model most, and are also how tenants differ. So the shared model hears one if
        another tenant backs it, or if it is news: a first word on that text, from a tenant that otherwise
        agrees. Then the text itself is still not rejected for others.
        """
        record = self.known.get(tenant, _NEW)
        others = labels - record.labels
        if others < FEWEST_OTHERS:
            return Say(weight, None, Own(tenant, credit=1))
        voice, near = key_of(tenant), self.claims.near(row.sketch)
        if shared > AGREES or (shared >= CONTRARY and record.credit > DISTRUST):
            settled = tuple(claim.key for claim in near if claim.lone and claim.voice != voice)
            heard, credit, said = True, 1, Said(settled=settled) if settled else None
        else:
            near = [claim for claim in near if claim.label == row.label]
            backing = tuple(claim.key for claim in near if claim.voice != voice)
            news = not near and record.credit > 0 and shared > SURE and own - shared < HABIT
            heard, credit = news or bool(backing), 1 if backing else -(record.credit > 2 * DISTRUST)
            said = Said(voice * is_needed(voice, near), settled=backing)
        cost = AGREEING_COST if shared > AGREES else DOUBTFUL_COST if shared >= CONTRARY else CONTRARY_COST
        left = FREE_SAY + SAY_PER_LABEL * others - record.spent
        if not heard or cost > left:
            noted = record.credit > DISTRUST and left >= DOUBTFUL_COST
            alone = Own(tenant, DOUBTFUL_COST * noted, min(credit, 0), said=said)
            return Say(0, _NOTED if noted else None, alone, "only its tenant learned it")
        if said and credit < 0:
            said.lone = row.label == "spam"
        return Say(1, _HEARD, Own(tenant, cost, credit, said=said))

    def step(self, own: Own, row: Row, x: Hashed, model: SpamModel, odds: float, how: Heard) -> None:
        """Fill in what the label teaches its tenant. `odds` are the tenant's, before anything learned it."""
        if odds < MARGIN:
            change = {"shared": BESIDE * (MARGIN - odds), "alone": TARGET - odds, "lone": LONE_TARGET - odds}
            side = 1 if row.label == "spam" else -1
            own.steps = self.margins.steps(
                x.features, model.commonness(x.features), side * min(change[how], MAX_STEP)
            )
        examples = getattr(self.known.get(own.tenant, _NEW), row.label)
        if how != "lone" and len(examples) < MAX_EXAMPLES * SKETCH_BYTES:
            own.example = best_likeness(row.sketch, examples) < SAME

    def add(self, own: Own, x: Hashed, label: str, sign: int) -> None:
        record = self.known.get(own.tenant) or self.known.setdefault(own.tenant, Tenant(key_of(own.tenant)))
        record.labels += sign
        record.spent += sign * own.cost
        record.credit += sign * own.credit
        sketch = x.sketch.tobytes()
        if own.example:
            setattr(record, label, _edited(getattr(record, label), sketch, sign))
        if own.steps:
            self.margins.add(x.features, record.seed, own.steps, sign)
        if own.said:
            self.claims.add(own.said, label, sketch, sign)
        if not record.labels:
            del self.known[own.tenant]

    def dump(self) -> Stored:
        return self.claims.dump(), sorted(self.known.items())

    def load(self, stored: Stored) -> None:
        self.claims.load(stored[0])
        self.known = dict(stored[1])


def _edited(examples: bytes, sketch: bytes, sign: int) -> bytes:
    sketches = [examples[at : at + SKETCH_BYTES] for at in range(0, len(examples), SKETCH_BYTES)]
    (sketches.append if sign > 0 else sketches.remove)(sketch)
    return b"".join(sorted(sketches))
