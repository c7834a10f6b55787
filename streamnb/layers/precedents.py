"""The one index of labelled messages, by their wording and links, and what it says of a new message.

Each label in it is a *case*. Cases are kept in groups, so that no number of reports, or of other
tenants' labels, hides a moderator's label.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from typing import Literal

import numpy as np
from msgspec.structs import astuple, replace
from numpy.typing import NDArray

from streamnb.data.document import Document
from streamnb.data.message import Message
from streamnb.features import nearby
from streamnb.features.folding import Ints
from streamnb.features.nearby import ALIVE, COPY, GROUP, RESEMBLES, Index
from streamnb.features.sketch import HOSTS, PAGES, SKETCH_BYTES, WORDS, Hashed, HashedBatch, Sketches
from streamnb.jit.decorators import kernel, loop
from streamnb.layers.taught import BY_PAGE, CORRECTS, MACHINE, SPAM, Case, tally
from streamnb.policy.decide import Precedent
from streamnb.storage.ledger_rows import Row
from streamnb.text.senders import domain_of, key_of

_WAVE_LABELS = 500
"""How many of the latest labels on a wave's messages are read. One press on the page may give as many."""
_AGREEING = 2
"""A tenant's label decides only its own part of a wave, until this many tenants agree and none differs."""

_SPARE_WORDS = 1
"""A stranger's copy may lack a counter or a name. What lacks more may be good text that a spam borrowed."""

Kind = Literal["moderated", "reported", "doubted", "contrary"]
"""The groups of cases. Each of the first three exists once for all tenants, and once for each.

moderated  Moderators' labels.
reported   Reports of spam that hold their text for review.
doubted    Reports of spam that are too few for that.
contrary   Tenants' labels that went against a sure verdict of the shared model.
"""

_ROW = struct.Struct(f"={SKETCH_BYTES}s{len(Case.__struct_fields__)}q")
_COLUMNS = _ROW.size // 8
_ORDER, _REST, _FLAGS, _PLACES, _WORDS = (
    GROUP + Case.__struct_fields__.index(name) for name in ("order", "rest", "flags", "places", "words")
)
_NAME, _VERSION_REST, _ID, _DOMAIN, _IS_COMMON, _IS_KNOWN, _IS_MAIL = range(7)
"""What a look-up knows of a message: `Case.message` without the group; `Case.rest`, without which the name
does not count, since an author may choose the id; the keys of its id and of its authenticated domain, or -1;
and whether its text is common, its sender has a good record, and it is a mail."""
_FLUSHED_AT = 1000
_NOTHING, _RESEMBLING, _LACKING, _CONTAINED, _COMMON, _COPY, _SAME = range(7)
"""How near a message is to a case. It may resemble a spam but be `_LACKING` its advert or link, or be
`_CONTAINED` in it. `_COMMON` is a copy of a text that regulars have long been posting."""
_PRECEDENTS = {
    (_NOTHING, 0): Precedent(),
    (_RESEMBLING, 0): Precedent(not_rejected="resemblance"),
    (_RESEMBLING, SPAM): Precedent(not_accepted="resemblance"),
    (_LACKING, SPAM): Precedent(not_accepted="resemblance", not_rejected="resemblance"),
    (_CONTAINED, SPAM): Precedent(not_rejected="resemblance"),
    (_COPY, 0): Precedent(copy="ham", not_rejected="copy"),
    (_COPY, SPAM): Precedent(copy="spam"),
    (_COMMON, SPAM): Precedent(not_accepted="copy"),
    (_SAME, 0): Precedent(label="ham"),
    (_SAME, SPAM): Precedent(label="spam"),
}
"""By how near the closest moderator's label is, and its class."""


@lru_cache(maxsize=4096)
def group(kind: Kind, tenant: str | None = None) -> int:
    return key_of(f"{kind}\0{tenant or ''}")


