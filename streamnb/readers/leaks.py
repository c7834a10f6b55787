"""Find what marks nearly a whole class in an import, and leave it out of the labels.

An earlier filter tags the subjects of its spam, or adds a header or a banner. A model would learn that mark
in the place of the spam, and then miss all spam that comes without it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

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
"""And an inbox holds what it tagged wrongly."""

_TAG_CHARS, _TAG_TOKENS = 60, 16
_EDGE_LINES = 12
_TOKEN = re.compile(r"\w+|[^\w\s]")
_LINE = re.compile(r"\S[^\n]*")
_NUMBER = re.compile(r"\d+")
_NAMES = {
    ("subject", "start"): "a subject that starts with",
    ("subject", "end"): "a subject that ends with",
    ("text", "start"): "a text that starts with",
    ("text", "end"): "a text that ends with",
    ("text", "line"): "the line",
    ("headers", "line"): "the header",
    ("headers", "name"): "the header",
}
_FIELDS = ("subject", "text", "headers")


class _Piece(NamedTuple):
    field: str
    place: str
    text: str
    """With 0 for each number, since a mark often holds a score."""


_Cut = dict[tuple[str, str], set[_Piece]]
"""The pieces of each field and text seen so far. The samples are judged again after each batch until full."""


class Leaks:
    """For one import. With many classes it finds nothing, since a tag may be what defines one."""

    def __init__(
        self, settings: ModelSettings, learned: Callable[[str], Sequence[Document]] = lambda label: ()
    ) -> None:
        """`learned` gives a sample of a class from earlier imports, which is used if this one has too few."""
        self._learned = learned
        classes = () if settings.multiclass else SPAM_CLASSES
        self._samples: dict[str, dict[str, Document]] = {label: {} for label in classes}
        self._seen: Counter[str] = Counter()
        self._marks: dict[str, set[_Piece]] = {label: set() for label in SPAM_CLASSES}
        self._warnings: dict[tuple[str, _Piece], str] = {}
        self._changed = False
        self._cut: _Cut = {}

    def survey(self, entries: Sequence[Feedback]) -> bool:
        """Take samples. Returns whether that is enough to judge these entries, without waiting for more."""
        enough = True
        for name, sample in self._samples.items():
            if len(sample) >= SAMPLE or self._seen[name] >= _MOST_SURVEYED:
                continue
            labels = (entry for entry in entries if isinstance(entry, Label) and entry.label == name)
            lessons = [label.document.lesson(name) for label in labels if label.document]
            for lesson in lessons:
                if len(sample) < SAMPLE:
                    sample.setdefault(_masked(f"{lesson.subject}\n{lesson.text}"), lesson)
            self._seen[name] += len(lessons)
            self._changed |= bool(lessons)
            enough &= not lessons or len(sample) == SAMPLE
        return enough

    def cleaned(self, entries: list[E]) -> list[E]:
        """Surveyed entries, each label without the marks of its class."""
        if self._changed:
            self._judge()
        return list(map(self._cleaned, entries)) if any(self._marks.values()) else entries

    def _cleaned(self, entry: E) -> E:
        if isinstance(entry, Label) and entry.document and (marks := self._marks[entry.label]):
            return replace(entry, document=_without(entry.document, marks))
        return entry

    def warnings(self) -> list[str]:
        return list(self._warnings.values())

    def _judge(self) -> None:
        self._changed = False
        for name, other in (SPAM_CLASSES, SPAM_CLASSES[::-1]):
            own, others = list(self._samples[name].values()), list(self._samples[other].values())
            if len(own) >= _FEWEST:
                others += self._learned(other) if len(others) < _FEWEST else ()
                shares = _marks(own, others, self._cut)
                self._marks[name] = set(shares)
                for mark in sorted(mark for mark in shares if not any(_within(mark, o) for o in shares)):
                    self._warnings[name, mark] = (
                        f"{shares[mark]:.0%} of the {name} has {_NAMES[mark[:2]]} {mark.text[:80]!r}, which "
                        "looks like the mark of another filter or of the mailbox: it is left out"
                    )


def _marks(own: Sequence[Document], others: Sequence[Document], cut: _Cut) -> dict[_Piece, float]:
    """The marks of a class, each with the share of the class that has it."""
    marks: dict[_Piece, float] = {}
    for field in _FIELDS:
        common = {p: share for p, share in _shares(own, field, cut).items() if share >= _NEARLY_ALL}
        compared = [document for document in others if getattr(document, field)] if common else []
        theirs = _shares(compared, field, cut)
        if len(compared) < _FEWEST and field == "headers":
            # Every mail has `received` and `mime-version`. Only the other class can tell those from a mark.
            common = {p: share for p, share in common.items() if p.place == "line" and p.text[:2] == "x-"}
        found = {p: share for p, share in common.items() if theirs.get(p, 0) <= _HARDLY_ANY}
        if found and (field == "headers" or _is_mostly_own(own, field, set(found))):
            marks |= found
    return marks


def _shares(documents: Sequence[Document], field: str, cut: _Cut) -> dict[_Piece, float]:
    counts: Counter[_Piece] = Counter()
    for document in documents:
        if (key := (field, getattr(document, field))) not in cut:
            cut[key] = {piece for piece, _, _ in _pieces(document, field)}
        counts.update(cut[key])
    return {piece: count / len(documents) for piece, count in counts.items()}


def _is_mostly_own(documents: Sequence[Document], field: str, marks: set[_Piece]) -> bool:
    """Whether marks leave messages that differ. If not, they are the template of one campaign."""
    left = [getattr(_without(document, marks), field) for document in documents]
    distinct = set(map(_masked, left))
    # A tag may be longer than the subject, but a banner is not most of the text.
    least = sum(len(document.text) for document in documents) if field == "text" else 0
    return 2 * len(distinct) > len(left) and 2 * sum(map(len, left)) > least


def _masked(text: str) -> str:
    return _NUMBER.sub("0", text)


def _within(one: _Piece, other: _Piece) -> bool:
    return one != other and one.field == other.field and one.text in other.text


def _pieces(document: Document, field: str) -> Iterator[tuple[_Piece, int, int]]:
    """Each piece of a field that could be a mark, with its start and end."""
    text: str = getattr(document, field)
    lines = [] if field == "subject" else list(_LINE.finditer(text))
    if field == "text" and len(lines) > 2 * _EDGE_LINES:
        del lines[_EDGE_LINES:-_EDGE_LINES]
    for line in lines if field == "headers" or len(lines) > 1 else ():
        yield _Piece(field, "line", _masked(line[0].rstrip())), line.start(), line.end() + 1
        if field == "headers":
            yield _Piece(field, "name", line[0].partition(":")[0]), line.start(), line.end() + 1
    if field != "headers":
        for size in _tag_sizes(text[:_TAG_CHARS]):
            yield _Piece(field, "start", _masked(text[:size])), 0, size
        for size in _tag_sizes(text[: -_TAG_CHARS - 1 : -1]):
            yield _Piece(field, "end", _masked(text[-size:])), len(text) - size, len(text)


def _tag_sizes(edge: str) -> Iterator[int]:
    """A tag holds a word, and is parted from the message by punctuation or by being in capitals."""
    has_word = False
    for token in islice(_TOKEN.finditer(edge), _TAG_TOKENS):
        is_word = token[0][0].isalnum()
        has_word |= is_word
        if has_word and (not is_word or (token[0].isupper() and len(token[0]) > 1)):
            yield token.end()


def _without(document: Document, marks: set[_Piece]) -> Document:
    changes = {}
    for field in {mark.field for mark in marks}:
        text, kept, at = getattr(document, field), [], 0
        for start, end in sorted((s, e) for piece, s, e in _pieces(document, field) if piece in marks):
            kept.append(text[at:start])
            at = max(at, end)
        if kept:
            changes[field] = "".join([*kept, text[at:]]).strip()
    wrapped, forwarded = (one and _without(one, marks) for one in (document.wrapped, document.forwarded))
    return replace(document, wrapped=wrapped, forwarded=forwarded, **changes)
