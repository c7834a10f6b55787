"""What the models with any number of classes share."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from streamnb.errors import InputError
from streamnb.models.interface import Logits

MAX_CLASSES = 1000
UNKNOWN_CLASS_ODDS = -20.0
"""The log-odds of a class that has no label yet: very unlikely, but finite."""


def require_room_for(label: str, classes: Collection[Hashable]) -> None:
    if label not in classes and len(classes) >= MAX_CLASSES:
        raise InputError(f"the label {label[:40]!r} would pass the limit of {MAX_CLASSES:,} classes")


def log_odds(logits: Logits, classes: Sequence[str], label: str) -> float:
    """The log-odds of one class against all others. An only class has even odds."""
    if label not in classes:
        return UNKNOWN_CLASS_ODDS
    index = classes.index(label)
    if len(logits) <= 2:  # the common case, and many times quicker; with one class this gives 0
        return logits.item(index) - logits.item(index - 1)
    return float(logits[index] - np.logaddexp.reduce(np.delete(logits, index)))


def against_rest(logits: Logits, index: int) -> Logits:
    """Weights that turn what a clue adds to each class into what it adds to the log-odds of one.

    That class weighs 1, and the others share -1 by how likely they are. There must be another.
    """
    rivals = logits.copy()
    rivals[index] = -np.inf
    weights: Logits = np.exp(rivals - rivals.max())
    weights /= -weights.sum()
    weights[index] = 1
    return weights