def case_of(row: Row, kind: Kind, flags: int = 0, x: Hashed | None = None) -> Case:
    d, spam, id = row.document, row.label == "spam", zlib.crc32(row.id.encode()) + 1
    outline = x.outline if x else (0, 0, 0)
    last = flags + SPAM * spam, outline[PAGES if flags & BY_PAGE else HOSTS], outline[WORDS]
    claimed = domain_of(d.sender) if spam and d.sender and not d.authenticated else ""
    hidden_from = (key_of(claimed) if claimed else 0) if spam else id
    if kind != "moderated":
        tenant, giver = (None, row.tenant or "") if kind == "contrary" else (row.tenant, row.source)
        return Case(group(kind, tenant), 0, 0, 1, hidden_from, 2 * row.position - 1, key_of(giver), 0, *last)
    own, (most, rest) = group(kind, row.tenant), struct.unpack("<qi", bytes.fromhex(row.version))
    wave = key_of(row.wave) if row.wave and not flags & MACHINE else 0
    return Case(own, most ^ id ^ own, wave, 1, hidden_from, 2 * row.position, 0, rest, *last)


def _names(messages: Sequence[Message]) -> Ints:
    """A row for each message, with the columns `_NAME` to `_IS_MAIL`. The keys are those of `case_of`."""
    versions = np.frombuffer(bytes.fromhex("".join([m.version for m in messages])), "<i8,<i4")
    rows = np.zeros((len(messages), _IS_MAIL + 1), np.int64)
    rows[:, _ID] = [zlib.crc32(m.id.encode()) + 1 for m in messages]
    rows[:, _NAME], rows[:, _VERSION_REST], rows[:, _DOMAIN] = (
        versions["f0"] ^ rows[:, _ID],
        versions["f1"],
        -1,
    )
    for at, m in enumerate(messages):
        if m.vouched is not None or m.common or m.known or m.document.authenticated:
            domain = key_of(m.document.authenticated) if m.document.authenticated else -1
            rows[at, _DOMAIN:] = domain, m.common, m.known, m.vouched is not None
    return rows


