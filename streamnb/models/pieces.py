"""Gather what hashed features contribute into pieces of the message that a person can read."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from streamnb.document import Document
from streamnb.features.extraction import field_texts, locate
from streamnb.features.kinds import FIELDS, Features
from streamnb.records import Clue

_CJK = "\u2e80-\u9fff\uf900-\ufaff"
_TOKEN = re.compile(f"[{_CJK}]{{1,4}}|[^\\s{_CJK}]{{1,80}}")
_LINE = re.compile(r"[^\n]+")
_BY_LINE = ("headers", "attachments", "features", "sender")
_SHOWN_CHARS = 80


def clues_from(
    document: Document, contributions: Callable[[Features], NDArray[np.float64]], *, short_grams: bool = False
) -> list[Clue]:
    """Share each feature's contribution among the pieces that it spans. Equal pieces make one clue."""
    features, fields, starts, ends = locate(document, short_grams=short_grams)
    parts = contributions(features)
    unplaced = starts == ends
    clues = [Clue("length, digits, capitals and tricks", "other", float(parts[unplaced].sum()))]
    for index, (field, text) in enumerate(zip(FIELDS, field_texts(document), strict=True)):
        mine = (fields == index) & ~unplaced
        if mine.any():
            clues += _field_clues(field, text, starts[mine], ends[mine], parts[mine])
    return clues


def _field_clues(
    field: str, text: str, starts: NDArray[np.int64], ends: NDArray[np.int64], parts: NDArray[np.float64]
) -> list[Clue]:
    pieces = list((_LINE if field in _BY_LINE else _TOKEN).finditer(text))
    if not pieces:
        return []
    firsts = np.array([piece.start() for piece in pieces])
    lasts = np.array([piece.end() for piece in pieces])
    low = np.searchsorted(lasts, starts, "right").clip(max=len(pieces) - 1)
    high = np.maximum(np.searchsorted(firsts, ends, "left"), low + 1)
    each = parts / (high - low)
    totals = (np.bincount(low, each, len(pieces) + 1) - np.bincount(high, each, len(pieces) + 1)).cumsum()
    clues: dict[str, Clue] = {}
    for piece, total in zip(pieces, totals.tolist(), strict=False):
        clue = clues.setdefault(piece[0].lower(), Clue(piece[0][:_SHOWN_CHARS], field, 0.0))
        clue.contribution += total
        clue.spans.append(piece.span())
    return list(clues.values())
