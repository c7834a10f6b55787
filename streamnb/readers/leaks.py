"""Find what marks nearly a whole class in an import, and leave it out of the labels.

An earlier filter tags the subjects of its spam, or adds a header or a banner. A model would learn that mark
in the place of the spam, and then miss all spam that comes without it.
"""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from streamnb.data.document import Document
from streamnb.data.settings import ModelSettings
from streamnb.ledger.entries import Feedback, Label
from streamnb.models.interface import SPAM_CLASSES

E = TypeVar("E", bound=Feedback)

SAMPLE = 200
"""The distinct messages of each class that decide what is a mark."""
LOOK_AHEAD = 1000
"""The most labels that wait for the samples to fill."""
_MOST_SURVEYED = 10 * SAMPLE
"""If so many labels have not filled a sample, they are nearly all alike, and more would not help."""
_FEWEST = 20
"""Fewer messages may share a piece by chance, or by being one campaign."""
_NEARLY_ALL = 0.8
"""A Junk folder also holds what the old filter missed, and people moved there."""
_HARDLY_ANY = 0.1
"""An inbox also holds what the old filter tagged wrongly."""

_TAG_CHARS, _TAG_TOKENS = 60, 16
_EDGE_LINES = 12
_TOKEN = re.compile(r"\w+|[^\w\s]")
_LINE = re.compile(r"\S[^\n]*")
_NUMBER = re.compile(r"[0-9][0-9]*")  # unlike [0-9]+, this lets the engine skip ahead to a digit
_FIELDS = ("subject", "text", "headers")

_Piece = tuple[str, str]
"""Its place in a field (start, end, line or name), and its text with 0 for each number, such as a score."""
_Marks = dict[str, dict[_Piece, float]]
"""For each field that has marks, the share of the class that has each."""