class Precedents:
    """A sum over labels, like the model. The rows are in log order, whatever order they came in."""

    def __init__(self) -> None:
        self._index = Index(_COLUMNS)
        self._pending: dict[int, bytes] = {}
        """Rows that are yet to be put in their places, by order. Doing many at once is far cheaper."""
        self._sizes: Counter[int] = Counter()
        self._count = 0

    def add(self, case: Case, sketch: bytes, sign: int) -> None:
        sketch = b"" if case.flags & MACHINE else sketch
        self._pending[case.order] = _ROW.pack(sketch, *astuple(case if sign > 0 else replace(case, alive=0)))
        tally(self._sizes, case.group, sign)
        self._count += sign
        if len(self._pending) >= _FLUSHED_AT:
            self.flush()

    def flush(self) -> None:
        """A row that goes stays in its chains for a while, dead, since it may well come back."""
        if not self._pending:
            return
        new = np.frombuffer(b"".join(row for _, row in sorted(self._pending.items())), np.int64)
        self._pending.clear()
        rows, new = self._index.rows, new.reshape(-1, _COLUMNS)
        known = _update(rows, new)
        new = new[~known & (new[:, ALIVE] > 0)]
        in_order = not len(new) or not len(rows) or new[0, _ORDER] > rows[-1, _ORDER]
        if in_order and len(rows) < 1.25 * self._count + _FLUSHED_AT:
            self._index.extend(new)
        else:
            rows = np.concatenate([rows[rows[:, ALIVE] > 0], new])
            self._index.replace(rows[rows[:, _ORDER].argsort()])

    def near(self, sketch: bytes, group: int, at_least: float = RESEMBLES) -> list[Case]:
        """The group's cases that resemble a text, the latest first."""
        if group not in self._sizes:
            return []
        self.flush()
        return self._cases(self._index.near(sketch, group, at_least))

    def is_known_ham(self, sketch: bytes, tenant: str | None) -> bool:
        """Whether a moderator has labelled this very wording as ham."""
        groups = {group("moderated", tenant), group("moderated")}
        return any(not case.flags & SPAM for one in groups for case in self.near(sketch, one, 1.0))

    def _cases(self, rows: list[int]) -> list[Case]:
        return list(starmap(Case, self._index.rows[rows, GROUP:].tolist())) if rows else []

    def on(self, messages: Sequence[Message], batch: HashedBatch | None) -> list[Precedent]:
        """Without a batch, which only the default spam model has, wording is not compared."""
        if not self._count:
            return [Precedent()] * len(messages)
        self.flush()
        tenants = [message.tenant for message in messages]
        groups = np.zeros((len(messages), 4), np.int64)
        used = {tenant: self._groups(tenant) for tenant in set(tenants)}
        groups[:] = used[tenants[0]] if len(used) == 1 else list(map(used.__getitem__, tenants))
        names = _names(messages)
        sketches = batch.sketches if batch else np.zeros((len(messages), SKETCH_BYTES), np.uint8)
        outlines = batch.outlines if batch else np.zeros((len(messages), 3), np.int64)
        nearness, classes, reports, answers = _look_up(
            self._index.tables(), groups, names, sketches, outlines
        )
        found = list(map(_PRECEDENTS.__getitem__, zip(nearness.tolist(), classes.tolist(), strict=True)))
        for at in reports.nonzero()[0].tolist():
            found[at] = found[at]._replace(not_accepted="report")
        for at in answers.nonzero()[0].tolist():
            found[at] = found[at]._replace(reviewer="spam" if answers[at] & SPAM else "ham")
        waves: dict[str, list[Case]] = {}
        for at, message in enumerate(messages):
            if message.wave and message.wave not in waves:
                waves[message.wave] = self._cases(self._index.named(key_of(message.wave), _WAVE_LABELS))
            if cases := waves.get(message.wave or ""):
                # On Kafka a message may be remembered without its text, and then its wave is all there is.
                known = batch is not None and bool(batch.sketches[at].any())
                places = outlines[at, :WORDS].tolist()
                cases = [case for case in cases if not known or case.places in places]
                found[at] = _with_wave(found[at], cases, message.tenant)
        return found

    def _groups(self, tenant: str | None) -> list[int]:
        """The moderators' groups and the reporters', the tenant's own first. An empty one is 0."""
        kinds: tuple[Kind, Kind] = ("moderated", "reported")
        each = (one for kind in kinds for one in (group(kind, tenant) if tenant else 0, group(kind)))
        return [one if one in self._sizes else 0 for one in each]

    def dump(self) -> NDArray[np.uint8]:
        self.flush()
        rows = self._index.rows
        alive = rows if len(rows) == self._count else rows[rows[:, ALIVE] > 0]
        dump: NDArray[np.uint8] = alive.view(np.uint8).ravel()
        return dump

    def load(self, dump: NDArray[np.uint8]) -> None:
        self._index.replace(rows := dump.view(np.int64).reshape(-1, _COLUMNS))
        groups, sizes = np.unique(rows[:, GROUP], return_counts=True)
        self._sizes, self._count = Counter(dict(zip(groups.tolist(), sizes.tolist(), strict=True))), len(rows)


def warm_up() -> None:
    """Take a spare index through every kernel."""
    precedents, sketches, zero = Precedents(), np.ones((1, SKETCH_BYTES), np.uint8), np.zeros(1, np.int64)
    for order in range(_FLUSHED_AT):
        precedents.add(Case(group("moderated"), order + 1, order=order), sketches.tobytes(), 1)
    message = Message("", Document(), Document().version(), wave="a")
    precedents.on(
        [message], HashedBatch(np.zeros(0, np.uint32), zero, zero, sketches, np.zeros((1, 3), np.int64))
    )
    precedents.near(sketches.tobytes(), group("moderated"))
    Index().closest(sketches, RESEMBLES)


def _with_wave(found: Precedent, cases: Sequence[Case], tenant: str | None) -> Precedent:
    """Add the labels on a message's wave: the `cases` that lead to the same places, the latest first."""
    labels = {case.group: "spam" if case.flags & SPAM else "ham" for case in reversed(cases)}
    agreed = len(labels) >= _AGREEING and len(set(labels.values())) == 1
    label = labels.get(group("moderated", tenant)) or labels.get(group("moderated"))
    return found._replace(copy=label or (next(iter(labels.values())) if agreed else found.copy))


