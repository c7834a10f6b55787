"""Where two configurations disagree, and which of them the labels bear out."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from streamnb.data.answers import Action, Verdict
from streamnb.models.interface import SPAM_CLASSES

_STRICTNESS = {"accept": 0, "review": 1, "reject": 2}


class Judgement(msgspec.Struct, gc=False):
    """What a comparison needs of a verdict."""

    action: Action
    label: str | None
    score: float

    @classmethod
    def of(cls, verdict: Verdict) -> "Judgement":
        return cls(verdict.action, verdict.label, verdict.score)


class Key(NamedTuple):
    """Names one version of a message. A verdict of release 1.1 names only the id."""

    id: str
    tenant: str | None = None
    version: str = ""

    @classmethod
    def of(cls, verdict: Verdict) -> "Key":
        return cls(verdict.id, verdict.tenant, verdict.version)


class Pair(NamedTuple):
    """Both sides' verdicts on one message, and its true label if it has one."""

    key: Key
    place: str | None
    old: Judgement
    new: Judgement
    truth: str | None
    known: bool = False
    """Whether a model had learned this message's label before it gave its verdict."""


class Side(msgspec.Struct):
    name: str
    actions: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(_STRICTNESS, 0))
    right: int = 0
    """The labelled disagreements in which this side came nearer to the label."""
    lost_ham: int = 0
    """The labelled messages that it rejected, though they are not spam."""
    missed_spam: int = 0
    wrong_class: int = 0


class Change(msgspec.Struct):
    old: Action
    new: Action
    messages: int
    labels: dict[str, int]


class Disagreement(msgspec.Struct, omit_defaults=True):
    id: str
    old: Judgement
    new: Judgement
    place: str | None = None
    label: str | None = None
    right: str | None = None
    tenant: str | None = None
    version: str = ""


class Comparison(msgspec.Struct, tag_field="type", tag="comparison"):
    old: Side
    new: Side
    messages: int = 0
    disagreements: int = 0
    labelled: int = 0
    already_learned: int = 0
    """Labelled messages that count for neither side, since a side had learned the label first."""
    unmatched: int = 0
    """Messages for which only one side has a verdict."""
    changes: list[Change] = []
    examples: list[Disagreement] = []


def compare(names: tuple[str, str], pairs: Iterable[Pair], examples: int, unmatched: int = 0) -> Comparison:
    """The examples are the first disagreements, the labelled ones before the others."""
    found = Comparison(Side(names[0]), Side(names[1]), unmatched=unmatched)
    changes: dict[tuple[Action, Action], Counter[str | None]] = {}
    shown: dict[bool, list[Disagreement]] = {True: [], False: []}
    for key, place, old, new, truth, known in pairs:
        if truth and known:
            found.already_learned, truth = found.already_learned + 1, None
        found.messages += 1
        found.labelled += truth is not None
        _count(found.old, old, truth)
        _count(found.new, new, truth)
        # With spam and ham the action is the decision. With many classes, the class is part of the decision.
        if old.action == new.action and (old.label == new.label or _is_binary(old.label, new.label)):
            continue
        found.disagreements += 1
        changes.setdefault((old.action, new.action), Counter())[truth] += 1
        right = _nearer(old, new, truth) if truth else None
        if right:
            getattr(found, right).right += 1
        if len(some := shown[truth is not None]) < examples:
            some.append(Disagreement(key.id, old, new, place, truth, right, key.tenant, key.version))
    found.changes = sorted(
        (Change(*pair, n.total(), {k: v for k, v in n.items() if k}) for pair, n in changes.items()),
        key=lambda change: -change.messages,
    )
    found.examples = [*shown[True], *shown[False]][:examples]
    return found


def _is_binary(*labels: str | None) -> bool:
    return all(label in SPAM_CLASSES for label in labels)


def _count(side: Side, given: Judgement, truth: str | None) -> None:
    side.actions[given.action] += 1
    if truth:
        side.lost_ham += truth != "spam" and given.action == "reject"
        side.missed_spam += truth == "spam" and given.action == "accept"
        side.wrong_class += given.label != truth


def _nearer(old: Judgement, new: Judgement, truth: str) -> str | None:
    """A review lies between the right action and the wrong one."""
    if not _is_binary(old.label, new.label, truth) and (old.label == truth) != (new.label == truth):
        return "old" if old.label == truth else "new"
    if old.action == new.action:
        return None
    if (
        not _is_binary(old.label, new.label, truth) and old.label != truth
    ):  # both have the wrong class, so a review is better
        return "old" if old.action == "review" else "new" if new.action == "review" else None
    stricter = _STRICTNESS[new.action] > _STRICTNESS[old.action]
    return "new" if stricter == (truth == "spam") else "old"
