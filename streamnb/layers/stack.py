"""All the layers of one filter, as one sum over its labels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.data.answers import Clue
from streamnb.data.document import Document
from streamnb.data.message import Message
from streamnb.features import warming
from streamnb.features.sketch import HashedBatch, sketch_of
from streamnb.layers.ordering import STEP_IN_RUN, extends_run
from streamnb.layers.precedents import Precedents, case_of
from streamnb.layers.sender_records import Senders
from streamnb.layers.taught import Taught
from streamnb.ledger.ranks import moderates
from streamnb.ledger.standing import Standing
from streamnb.models.classes import log_odds
from streamnb.models.interface import SPAM_CLASSES, Logits, Model
from streamnb.models.multiclass.multiclass_model import MulticlassModel
from streamnb.storage.ledger_rows import Row

Dump = list[NDArray[np.uint8]]
"""The first part is the index of precedents. It names messages and positions, so no digest includes it."""


class Terms(NamedTuple):
    """The log-odds of spam that each layer gives each of some messages. Their sum is the score."""

    firm: Logits
    tentative: Logits
    sender: Logits
    tenant: Logits


class Weighed(NamedTuple):
    """What the layers make of some messages."""

    logits: Logits
    findings: Sequence[int]
    """For each message, the flags that spam_kernels.py lists."""
    batch: HashedBatch | None = None
    """The features and sketches, if the model has made them."""
    quoting: Mapping[int, float] = {}
    """For each message that quotes, what that adds to its log-odds."""
    blame: Mapping[int, float] = {}
    """For each message whose sender has spam labels, what those add."""
    terms: Terms | None = None
    """What the logits are the sum of, for the default spam model."""


class Learned(msgspec.Struct, gc=False):
    taught: Taught
    odds: float
    """The log-odds that the label's class had just before."""
    remark: str | None = None
    believed: bool = True
    """False for a report that changed nothing."""


class Stack:
    """A model and its precedents. It learns each standing label in full, whoever gave it."""

    def __init__(self, model: Model[Any]) -> None:
        self.model = model
        self.ignored = dict.fromkeys(SPAM_CLASSES, 0)
        """How many of the standing labels were too doubtful to learn."""
        self.precedents = Precedents()
        self.senders = Senders()
        """It stays empty unless the model is the default spam model."""

    def weigh(self, messages: Sequence[Message]) -> Weighed:
        return Weighed(self.model.score([message.document for message in messages]), [0] * len(messages))

    def odds(self, x: Any, row: Row) -> float:
        """The log-odds of the row's class."""
        return log_odds(self.model.logits(x), self.model.classes, row.label)

    def clues(self, document: Document, tenant: str | None, label: str) -> list[Clue]:
        return self.model.clues(document, label)

    def learns_from(self, reporter: str) -> bool:
        """Whether its record still lets a source's reports teach."""
        return True

    def warning(self, row: Row) -> str | None:
        """What whoever gave a new label should know."""
        return None

    def learn(self, x: Any, row: Row, earlier: Sequence[Row], standing: Standing) -> Learned:
        """Add a label that follows the `earlier` ones on its edit. Raises `InputError` as the model does."""
        if isinstance(self.model, MulticlassModel) and extends_run(standing, row.label):
            learned = self.model.learn(x, row.label, row.weight, STEP_IN_RUN)
        else:
            learned = self.model.learn(x, row.label, row.weight)
        taught = Taught(row.weight, learned.steps)
        if moderates(row):
            taught.cases = (case_of(row, "moderated"),)
            self.precedents.add(taught.cases[0], b"", 1)
        return Learned(taught, learned.odds)

    def add(self, x: Any, label: str, taught: Taught, sign: int) -> None:
        """Repeat or subtract what `learn` did."""
        if taught.steps is not None:
            self.model.add(x, label, taught.weight, taught.steps, sign)
        for case in taught.cases:
            self.precedents.add(case, b"", sign)

    def dump(self) -> Dump:
        """Equal sums give equal bytes. Some parts are no copies, and change with the next label."""
        return [self.precedents.dump(), self.model.dump()]

    def load(self, dump: Dump) -> None:
        """Take over the dump's arrays, without copying them."""
        self.precedents.load(dump[0])
        self.model.load(dump[1])


def warm_up(stack: Stack, document: Document) -> None:
    """Take a spare stack through every kernel."""
    x, sketch, version = stack.model.encode(document), sketch_of(document, None), document.version()
    for tenant, report in ((None, False), (None, True), ("sample", False), ("sample", False)):
        row = Row(1, "", "ham" if tenant else "spam", "", 0, 1, False, report, tenant, None, document)
        row.sketch, row.version = sketch, version
        taught = stack.learn(x, row, (), Standing()).taught
        stack.odds(x, row)
        stack.weigh([Message("", document, version, tenant)])
        stack.clues(document, tenant, row.label)
    stack.add(x, row.label, taught, -1)
    stack.model.warm_up()
    warming.warm_up()
