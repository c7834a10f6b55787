"""Questions that are answered on a second model: is the first one right, and what if a source went?"""

from streamnb.engine.log import Message, Revoke
from streamnb.engine.ordering import Order
from streamnb.engine.revoking import Revoking
from streamnb.engine.state import State, digest
from streamnb.engine.verdicts import Judge
from streamnb.models.catalog import create_model
from streamnb.records import Revocation, VerdictChange, Verification
from streamnb.storage.tables import Tables
from streamnb.text.features import FEATURE_VERSION

PREVIEWED = 2000
"""How many of the latest messages a dry run scores again."""


def verify(state: State, tables: Tables) -> Verification:
    """Add up the ledger's rows, and compare that with the tables and the counters."""
    tables.check_pages(indexes=True)
    actual = digest(state.model.dump())
    summed = State(state.settings, create_model(state.settings))
    for row in map(tables.ledger.row_at, Order(tables.ledger.standing_labels(), state.settings).positions):
        if state.checkpoint.feature_version != FEATURE_VERSION:
            row.steps = None
        summed.add(row)
    problems = []
    if digest(summed.model.dump()) != actual:
        problems.append("the tables are not the sum of the ledger; streamnb rebuild makes them so")
    if (summed.progress.labels, summed.progress.weights) != (state.progress.labels, state.progress.weights):
        problems.append("the label counts do not match the ledger; streamnb rebuild makes them so")
    return Verification(not problems, state.progress.position, actual, problems)


def preview(trial: State, tables: Tables, judge: Judge, entry: Revoke) -> Revocation:
    """Carry a revocation out on `trial`, a copy of the state, and see which recent verdicts change."""
    messages = [Message(s.id, s.document) for s in tables.recent.newest(PREVIEWED) if s.document]
    before = judge.verdicts(trial, messages)
    revoking = Revoking(tables.ledger, entry)
    revoking.carry_out(trial, write=False)
    removed = revoking.removed + len(tables.parked.from_source(entry.source, entry.since, entry.id))
    changes = [
        VerdictChange(message.id, message.document.excerpt(), old, new)
        for message, old, new in zip(messages, before, judge.verdicts(trial, messages), strict=True)
        if (old.label, old.action) != (new.label, new.action)
    ]
    return Revocation(
        entry.source, removed, revoking.restored, trial.progress.position, True, len(messages), changes
    )