class _Sample:
    """Distinct messages of one class, and how many of them have each piece in each field."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self.documents: dict[str, Document] = {}
        self.counts: dict[str, Counter[_Piece]] = {field: Counter() for field in _FIELDS}
        for document in documents:
            self.add(document)

    def add(self, document: Document) -> None:
        if (key := _masked(f"{document.subject}\n{document.text}")) not in self.documents:
            self.documents[key] = document
            for field, counts in self.counts.items():
                counts.update({piece for piece, _, _ in _pieces(field, getattr(document, field))})


class Leaks:
    """For one import. With many classes it finds nothing, since a tag may be what defines a class."""

    def __init__(
        self, settings: ModelSettings, learned: Callable[[str], Sequence[Document]] = lambda label: ()
    ) -> None:
        """`learned` gives a sample of a class from earlier imports, which is used if this one has too few."""
        self._learned = learned
        self._samples = {label: _Sample() for label in (() if settings.multiclass else SPAM_CLASSES)}
        self._surveyed: Counter[str] = Counter()
        self._marks: dict[str, _Marks] = {label: {} for label in SPAM_CLASSES}
        self._warnings: dict[tuple[str, str, _Piece], str] = {}
        self._changed = False

    def survey(self, entries: Sequence[Feedback]) -> bool:
        """Take samples. Returns whether they are enough to clean these entries, without waiting for more."""
        enough = True
        for name, sample in self._samples.items():
            if len(sample.documents) >= SAMPLE or self._surveyed[name] >= _MOST_SURVEYED:
                continue
            documents = [
                e.document for e in entries if isinstance(e, Label) and e.label == name and e.document
            ]
            for document in documents:
                if len(sample.documents) < SAMPLE:
                    sample.add(document.to_learn(name))
            self._surveyed[name] += len(documents)
            self._changed |= bool(documents)
            enough &= not documents or len(sample.documents) == SAMPLE
        return enough

    def cleaned(self, entries: list[E]) -> list[E]:
        """Surveyed entries, each label without the marks of its class."""
        if self._changed:
            self._find_marks()
        return list(map(self._cleaned, entries)) if any(self._marks.values()) else entries

    def _cleaned(self, entry: E) -> E:
        if isinstance(entry, Label) and entry.document and (marks := self._marks[entry.label]):
            return replace(entry, document=_without(entry.document, marks))
        return entry

    def warnings(self) -> list[str]:
        return list(self._warnings.values())

    def _find_marks(self) -> None:
        self._changed = False
        for name, other in (SPAM_CLASSES, SPAM_CLASSES[::-1]):
            own, others = self._samples[name], self._samples[other]
            if len(own.documents) < _FEWEST:
                continue
            if len(others.documents) < _FEWEST:
                others = _Sample([*others.documents.values(), *self._learned(other)])
            self._marks[name] = {field: found for field in _FIELDS if (found := _marks(field, own, others))}
            for field, marks in sorted(self._marks[name].items()):
                for mark in sorted(marks):
                    if not any(mark != longer and mark[1] in longer[1] for longer in marks):
                        self._warnings[name, field, mark] = _warning(name, field, mark, marks[mark])


def _warning(label: str, field: str, mark: _Piece, share: float) -> str:
    place, text = mark
    what = f"a {field} that {place}s with" if place in ("start", "end") else "the line"
    return (
        f"{share:.0%} of the {label} has {'the header' if field == 'headers' else what} {text[:80]!r}, which "
        "looks like the mark of another filter or of the mailbox: it is left out"
    )


def _marks(field: str, own: _Sample, others: _Sample) -> dict[_Piece, float]:
    """The marks of a class in one field, each with the share of the class that has it."""
    size, compared = len(own.documents), sum(bool(getattr(one, field)) for one in others.documents.values())
    found = {
        piece: count / size
        for piece, count in own.counts[field].items()
        if count / size >= _NEARLY_ALL and others.counts[field][piece] <= _HARDLY_ANY * compared
    }
    if field != "headers":
        return found if found and _is_mostly_own(own, field, found) else {}
    if compared >= _FEWEST:
        return found
    # Every mail has `received` and `mime-version`. Only the other class can tell those from a mark.
    return {piece: share for piece, share in found.items() if piece[0] == "line" and piece[1][:2] == "x-"}


def _is_mostly_own(sample: _Sample, field: str, marks: Container[_Piece]) -> bool:
    """Whether messages still differ without the marks. If not, those are the template of one campaign."""
    whole = [getattr(document, field) for document in sample.documents.values()]
    left = [_cut(field, text, marks) for text in whole]
    # A tag may be longer than the subject, but a banner is not most of the text.
    least = sum(map(len, whole)) if field == "text" else 0
    return 2 * len(set(map(_masked, left))) > len(left) and 2 * sum(map(len, left)) > least


def _masked(text: str) -> str:
    return _NUMBER.sub("0", text)


def _pieces(field: str, text: str) -> Iterator[tuple[_Piece, int, int]]:
    """Each piece of a field that could be a mark, with its start and end."""
    lines = [] if field == "subject" else list(_LINE.finditer(text))
    if field == "text" and len(lines) > 2 * _EDGE_LINES:
        del lines[_EDGE_LINES:-_EDGE_LINES]
    for line in lines if field == "headers" or len(lines) > 1 else ():
        yield ("line", _masked(line[0].rstrip())), line.start(), line.end() + 1
        if field == "headers":
            yield ("name", line[0].partition(":")[0]), line.start(), line.end() + 1
    if text and field != "headers":
        for size in _tag_sizes(text[:_TAG_CHARS]):
            yield ("start", _masked(text[:size])), 0, size
        for size in _tag_sizes(text[: -_TAG_CHARS - 1 : -1]):
            yield ("end", _masked(text[-size:])), len(text) - size, len(text)


def _tag_sizes(edge: str) -> Iterator[int]:
    """A tag holds a word, and is parted from the message by punctuation or by being in capitals."""
    has_word = False
    for token in islice(_TOKEN.finditer(edge), _TAG_TOKENS):
        is_word = token[0][0].isalnum()
        has_word |= is_word
        if has_word and (not is_word or (token[0].isupper() and len(token[0]) > 1)):
            yield token.end()


def _cut(field: str, text: str, marks: Container[_Piece]) -> str:
    kept, at = [], 0
    for start, end in sorted((start, end) for piece, start, end in _pieces(field, text) if piece in marks):
        kept.append(text[at:start])
        at = max(at, end)
    return "".join([*kept, text[at:]]).strip() if kept else text


def _without(document: Document, marks: _Marks) -> Document:
    fields = {field: _cut(field, getattr(document, field), pieces) for field, pieces in marks.items()}
    wrapped, forwarded = (one and _without(one, marks) for one in (document.wrapped, document.forwarded))
    return replace(document, wrapped=wrapped, forwarded=forwarded, **fields)
