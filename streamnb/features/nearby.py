"""An index of sketches, which finds those that are like another in constant time.

A sketch is cut into bands. Near-copies very likely have a band in common, and other messages very likely
none. Rows that share a band are chained, the latest first, and only the head of each chain is compared.
So what is found depends on the rows and their order alone, and a flood of copies slows nothing.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.features.folding import Ints
from streamnb.features.sketch import SKETCH_BYTES, Sketches, alike
from streamnb.jit.decorators import int64, kernel, loop, prefetch

RESEMBLES = 0.4
"""The share of wording in common. Changing two words in twelve leaves about 0.6; strangers have 0.1."""
COPY = 0.8
"""A copy has this much. layers/precedents.py says what else it needs."""

Links = NDArray[np.int32]
Slots = NDArray[np.uint64]
Tables = tuple[Ints, Sketches, Links, Slots]

GROUP, NAME, OTHER_NAME, ALIVE, HIDDEN_FROM, COLUMNS = range(SKETCH_BYTES // 8, SKETCH_BYTES // 8 + 6)
"""A row is a sketch and these numbers. It is found by its sketch within its group, and by each of two names
that is not 0, as long as it is alive. It may be hidden from one key. Further columns are the owner's."""
_BAND, _BANDS = 3, 16
"""Two texts that share half their wording have a band in common 88 times in 100, and with 60% of it, 98."""
KEYS = 1 + _BANDS
"""Of a sketch: one for the whole, by which an equal one is found at once, and one for each band."""
_CHAINS = KEYS + 2
DEPTH = 12
"""How many rows of a chain are compared."""
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)
_FULL = 0.75
_SLOTS_PER_ROW = 6
"""To begin with. Distinct texts need up to four times as many."""


