"""The default model as a river classifier."""

import sys
from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from hashlib import blake2b
from itertools import starmap
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamnb.data.document import Document, FeatureValue
from streamnb.data.records import MAX_WEIGHT, Record
from streamnb.data.settings import ModelSettings
from streamnb.errors import InputError
from streamnb.estimators.batches import Classifier, checked_label, probabilities
from streamnb.features.extraction import FEATURE_VERSION
from streamnb.intake.parsing import Parser
from streamnb.models.catalog import create_model
from streamnb.models.interface import SPAM_CLASSES
from streamnb.models.textbook.bayes import NUMBER
from streamnb.models.textbook.counts import never_learned

_TEXT_FIELDS = ("text", "subject", "sender")
_PAIRS = ((False, True), SPAM_CLASSES)
"""Pairs of labels whose meaning is known: ham, then spam."""

_pack = msgspec.msgpack.Encoder(order="deterministic").encode
_unpack = msgspec.msgpack.Decoder(Document).decode

_parse = Parser(multiclass=True).message


class _Lesson(NamedTuple):
    """One call of `learn_one`, and what it added."""

    serial: int
    label: Any
    name: str
    """What the model calls the class."""
    document: bytes
    weight: int
    steps: bytes
    outline: bytes = b""
    """If an earlier release parsed the document, its `_outline`."""

    @property
    def key(self) -> tuple[Any, bytes, int]:
        """What `unlearn_one` finds the lesson by."""
        return self.label, self.outline or self.document, self.weight


