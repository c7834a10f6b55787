"""What the textbook models read in a document: a feature dict, and where each feature came from."""

from collections import Counter
from collections.abc import Iterator

from streamnb.data.answers import Clue
from streamnb.data.document import Document, FeatureValue
from streamnb.errors import InputError
from streamnb.features.words import placed_words
from streamnb.text import characters

_LONGEST_WORD = 64
# A word means the same in the subject as in the text. In the other fields it is a term of its own.
_PREFIXES = {"text": "", "subject": "", "sender": "from:", "links": "link:", "attachments": "file:"}


def bag(document: Document) -> dict[str, float]:
    """How often each term occurs: the record's features if it has any, or else its words."""
    if not document.features:
        return dict(Counter(term for term, *_ in _terms(document)))
    counts: dict[str, float] = {}
    for name, value in sorted(document.features.items()):
        if value:
            term, amount = (f"{name}={value}", 1.0) if isinstance(value, str) else (name, float(value))
            counts[term] = counts.get(term, 0) + amount
    return counts


def bag_clues(document: Document) -> dict[str, Clue]:
    """A clue without a contribution for each term of `bag`, placed in the first field that has the term."""
    if document.features:
        return {term: Clue(term, "features", 0.0) for term in bag(document)}
    clues: dict[str, Clue] = {}
    for term, field, start, end in _terms(document):
        if term not in clues:
            clues[term] = Clue(getattr(document, field)[start:end], field, 0.0, [])
        if clues[term].field == field:
            clues[term].spans.append((start, end))
    return clues


def _terms(document: Document) -> Iterator[tuple[str, str, int, int]]:
    """Words, and pairs of adjacent ideographs, since most Chinese words are two characters long."""
    table = characters.table()
    for field, prefix in _PREFIXES.items():
        if not (text := getattr(document, field)):
            continue
        previous, previous_start, previous_end = "", 0, -1
        for word, start, end in placed_words(text):
            yield prefix + word[:_LONGEST_WORD], field, start, end
            if not word.isascii() and table[ord(word[0])] & characters.IDEOGRAPH:
                if start == previous_end:
                    yield prefix + previous + word, field, previous_start, end
                previous, previous_start, previous_end = word, start, end


def columns(document: Document) -> dict[str, FeatureValue]:
    """A tabular record's values. A boolean is the same category as its JSON spelling."""
    if document.features is None:
        raise InputError('the mixed model reads a "features" object, and this record has none')
    return {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in sorted(document.features.items())
    }


def column_clues(document: Document) -> dict[str, Clue]:
    """A clue without a contribution for each of `columns`."""
    return {
        name: Clue(f"{name}={value:.12g}" if isinstance(value, float) else f"{name}={value}", "features", 0.0)
        for name, value in columns(document).items()
    }
