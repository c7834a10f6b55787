"""The counters that commit along with the ledger's rows."""

import msgspec

from streamnb.ledger.entries import AUTOPILOT, Origin


class Progress(msgspec.Struct):
    position: int = 0
    """How many entries have changed the ledger: the `model` of verdicts and receipts."""
    labels: dict[str, int] = {}
    weights: dict[str, int] = {}
    own: dict[str, int] = {}
    """How many of the `labels` are the autopilot's."""
    expired: int = 0
    origins: dict[str, int] = {}
    """The last applied offset of each stream."""

    def copy(self) -> "Progress":
        counters = {name: dict(getattr(self, name)) for name in ("labels", "weights", "own", "origins")}
        return msgspec.structs.replace(self, **counters)

    def count(self, label: str, weight: int, source: str, sign: int) -> None:
        self.labels[label] = self.labels.get(label, 0) + sign
        self.weights[label] = self.weights.get(label, 0) + sign * weight
        if not self.labels[label]:
            del self.labels[label], self.weights[label]
        if source == AUTOPILOT:
            self.own[label] = self.own.get(label, 0) + sign

    def has_passed(self, origin: Origin | None) -> bool:
        return origin is not None and origin.offset <= self.origins.get(origin.stream, -1)

    def advance(self, origin: Origin | None) -> bool:
        """Note that an entry is being applied. False if it has been already."""
        if self.has_passed(origin):
            return False
        if origin is not None:
            self.origins[origin.stream] = origin.offset
        return True
