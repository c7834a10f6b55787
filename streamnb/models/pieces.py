"""Gather what hashed features contribute into pieces of the message that a person can read."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from streamnb.data.answers import Clue
from streamnb.data.document import Document
from streamnb.features.extraction import column_texts, extract, locate
from streamnb.features.kinds import COLUMNS, Features
from streamnb.text.characters import GONE

_CJK = "\u2e80-\u9fff\uf900-\ufaff"
_TOKEN = re.compile(f"[{_CJK}]{{1,4}}|(?!{GONE})[^\\s{_CJK}]{{1,80}}(?<!{GONE})")
_LINE = re.compile(r"[^\n]+")
_BY_LINE = ("headers", "attachments", "features", "sender")
"""The fields whose pieces are whole lines. In the others a piece is a token."""
_LISTS = ("markup", "links", "untrusted", "quoted links")
"""The columns that list things from elsewhere in the document, so that their own offsets mean nothing."""
_FIELD_OF = {"untrusted": "text", "quoted": "text", "quoted links": "links"}
_SHOWN_CHARS = 80


def clues_from(
    document: Document, contributions: Callable[[Features], NDArray[np.float64]], *, short_grams: bool = False
) -> list[Clue]:
    """Share each feature's contribution among the pieces that it spans. Equal pieces make one clue."""
    if document.hashed:
        parts = contributions(extract([document]).features)
        return [Clue("its text, which is not kept", "other", float(parts.sum()))]
    features, columns, starts, ends = locate(document, short_grams=short_grams)
    parts = contributions(features)
    unplaced = starts == ends
    whole = Clue("length, digits, capitals and tricks", "other", float(parts[unplaced].sum()))
    clues: dict[tuple[str, str], Clue] = {}
    for index, (column, text) in enumerate(zip(COLUMNS, column_texts(document), strict=True)):
        mine = (columns == index) & ~unplaced
        if mine.any():
            found = _field_clues(_FIELD_OF.get(column, column), text, starts[mine], ends[mine], parts[mine])
            for clue in [_placed(clue, document) for clue in found] if column in _LISTS else found:
                first = clues.setdefault((clue.field, clue.text.lower()), clue)
                if first is not clue:
                    first.contribution += clue.contribution
                    first.spans = sorted({*first.spans, *clue.spans})
    return [whole, *clues.values()]


def _placed(clue: Clue, document: Document) -> Clue:
    """Give a clue from one of `_LISTS` its place in the document, if it is spelled there the same way."""
    for field in (clue.field, "text"):
        if (start := getattr(document, field).find(clue.text)) >= 0:
            return Clue(clue.text, field, clue.contribution, [(start, start + len(clue.text))])
    return Clue(clue.text, clue.field, clue.contribution, [])


def _field_clues(
    field: str, text: str, starts: NDArray[np.int64], ends: NDArray[np.int64], parts: NDArray[np.float64]
) -> list[Clue]:
    pieces = list((_LINE if field in _BY_LINE else _TOKEN).finditer(text))
    if not pieces:
        return []
    firsts = np.array([piece.start() for piece in pieces])
    lasts = np.array([piece.end() for piece in pieces])
    # A feature spans the pieces from `low` up to `high`. Its share is added at `low` and subtracted at
    # `high`, so a running sum gives each piece's total.
    low = np.searchsorted(lasts, starts, "right").clip(max=len(pieces) - 1)
    high = np.maximum(np.searchsorted(firsts, ends, "left"), low + 1)
    each = parts / (high - low)
    totals = (np.bincount(low, each, len(pieces) + 1) - np.bincount(high, each, len(pieces) + 1)).cumsum()
    clues: dict[str, Clue] = {}
    for piece, total in zip(pieces, totals.tolist(), strict=False):
        shown = piece[0].replace(GONE, "")
        clue = clues.setdefault(shown.lower(), Clue(shown[:_SHOWN_CHARS], field, 0.0))
        clue.contribution += total
        clue.spans.append(piece.span())
    return list(clues.values())
