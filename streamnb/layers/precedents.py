"""The one index of labelled messages, by their wording and links, and what it says of a new message.

Cases are kept in groups, so that no number of reports, or of other tenants' labels, hides a moderator's.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from streamnb.compiled import kernel
from streamnb.document import Document
from streamnb.features import nearby
from streamnb.features.folding import Ints
from streamnb.features.nearby import ALIVE, COPY, GROUP, RESEMBLES, Index
from streamnb.features.sketch import SKETCH_BYTES, HashedBatch, Sketches
from streamnb.layers.taught import BELIEVED, CORRECTS, LONE, SPAM, Case, key_of, tally
from streamnb.message import Message
from streamnb.policy.decide import Precedent
from streamnb.storage.ledger import Row

_WAVE_LABELS = 64
"""How many of the latest labels on a wave's messages are read."""
_AGREEING = 2
"""A tenant's label decides only its own part of a wave, until this many tenants agree and none differs."""

Kind = Literal["moderated", "reported", "contrary"]
"""Moderators' labels and users' reports, each for one tenant or for all; and tenants' labels that went
against the shared model."""

_ROW = struct.Struct(f"={SKETCH_BYTES}s{len(Case._fields)}q")
_COLUMNS = _ROW.size // 8
_ORDER, _REST, _LINKS, _FLAGS = (GROUP + Case._fields.index(n) for n in ("order", "rest", "links", "flags"))
_FLUSHED_AT = 1000
_NOTHING, _RESEMBLING, _COPY, _SAME = range(4)
_PRECEDENTS = {
    (_NOTHING, 0): Precedent(),
    (_RESEMBLING, 0): Precedent(not_rejected="resemblance"),
    (_RESEMBLING, SPAM): Precedent(not_accepted="resemblance"),
    (_COPY, 0): Precedent(copy="ham", not_rejected="copy"),
    (_COPY, SPAM): Precedent(copy="spam"),
    (_SAME, 0): Precedent(label="ham"),
    (_SAME, SPAM): Precedent(label="spam"),
}
"""By how near the closest moderator's label is, and its class."""


@lru_cache(maxsize=4096)
def group(kind: Kind, tenant: str | None = None) -> int:
    return key_of(f"{kind}\0{tenant or ''}")


def case_of(row: Row, kind: Kind, flags: int, *, voice: int = 0, links: int = 0) -> Case:
    """For a moderator's label or a report."""
    own, spam, id = group(kind, row.tenant), row.label == "spam", zlib.crc32(row.id.encode()) + 1
    most, rest = struct.unpack("<qi", bytes.fromhex(row.version))
    wave = key_of(row.wave) if row.wave and kind == "moderated" else 0
    hidden_from, order = 0 if spam else id, 2 * row.position
    return Case(own, most ^ id ^ own, wave, 1, hidden_from, order, voice, rest, links, flags + SPAM * spam)


def _names(messages: Sequence[Message]) -> Ints:
    """For each message, as in `case_of`: its name less the group, the rest of its version, and its id's key.

    An author may choose the id, so a name only counts along with that rest.
    """
    versions = np.frombuffer(bytes.fromhex("".join([m.version for m in messages])), "<i8,<i4")
    ids = np.fromiter(map(zlib.crc32, [m.id.encode() for m in messages]), np.int64, len(messages)) + 1
    return np.column_stack([versions["f0"] ^ ids, versions["f1"], ids])


