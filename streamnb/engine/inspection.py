"""Questions that are answered on a second model: is the first one right, and what if a source went?"""

from collections import Counter

import numpy as np

from streamnb.data.answers import Revocation, VerdictChange
from streamnb.data.status import Verification
from streamnb.engine.scoring import Scoring
from streamnb.engine.store import Store
from streamnb.errors import UnavailableError
from streamnb.layers.relearning import Relearning
from streamnb.layers.state import State, digest
from streamnb.layers.teaching import Teaching
from streamnb.ledger.entries import Revoke
from streamnb.ledger.ledger import Ledger
from streamnb.ledger.parking import Parking
from streamnb.ledger.progress import Progress
from streamnb.ledger.rules_in_force import Rules
from streamnb.ledger.standing import Standing

PREVIEWED = 2000
"""How many of the latest messages a dry run scores again."""


def verify(store: Store) -> Verification:
    """Add up the ledger's rows and their lessons, and compare that with the tables and the counters."""
    with store.frozen() as (tables, progress, dump):
        rules = Rules(tables.rules).in_force
        actual, precedents = digest(dump, rules), dump[0]
        del dump
        tables.check_pages(indexes=True)
        problems = []
        if not store.is_relearning(tables):  # until that ends, the tables are just the checkpoint
            summed = State(store.state.settings, counted := Progress())
            summed.add_terms(tables.lessons.terms(range(progress.position + 1), 1))
            for _, label, weight, _, source, *_ in tables.ledger.standing():
                counted.count(label, weight, source, 1)
            if digest(dump := summed.stack.dump(), rules) != actual or not np.array_equal(
                dump[0], precedents
            ):
                problems.append("the tables are not the sum of the ledger; streamnb rebuild makes them so")
            if (counted.labels, counted.weights) != (progress.labels, progress.weights):
                problems.append("the label counts do not match the ledger; streamnb rebuild makes them so")
    return Verification(not problems, progress.position, actual, problems)


def preview(store: Store, scoring: Scoring, entry: Revoke) -> Revocation:
    """Carry a revocation out on a copy of the model, and see which recent verdicts change."""
    with store.frozen() as (tables, progress, dump):
        if store.is_relearning(tables):
            raise UnavailableError("a revocation or a rebuild is under way: ask again when it has ended")
        trial = State(store.state.settings, progress.copy(), dump, Rules(tables.rules))
        messages = [seen.message() for seen in tables.recent.where("document IS NOT NULL", limit=PREVIEWED)]
        before = scoring.verdicts(trial, messages)
        guesses = 0
        if entry.relearns:
            plan = Relearning(tables.ledger, entry, trial.settings, progress)
            removed, restored, guesses = plan.removed, plan.restored, plan.guesses
            if removed:  # the new trial takes over the tables of the old one
                trial = plan.rewind(tables, trial.stack.dump() if plan.keeps_most() else None)
                for positions in plan.batches():
                    plan.learn(trial, tables, positions)
            removed += tables.rules.count(entry.selection)
            trial.committed_rules = Rules(tables.rules, without=entry.selection).in_force
        else:
            tables.ledger.dry = tables.lessons.dry = True
            selected = tables.ledger.select(entry.selection)
            parking, standing = Parking(tables.parked, Counter()), Standing(tables.ledger.standing())
            ledger = Ledger(tables.ledger, parking, trial.progress, standing, trial.settings.window)
            teaching = Teaching(trial, ledger, tables)
            with trial.held(writer=True):
                removed, restored = sum(map(len, selected.values())), teaching.take_back(selected)
                teaching.age()
            trial.commit()
        removed += len(tables.parked.find(entry.parked))
    changes = [
        VerdictChange(message.id, message.document.excerpt(), old, new)
        for message, old, new in zip(messages, before, scoring.verdicts(trial, messages), strict=True)
        if (old.label, old.action) != (new.label, new.action)
    ]
    counts = removed, restored, progress.position
    return Revocation(entry.source, *counts, True, len(messages), changes, autopilot=guesses)
