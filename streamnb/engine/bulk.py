"""The quick way through a run of first labels, which is what an import or a catch-up mostly consists of.

It gives the same ledger, tables and receipts as `Learner.label`, but reads and writes the file once for
the whole run, and encodes its documents together.
"""

from collections import Counter, deque
from collections.abc import Sequence
from typing import cast

from streamnb.engine.log import Entry, Label
from streamnb.engine.state import Progress, State
from streamnb.engine.verdicts import Judge, probability
from streamnb.errors import InputError
from streamnb.models.spam import SpamModel
from streamnb.records import Receipt
from streamnb.storage.ledger import Ledger, Row
from streamnb.text.document import Document
from streamnb.text.sketch import sketch_of

RUN = 100
"""The longest run. Scoring may wait for a whole label, but not for a whole run."""


def first_labels(state: State, ledger: Ledger, entries: Sequence[Entry]) -> list[Label] | None:
    """The entries, if each is a label with a document for an id that has none, parked or in the ledger.

    None also if one of them would have the ledger mixed.
    """
    labels = [entry for entry in entries if isinstance(entry, Label) and entry.document is not None]
    ids = {label.id for label in labels}
    if len(ids) < len(entries) or len(ids) > state.settings.window:
        return None
    progress = state.progress
    if not state.parked.keys().isdisjoint(ids) or ledger.has_any(ids):
        return None
    trial = Progress(origins=dict(progress.origins))
    names = [label.label for label in labels if label.origin is None or trial.advance(label.origin)]
    return None if progress.run.mixes_within(names, progress.labels, state.settings) else labels


def learn_first_labels(
    state: State, ledger: Ledger, judge: Judge, labels: Sequence[Label], rescore: bool
) -> list[Receipt | None]:
    model, progress, window = state.model, state.progress, state.settings.window
    documents = [cast(Document, label.document) for label in labels]
    ageing = {}
    for name, count in Counter(label.label for label in labels).items():
        oldest = ledger.oldest(name, progress.labels.get(name, 0) + count - window)
        ageing[name] = deque(zip(oldest, model.encode_all([row.document for row in oldest]), strict=True))
    receipts: list[Receipt | None] = []
    rows, aged = [], []
    for label, document, x in zip(labels, documents, model.encode_all(documents), strict=True):
        if label.origin is not None and not progress.advance(label.origin):
            receipts.append(None)
            continue
        name, position = label.label, progress.position + 1
        with state.lock:
            ready, shift = state.unready() is None, judge.shift(state)
            try:
                if isinstance(model, SpamModel):
                    odds, steps = model.score_and_learn(x, name, label.weight)
                else:
                    odds = judge.odds_of(state, model.logits(x), name)
                    steps = model.learn(x, name, label.weight)
            except InputError as error:
                receipts.append(Receipt(label.id, "refused", progress.position, str(error)))
                continue
            before = judge.score_of(state, odds, name, shift)
            given = (label.id, name, label.source, label.time, label.weight, label.auto)
            belief = probability(odds) if ready else None
            state.count(
                row := Row(position, *given, belief, position, steps, sketch_of(document, x), document), 1
            )
            progress.position = position
            if progress.labels[name] > window:
                old, old_x = ageing[name].popleft()
                state.subtract(old, old_x)
                aged.append((old, position))
            progress.run.extend(name, progress.labels, state.settings)
            after = judge.score(state, x, name) if rescore else None
        rows.append(row)
        receipts.append(Receipt(label.id, "learned", position, None, name, before, after))
    ledger.retire([(row, removed) for row, removed in aged if state.checkpointed(row)])
    ledger.delete_ids([row.id for row, _ in aged])
    ledger.insert(rows)
    return receipts