class Precedents:
    """A sum over labels, like the model. The rows are in log order, whatever order they came in."""

    def __init__(self) -> None:
        self._index = Index(_COLUMNS)
        self._pending: dict[int, bytes] = {}
        """Rows that are yet to be put in their places, by order. Doing many at once is far cheaper."""
        self._sizes: Counter[int] = Counter()
        self._count = 0

    def add(self, case: Case, sketch: bytes, sign: int) -> None:
        self._pending[case.order] = _ROW.pack(sketch, *(case if sign > 0 else case._replace(alive=0)))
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

    def near(self, sketch: Sketches, group: int) -> list[Case]:
        """The group's cases that resemble a text, the latest first."""
        if group not in self._sizes:
            return []
        self.flush()
        return self._cases(self._index.near(sketch, group, RESEMBLES))

    def resembling(self, sketches: Sketches, group: int) -> list[int]:
        """The indexes of those sketches that any case of the group resembles."""
        if group not in self._sizes:
            return []
        self.flush()
        found: list[int] = np.flatnonzero(self._index.closest(sketches, RESEMBLES, group) >= 0).tolist()
        return found

    def is_known_ham(self, sketch: Sketches, tenant: str | None) -> bool:
        groups = {group("moderated", tenant), group("moderated")} & self._sizes.keys()
        self.flush()
        rows = [row for one in groups for row in self._index.near(sketch, one, 1.0)]
        return any(not self._index.rows[row, _FLAGS] & SPAM for row in rows)

    def _cases(self, rows: list[int]) -> list[Case]:
        return list(map(Case._make, self._index.rows[rows, GROUP:].tolist())) if rows else []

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
        links = batch.links if batch else np.zeros(len(messages), np.int64)
        nearness, classes, orders, reported = _look_up(self._index.tables(), groups, names, sketches, links)
        found = list(map(_PRECEDENTS.__getitem__, zip(nearness.tolist(), classes.tolist(), strict=True)))
        for at in reported.nonzero()[0].tolist():
            name, _, id = names[at].tolist()
            near = (case for one in groups[at, 2:].tolist() for case in self.near(sketches[at], one))
            reports = [case for case in near if case.hidden_from != id or case.message == name ^ case.group]
            found[at] = _with_reports(found[at], sorted(reports, key=lambda case: -case.order), orders[at])
        waves: dict[str, dict[int, str]] = {}
        for at, message in enumerate(messages):
            if message.wave:
                labels = waves.get(message.wave) or waves.setdefault(
                    message.wave, self._on_wave(message.wave)
                )
                found[at] = _with_wave(found[at], labels, message.tenant) if labels else found[at]
        return found

    def _groups(self, tenant: str | None) -> list[int]:
        """The moderators' groups and the reporters', the tenant's own first. An empty one is 0."""
        kinds: tuple[Kind, Kind] = ("moderated", "reported")
        each = (one for kind in kinds for one in (group(kind, tenant) if tenant else 0, group(kind)))
        return [one if one in self._sizes else 0 for one in each]

    def _on_wave(self, wave: str) -> dict[int, str]:
        """The latest label of each group."""
        cases = reversed(self._cases(self._index.named(key_of(wave), _WAVE_LABELS)))
        return {case.group: "spam" if case.flags & SPAM else "ham" for case in cases}

    def dump(self) -> NDArray[np.uint8]:
        self.flush()
        rows = self._index.rows
        dump: NDArray[np.uint8] = rows[rows[:, ALIVE] > 0].view(np.uint8).ravel()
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
    precedents.on([message], HashedBatch(np.zeros(0, np.uint32), zero, zero, zero, sketches))
    precedents.near(sketches[0], group("moderated"))
    precedents.resembling(sketches, group("moderated"))


def _with_reports(found: Precedent, reports: Sequence[Case], moderated: int) -> Precedent:
    """The latest report that was believed bounds the action, unless a moderator has spoken since."""
    believed = [case for case in takewhile(lambda c: c.order > moderated, reports) if case.flags & BELIEVED]
    if not believed:
        return found
    agreeing = list(takewhile(lambda case: case.flags & SPAM == believed[0].flags & SPAM, believed))
    if not any(case.flags & CORRECTS for case in agreeing):
        return found
    if not agreeing[0].flags & SPAM:
        return found._replace(not_rejected=found.not_rejected or "report")
    alone = all(case.flags & LONE for case in agreeing)
    return found._replace(not_accepted="report", not_rejected="report" if alone else found.not_rejected)


def _with_wave(found: Precedent, labels: dict[int, str], tenant: str | None) -> Precedent:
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
    tables: nearby.Tables, groups: Ints, names: Ints, sketches: Sketches, links: Ints
) -> tuple[Ints, Ints, Ints, NDArray[np.bool_]]:
    """For each message: how near a moderator's label is, its class and its order; and whether a report
    resembles the message. The tenant's own labels come before the shared ones."""
    rows, keys, reported = tables[0], np.empty(nearby.KEYS, np.uint64), np.zeros(len(names), np.bool_)
    nearness, classes, orders = np.zeros((3, len(names)), np.int64)
    for d in range(len(names)):
        for own in groups[d, :2]:
            row = nearby.latest_named(tables, names[d, 0] ^ own) if own and not nearness[d] else -1
            if row >= 0 and rows[row, _REST] == names[d, 1]:
                nearness[d], classes[d] = _SAME, rows[row, _FLAGS] & SPAM
        for own in groups[d, :2]:
            if own and not nearness[d]:
                row, share = nearby.closest(tables, sketches[d], own, names[d, 2], -1, keys)
                if share >= RESEMBLES:
                    flags, orders[d] = rows[row, _FLAGS], rows[row, _ORDER]
                    # Or else any good text would do as padding for a little spam.
                    needed = COPY if flags & (SPAM | CORRECTS) else 1.0
                    if share >= needed and rows[row, _LINKS] == links[d]:
                        nearness[d], classes[d] = _COPY, flags & SPAM
                    elif flags & CORRECTS:
                        nearness[d], classes[d] = _RESEMBLING, flags & SPAM
        for own in groups[d, 2:]:
            if own and nearness[d] < _COPY:
                reported[d] |= nearby.closest(tables, sketches[d], own, -1, -1, keys)[1] >= RESEMBLES
    return nearness, classes, orders, reported