class StreamNB(Classifier):
    """The model of the command line and of `Filter`, in memory.

    `x` is a text, the bytes of a mail, or a dict. There may be two labels, of any kind, or any number
    with `multiclass`. `memory` is the setting of that name, in MiB. Each class keeps its latest
    `window` examples: those can be unlearned, and older ones are subtracted. Weights are whole numbers.

    >>> model = StreamNB()
    >>> model.learn_one("win a free prize", "spam")
    >>> model.learn_one("lunch at noon?", "ham")
    >>> model.predict_one("a prize to win")
    'spam'
    """

    def __init__(
        self,
        multiclass: bool = False,
        *,
        memory: int = ModelSettings.memory,
        window: int = ModelSettings.window,
    ) -> None:
        self.multiclass = multiclass
        self.memory = memory
        self.window = window
        self._model = create_model(ModelSettings(multiclass=multiclass, memory=memory, window=window))
        self._serial = 0
        self._names: dict[Any, str] = {}
        self._lessons: dict[Any, OrderedDict[int, _Lesson]] = {}
        """Each label's lessons, oldest first."""
        self._serials: dict[tuple[Any, bytes, int], list[int]] = {}
        """By their key, the serials of the lessons that `unlearn_one` may mean."""

    @property
    def _multiclass(self) -> bool:
        return self.multiclass

    def _name(self, label: Any) -> str:
        if label in self._names:
            return self._names[label]
        taken = set(self._names.values())
        if self.multiclass:
            name = repr(label)
            while name in taken:
                name += "'"
            return name
        preferred = SPAM_CLASSES[::-1] if label in (True, "spam") else SPAM_CLASSES
        for name in preferred:
            if name not in taken:
                return name
        first, second = self._names
        raise InputError(f"{label!r} is a third class after {first!r} and {second!r}: set multiclass=True")

    def _change(self, x: Any, y: Any, w: Any, learn: bool) -> Callable[[], object]:
        document, label = _document(x), checked_label(y)
        if not (isinstance(w, NUMBER) and 0 <= w <= MAX_WEIGHT and w == int(w)):
            raise InputError(f"the weight must be a whole number from 0 to {MAX_WEIGHT:,}, not {w!r}")
        weight = int(w)
        if not weight:
            return lambda: None
        if learn:
            lesson = self._learn(document, label, weight)
            aged = next(iter(self._lessons[label].values()))
            if len(self._lessons[label]) <= self.window:
                return partial(self._exchange, lesson, None)
            self._exchange(aged, None)
            return partial(self._exchange, lesson, aged)
        serials = self._serials.get((label, _pack(document), weight))
        if not (serials := serials or self._serials.get((label, _outline(document), weight))):
            raise never_learned()
        lesson = self._lessons[label][serials[-1]]
        self._exchange(lesson, None)
        return partial(self._exchange, None, lesson)

    def _learn(self, document: Document, label: Any, weight: int, outline: bytes = b"") -> _Lesson:
        name = self._name(label)
        steps = self._model.learn(self._model.encode(document), name, weight).steps
        lesson = _Lesson(self._serial, label, name, _pack(document), weight, steps, outline)
        self._index(lesson)
        return lesson

    def _index(self, lesson: _Lesson) -> None:
        """An undo puts back an old lesson, so the order of serials may need restoring."""
        self._serial = max(self._serial, lesson.serial + 1)
        self._names[lesson.label] = lesson.name
        lessons = self._lessons.setdefault(lesson.label, OrderedDict())
        in_order = not lessons or next(reversed(lessons)) < lesson.serial
        lessons[lesson.serial] = lesson
        if lesson.serial < next(iter(lessons)):
            lessons.move_to_end(lesson.serial, last=False)
        elif not in_order:
            self._lessons[lesson.label] = OrderedDict(sorted(lessons.items()))
        insort(self._serials.setdefault(lesson.key, []), lesson.serial)

    def _exchange(self, out: _Lesson | None, back: _Lesson | None) -> None:
        """Subtract one lesson, and put back one that was subtracted."""
        if back is not None:
            self._add(back, 1)
            self._index(back)
        if out is not None:
            self._add(out, -1)
            key = out.key
            del self._serials[key][bisect_left(self._serials[key], out.serial)]
            if not self._serials[key]:
                del self._serials[key]
            del self._lessons[out.label][out.serial]
            if not self._lessons[out.label]:
                del self._lessons[out.label], self._names[out.label]

    def _add(self, lesson: _Lesson, sign: int) -> None:
        x = self._model.encode(_unpack(lesson.document))
        self._model.add(x, lesson.name, lesson.weight, lesson.steps, sign)

    def _labels(self) -> list[Any]:
        """The label of each of the model's classes. Of two, a missing one is the other's opposite."""
        labels = {name: label for label, name in self._names.items()}
        if not self.multiclass and len(labels) < 2:
            for pair in _PAIRS:
                sides = dict(zip(SPAM_CLASSES, pair, strict=True))
                if all(sides[name] == label for name, label in labels.items()):
                    labels = sides | labels
                    break
        return [labels.get(name) for name in self._model.classes]

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Each class's probability. A binary model with no examples gives False and True the same."""
        logits = self._model.score([_document(x)])[0].tolist()
        return probabilities(
            {y: logit for y, logit in zip(self._labels(), logits, strict=True) if y is not None}
        )

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The likeliest class, or None while there are no examples."""
        label = super().predict_one(x)
        return label if self._names else None

    def __getstate__(self) -> dict[str, Any]:
        """The tables are the sum of the lessons, which are mostly far smaller."""
        lessons = sorted(tuple(lesson) for some in self._lessons.values() for lesson in some.values())
        return {"params": self._get_params(), "feature_version": FEATURE_VERSION, "lessons": lessons}

    def __setstate__(self, state: dict[str, Any]) -> None:
        StreamNB.__init__(self, **state["params"])
        for lesson in starmap(_Lesson, state["lessons"]):
            if state["feature_version"] == FEATURE_VERSION:
                self._exchange(None, lesson)
            else:
                document = _unpack(lesson.document)
                self._learn(document, lesson.label, lesson.weight, _outline(document))


def _document(x: Any) -> Document:
    """Parse `x` as the record that it stands for. A fixed id saves deriving one from the content."""
    if isinstance(x, str):
        return _parse(Record(id=0, text=x)).document
    if isinstance(x, bytes):
        return _parse(Record(id=0, raw=x)).document
    if not isinstance(x, Mapping):
        raise InputError(f"x must be a text, the bytes of a mail, or a dict, not a {type(x).__name__}")
    texts = {name: x[name] for name in _TEXT_FIELDS if isinstance(x.get(name), str)}
    others = {name: value for name, value in x.items() if name not in texts and value is not None}
    if not texts and len(others) == 1 and isinstance(only := next(iter(others.values())), str):
        texts, others = {"text": only}, {}
    parsed = _parse(Record(id=0, **{"text": "", **texts})).document
    # A record's limits on features are not applied: a bag of words may hold any number.
    features = {_text(name): _value(name, value) for name, value in others.items() if value == value}
    return msgspec.structs.replace(parsed, features=features or None)


def _outline(document: Document) -> bytes:
    """A hash of what identifies a message and is parsed alike by every release.

    A later release fills more fields, and reads some mails' bodies better. So the documents in an old pickle
    are not those that `unlearn_one` makes of the same examples.
    """
    parts: list[object] = [document.subject, document.headers]
    if "\nmessage-id:" not in f"\n{document.headers}":
        parts += document.text, document.sender, document.markup, document.attachments, document.features
    return blake2b(_pack(parts), digest_size=16).digest()


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def _value(name: object, value: Any) -> FeatureValue:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if not isinstance(value, NUMBER):
        return _text(value)
    if abs(value) > sys.float_info.max:
        raise InputError(f"the feature {name!r} is infinite")
    return float(value)
