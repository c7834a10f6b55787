"""A layer for each tenant: a margin that learns what the shared score leaves wrong for it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.features.folding import Ints
from streamnb.features.kinds import Features
from streamnb.features.sketch import Hashed
from streamnb.layers.taught import Own
from streamnb.models.spam.margins import Floats, Margins
from streamnb.text.senders import key_of


class Tenant(msgspec.Struct, array_like=True, gc=False):
    seed: int
    labels: int = 0
    corrections: int = 0


NEW = Tenant(0)


class Tenants:
    def __init__(self, mebibytes: float) -> None:
        self.margins = Margins(mebibytes)
        self.known: dict[str | None, Tenant] = {}

    def offsets(self, features: Features, bounds: Ints, names: Sequence[str | None]) -> Floats:
        """The log-odds that each message's tenant adds. One that has no label adds exactly nothing."""
        return self.margins.offsets(
            features, bounds, np.array([self.known.get(name, NEW).seed for name in names])
        )

    def add(self, own: Own, x: Hashed, sign: int) -> None:
        record = self.known.get(own.tenant) or self.known.setdefault(own.tenant, Tenant(key_of(own.tenant)))
        record.labels += sign
        record.corrections += sign * own.corrections
        if own.steps:
            self.margins.add(x.features, record.seed, own.steps, sign)
        if not record.labels:
            del self.known[own.tenant]
