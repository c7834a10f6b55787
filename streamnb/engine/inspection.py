"""Questions that are answered on a second model: is the first one right, and what if a source went?"""

import copy
from contextlib import suppress

from streamnb.engine.log import Message, Revoke
from streamnb.engine.standing import revoked, standing
from streamnb.engine.state import State, digest
from streamnb.engine.verdicts import Judge
from streamnb.errors import InputError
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
    for row in tables.ledger.standing():
        if state.checkpoint.feature_version != FEATURE_VERSION:
            row.steps = None
        summed.add(row)
    problems = []
    if digest(summed.model.dump()) != actual:
        problems.append("the tables are not the sum of the ledger; streamnb rebuild makes them so")
    if (summed.progress.labels, summed.progress.weights) != (state.progress.labels, state.progress.weights):
        problems.append("the label counts do not match the ledger; streamnb rebuild makes them so")
    return Verification(not problems, state.progress.position, actual, problems)


def copy_of(state: State) -> State:
    model = create_model(state.settings)
    model.load(state.model.dump())
    return State(state.settings, model, copy.deepcopy(state.progress))


def preview(trial: State, tables: Tables, judge: Judge, entry: Revoke) -> Revocation:
    """Carry a revocation out on `trial`, a copy of the state, and see which recent verdicts change."""
    messages = [Message(s.id, s.document) for s in tables.recent.newest(PREVIEWED) if s.document]
    before = judge.verdicts(trial, messages)
    removed = len(tables.parked.from_source(entry.source, entry.since, entry.id))
    restored = 0
    for kept, gone in revoked(tables.ledger, entry):
        removed += len(gone)
        winner = standing(kept)
        for row in (*gone, *kept):
            if row.applied is not None and row is not winner:
                trial.subtract(row)
        if winner is not None and winner.applied is None:
            with suppress(InputError):
                trial.add(winner)
                restored += 1
    changes = [
        VerdictChange(message.id, message.document.excerpt(), old, new)
        for message, old, new in zip(messages, before, judge.verdicts(trial, messages), strict=True)
        if (old.label, old.action) != (new.label, new.action)
    ]
    return Revocation(entry.source, removed, restored, trial.progress.position, True, len(messages), changes)
