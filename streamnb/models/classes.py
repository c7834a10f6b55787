"""What the models with any number of classes share."""

from collections.abc import Collection, Hashable

import numpy as np

from streamnb.errors import InputError
from streamnb.models.base import Logits

MAX_CLASSES = 1000


def require_room_for(label: str, classes: Collection[Hashable]) -> None:
    if label not in classes and len(classes) >= MAX_CLASSES:
        raise InputError(f"the label {label[:40]!r} would pass the limit of {MAX_CLASSES:,} classes")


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
