"""Why a message got its verdict: its strongest clues, and the labels that it resembles."""

import heapq

import numpy as np

from streamnb.engine.state import State
from streamnb.records import Clue, Teacher, Verdict
from streamnb.storage.ledger import Ledger
from streamnb.text.document import Document
from streamnb.text.sketch import gist, likeness, sketch

MAX_CLUES = 15
MAX_TEACHERS = 5
_CANDIDATES = 40
_MIN_SIMILARITY = 0.05


def clues(state: State, document: Document, verdict: Verdict) -> list[Clue]:
    """The strongest clues, and a last one for all else, so that together they make the score."""
    label = verdict.label if state.settings.multiclass else "spam"
    found = state.model.clues(document, label) if label is not None else []
    strongest = heapq.nlargest(MAX_CLUES, found, key=lambda clue: abs(clue.contribution))
    strongest = [clue for clue in strongest if clue.contribution]
    rest = verdict.score - sum(clue.contribution for clue in strongest)
    return [*strongest, Clue("everything else", "other", rest)]


def teachers(ledger: Ledger, document: Document) -> list[Teacher]:
    """Pick candidates by their sketches, then rank those by the features that they really share."""
    mine = sketch(document)
    candidates: list[tuple[float, int]] = []
    for page in ledger.sketches():
        shares = likeness(mine, b"".join(theirs for _, theirs in page))
        best = np.argsort(shares, kind="stable")[-_CANDIDATES:].tolist()
        candidates += [(shares[i], page[i][0]) for i in best if shares[i]]
    own = gist(document)
    found = []
    for _, position in heapq.nlargest(_CANDIDATES, candidates):
        row = ledger.row_at(position)
        other = gist(row.document)
        similarity = round(len(own & other) / len(own | other), 3)
        if similarity >= _MIN_SIMILARITY:
            found.append(Teacher(row.id, row.label, row.source, similarity, row.document.excerpt()))
    return heapq.nlargest(MAX_TEACHERS, found, key=lambda teacher: teacher.similarity)