class Index:
    def __init__(self, columns: int = COLUMNS) -> None:
        self.replace(np.zeros((0, columns), np.int64))

    def replace(self, rows: Ints) -> None:
        self.rows = self._room = rows
        self._links = np.empty((len(rows), _CHAINS), np.int32)
        self._slots = np.zeros(1024 + _SLOTS_PER_ROW * len(rows), np.uint64)
        """Each holds 32 bits of a key, and the latest row that has the key."""
        self._linked = self._used = 0

    def extend(self, rows: Ints) -> None:
        start, end = len(self.rows), len(self.rows) + len(rows)
        if end > len(self._room):
            room, links = np.empty((2 * end, rows.shape[1]), np.int64), np.empty((2 * end, _CHAINS), np.int32)
            room[:start], links[: self._linked] = self.rows, self._links[: self._linked]
            self._room, self._links = room, links
        self._room[start:end] = rows
        self.rows = self._room[:end]

    def add(self, sketches: Sketches) -> None:
        """`extend` for bare sketches."""
        rows = np.zeros((len(sketches), COLUMNS), np.int64)
        rows[:, :GROUP], rows[:, ALIVE] = sketches.view(np.int64), 1
        self.extend(rows)

    def tables(self) -> Tables:
        """For `closest` and the other loops. Rows are chained only now, so an unused index costs little."""
        sketches = self._room.view(np.uint8)
        while self._linked < len(self.rows):
            if self._used + _CHAINS > _FULL * len(self._slots):
                self._slots = _spread(self._slots, len(self._slots) * 3 // 2)
            tables, end = (self._room, sketches, self._links, self._slots), len(self.rows)
            self._linked, self._used = _link(tables, self._linked, end, self._used)
        return self._room, sketches, self._links, self._slots

    def closest(self, sketches: Sketches, at_least: float, group: int = 0, *, latest: bool = False) -> Ints:
        """For each sketch, the most alike row of the group that has this likeness, or -1.

        With `latest`, the sketches are those of the last rows, and each is compared with earlier ones only.
        """
        first = len(self.rows) - len(sketches) if latest else -1
        return _closest_all(self.tables(), sketches, group, at_least, first)

    def near(self, sketch: bytes, group: int, at_least: float) -> list[int]:
        """The rows that have this likeness, the latest first."""
        return sorted(
            set(_near(self.tables(), np.frombuffer(bytearray(sketch), np.uint8), group, at_least).tolist()),
            reverse=True,
        )

    def named(self, name: int, limit: int) -> list[int]:
        """The latest rows that have this as their `OTHER_NAME`."""
        rows: list[int] = _named(self.tables(), name, limit).tolist()
        return rows


@loop
def _mixed(state: np.uint64, value: int) -> np.uint64:
    state = (state ^ np.uint64(value)) * _MIX
    return state ^ state >> _HALF


@loop
def _key(sketch: Sketches, group: int, chain: int) -> np.uint64:
    """0 if there is too little there: short texts would meet by chance in nearly empty bands."""
    key, filled = _mixed(_mixed(np.uint64(chain + 1), 0), group), 0
    if chain:
        at = _BAND * (chain - 1)
        a, b, c = int64(sketch[at]), int64(sketch[at + 1]), int64(sketch[at + 2])
        key, filled = _mixed(key, a << 16 | b << 8 | c), (a > 0) + (b > 0) + (c > 0) - 1
    else:
        for word in sketch[:SKETCH_BYTES].view(np.int64):
            key, filled = _mixed(key, word), filled + (word != 0)
    return (key * _MIX >> _HALF | np.uint64(1)) * np.uint64(filled > 0)


@loop
def _name_key(name: int, chain: int) -> np.uint64:
    return (_mixed(np.uint64(chain), name) * _MIX >> _HALF | np.uint64(1)) * np.uint64(name != 0)


@loop
def _home(slots: Slots, key: np.uint64) -> np.uint64:
    return key * np.uint64(len(slots)) >> _HALF


@loop
def _slot(slots: Slots, key: np.uint64) -> int:
    """Where the key is, or else the free slot where it belongs."""
    at = int64(_home(slots, key))
    while slots[at] and slots[at] >> _HALF != key:
        at = at + 1 if at + 1 < len(slots) else 0
    return at


@loop
def _head(slots: Slots, key: np.uint64) -> int:
    """The latest row that has the key, or -1."""
    return int64(slots[_slot(slots, key)] & _LOW) - 1 if key else -1


@kernel
def _spread(old: Slots, size: int) -> Slots:
    slots = np.zeros(size, np.uint64)
    for entry in old:
        if entry:
            slots[_slot(slots, entry >> _HALF)] = entry
    return slots


@kernel
def _link(tables: Tables, row: int, end: int, used: int) -> tuple[int, int]:
    """Chain the rows up to `end`, or until the slots are full. Returns the next row, and the used slots."""
    rows, sketches, links, slots = tables
    keys = np.empty(_CHAINS, np.uint64)
    while row < end and used + _CHAINS <= _FULL * len(slots):
        _find_keys(slots, sketches[row], rows[row, GROUP], keys)
        for chain in range(KEYS, _CHAINS):
            keys[chain] = _name_key(rows[row, NAME + chain - KEYS], chain)
        for chain in range(_CHAINS):
            links[row, chain] = -1
            if keys[chain]:
                at = _slot(slots, keys[chain])
                earlier = int64(slots[at] & _LOW) - 1
                if earlier != row:  # or two of its keys are equal by chance, and the chain would be a ring
                    links[row, chain], used = earlier, used + (earlier < 0)
                    slots[at] = keys[chain] << _HALF | np.uint64(row + 1)
        row += 1
    return row, used


@loop
def _find_keys(slots: Slots, sketch: Sketches, group: int, keys: Slots) -> None:
    for chain in range(KEYS):
        keys[chain] = _key(sketch, group, chain)
        prefetch(np.uint64(slots.ctypes.data) + np.uint64(8) * _home(slots, keys[chain]))


@loop
def closest(
    tables: Tables, sketch: Sketches, group: int, asker: tuple[int, int], own: int, keys: Slots
) -> tuple[int, float]:
    """The most alike row, the latest of equals, and its likeness. If the sketch is that of the row `own`,
    and not -1, only earlier rows count. `keys` is room for `KEYS` numbers."""
    rows, sketches, links, slots = tables
    found, best = -1, 0.0
    if own < 0:
        _find_keys(slots, sketch, group, keys)
    for chain in range(KEYS):
        row, left = _head(slots, keys[chain]) if own < 0 else int64(links[own, chain]), DEPTH
        while row >= 0 and left and best < 1:
            if rows[row, ALIVE] and rows[row, GROUP] == group and rows[row, HIDDEN_FROM] not in asker:
                share, left = alike(sketch, sketches[row]), left - 1
                if share > best or (share == best and row > found):
                    found, best = row, share
            row = links[row, chain]
        if best == 1:
            break
    return found, best


@loop
def latest_named(tables: Tables, name: int) -> int:
    """The latest row that has this `NAME`, or -1."""
    rows, _, links, slots = tables
    row = _head(slots, _name_key(name, KEYS))
    while row >= 0 and not (rows[row, ALIVE] and rows[row, NAME] == name):
        row = links[row, KEYS]
    return row


@kernel
def _closest_all(tables: Tables, sketches: Sketches, group: int, at_least: float, first: int) -> Ints:
    found, keys = np.empty(len(sketches), np.int64), np.empty(KEYS, np.uint64)
    for d in range(len(sketches)):
        row, share = closest(tables, sketches[d], group, (-1, -1), -1 if first < 0 else first + d, keys)
        found[d] = row if share >= at_least else -1
    return found


@kernel
def _near(tables: Tables, sketch: Sketches, group: int, at_least: float) -> Ints:
    rows, sketches, links, slots = tables
    found, count, keys = np.empty(KEYS * DEPTH, np.int64), 0, np.empty(KEYS, np.uint64)
    _find_keys(slots, sketch, group, keys)
    for chain in range(KEYS):
        row, left = _head(slots, keys[chain]), DEPTH
        while row >= 0 and left:
            if rows[row, ALIVE] and rows[row, GROUP] == group:
                found[count], left = row, left - 1
                count += alike(sketch, sketches[row]) >= at_least
            row = links[row, chain]
    return found[:count]


@kernel
def _named(tables: Tables, name: int, limit: int) -> Ints:
    rows, _, links, slots = tables
    found, count, row = np.empty(limit, np.int64), 0, _head(slots, _name_key(name, KEYS + 1))
    while row >= 0 and count < limit:
        found[count] = row
        count += rows[row, ALIVE] and rows[row, OTHER_NAME] == name
        row = links[row, KEYS + 1]
    return found[:count]