@kernel
def _update(rows: Ints, new: Ints) -> NDArray[np.bool_]:
    """Overwrite the rows that are there already, and say which those were. One whose keys have changed, as
    they may when a label is learned again, needs other chains: it dies, and counts as new."""
    known = np.zeros(len(new), np.bool_)
    for i in range(len(new)):
        low, high = 0, len(rows)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if rows[middle, _ORDER] < new[i, _ORDER] else (low, middle)
        if low < len(rows) and rows[low, _ORDER] == new[i, _ORDER]:
            known[i] = True
            for column in range(ALIVE):
                known[i] &= rows[low, column] == new[i, column]
            for column in range(ALIVE, _COLUMNS):
                rows[low, column] = new[i, column] * (known[i] or column == _ORDER)
    return known


@kernel
def _look_up(
    tables: nearby.Tables, groups: Ints, names: Ints, sketches: Sketches, outlines: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    """For each message: how near a moderator's label is, and its class; whether a report holds a copy; and
    the flags of the machine reviewer's label. The tenant's own labels come before the shared ones."""
    rows, keys = tables[0], np.empty(nearby.KEYS, np.uint64)
    nearness, classes, reports, answers = np.zeros((4, len(names)), np.int64)
    for d in range(len(names)):
        for own in groups[d, :2]:
            row = nearby.latest_named(tables, names[d, _NAME] ^ own) if own and not nearness[d] else -1
            if row >= 0 and rows[row, _REST] == names[d, _VERSION_REST]:
                if rows[row, _FLAGS] & MACHINE:
                    answers[d] = rows[row, _FLAGS]
                else:
                    nearness[d], classes[d] = _SAME, rows[row, _FLAGS] & SPAM
        asker = names[d, _ID], names[d, _DOMAIN]
        for at, own in enumerate(groups[d]):
            if own and not (nearness[d] if at < 2 else reports[d] or nearness[d] >= _COPY):
                row, share = nearby.closest(tables, sketches[d], own, asker, -1, keys)
                near = _nearness(rows[row], share, outlines[d], names[d]) if share >= RESEMBLES else _NOTHING
                if (
                    near == _COPY
                    and names[d, _IS_COMMON]
                    and rows[row, _FLAGS] & (SPAM | CORRECTS) == SPAM | CORRECTS
                ):
                    near = _COMMON
                if at < 2 and near:
                    nearness[d], classes[d] = near, rows[row, _FLAGS] & SPAM
                reports[d] = at >= 2 and near == _COPY
    return nearness, classes, reports, answers


@loop
def _nearness(case: Ints, share: float, outline: Ints, names: Ints) -> int:
    """What a message is to a case, with which it has this share of the wording in common."""
    spam, corrects, known, is_mail = (
        case[_FLAGS] & SPAM,
        case[_FLAGS] & CORRECTS,
        names[_IS_KNOWN],
        names[_IS_MAIL],
    )
    same_places = case[_PLACES] == outline[PAGES if case[_FLAGS] & BY_PAGE else HOSTS]
    shorter = outline[WORDS] < case[_WORDS] - (0 if known else _SPARE_WORDS)
    # A copy of ham needs all the wording or any good text would do as padding for a little spam.
    if share >= (COPY if spam or corrects else 1.0) and same_places and not (spam and shorter):
        return _COPY
    # The mails of one campaign differ in length. A good mail whose text the spam stole would lack its link.
    if is_mail and spam and (not corrects or (same_places and case[_PLACES] != 0)):
        return _RESEMBLING if corrects else _NOTHING
    if spam and shorter and share * case[_WORDS] >= COPY * outline[WORDS]:
        return _CONTAINED
    if not corrects:
        return _NOTHING
    lacks = shorter or (
        case[_PLACES] != 0 and (outline[HOSTS] == 0 or (case[_FLAGS] & BY_PAGE and not same_places))
    )
    return _LACKING if spam and lacks else _RESEMBLING
