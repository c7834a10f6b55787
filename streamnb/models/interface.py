"""What the Engine asks of a model."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.data.answers import Clue
from streamnb.data.document import Document

X = TypeVar("X")
Logits = NDArray[np.float64]

SPAM_CLASSES = ("ham", "spam")


class Learned(msgspec.Struct, gc=False):
    """What `Model.learn` returns."""

    steps: bytes
    """What `Model.add` needs to repeat or undo exactly this label."""
    odds: float
    """The log-odds that the model gave the label's class just before it learned it."""


class Replaying(Protocol):
    """What a model that learns from its mistakes offers besides. See layers/ordering.py."""

    def replay(self, x: Any, label: str, weight: int, tentative: bool = False) -> bytes:
        """The steps that a standing label would take now, with its weight taken off its features' counts.

        They are to be given to `add` without a weight, and are empty if none is needed.
        """


class Model(Protocol[X]):
    """Tables that are a sum over labels, so that any label can be subtracted to the bit.

    `X` is the model's own encoding of a document. The Engine serialises every call but `check` and the
    two that encode, which must not touch the tables, and `dump`, which may run beside scoring.
    """

    @property
    def classes(self) -> Sequence[str]:
        """The columns of the logits, sorted: `SPAM_CLASSES`, or in a multiclass model those with a label."""

    def check(self, document: Document) -> None:
        """Raise `InputError` if no state of this model could read the document."""

    def encode(self, document: Document) -> X: ...

    def encode_all(self, documents: Sequence[Document]) -> Sequence[X]:
        """`encode` for many documents, where that is quicker."""
        return [self.encode(document) for document in documents]

    def logits(self, x: X) -> Logits:
        """One finite log-probability for each class, up to a common constant."""

    def score(self, documents: Sequence[Document]) -> Logits:
        """`logits` for many documents, one row each."""

    def learn(self, x: X, label: str, weight: int) -> Learned:
        """Add a label.

        Raises `InputError`, with nothing changed, if the label would pass one of the model's limits.
        """

    def add(self, x: X, label: str, weight: int, steps: bytes, sign: int) -> None:
        """Repeat (`sign` 1) or subtract (`sign` -1) what `learn` did. Order does not matter."""

    def clues(self, document: Document, label: str) -> list[Clue]:
        """What each piece of the document adds to the log-odds of `label`.

        The Engine keeps the strongest, and reports what is left of the score as one more clue.
        """

    def dump(self) -> NDArray[np.uint8]:
        """The tables as bytes, which may be the model's own memory and so change with the next label.

        Equal sums give equal bytes, whatever their history: the digest hashes them.
        """

    def load(self, tables: NDArray[np.uint8]) -> None:
        """Take over what `dump` returned."""

    def warm_up(self) -> None:
        """Take a spare model through each of its kernels.

        It makes up features and reads no text, so that `compile` can build those kernels at the same time.
        """
