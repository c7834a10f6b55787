"""Find the elements that a selector matches.

Each test is made on all elements at once, and gives an array of truths. Nothing backtracks, so the cost is
the number of tests times the number of elements.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from streamnb.jit.decorators import kernel
from streamnb.mail.html import tag_row as c
from streamnb.mail.html.elements import name_hash
from streamnb.mail.html.selectors import Attribute, Named, Nested, Nth, Selector, Test, parse
from streamnb.mail.html.tokens import TEXT_END, Ints, Tokens, attribute_values, name_key
from streamnb.mail.html.tree import HTML, ITS_ROW, OWNER, PARENT, TAG
from streamnb.mail.work_limit import Budget

Mask = NDArray[np.bool_]

_ELEMENTS_PER_STEP = 400
_BYTES_PER_STEP = 250
_TEMPLATE = name_hash("template")
_CLASS_OR_ID = re.compile(r"([.#])([A-Za-z_][\w-]*+)(?![^\s.#:>+~])", re.A)
_HAS_SYNTAX = re.compile(r"[(\[\\/]")
_COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    "": lambda *_: True,
    "=": str.__eq__,
    "~=": lambda value, wanted: wanted in value.split(" ") and wanted != "",
    "|=": lambda value, wanted: f"{value}-".startswith(f"{wanted}-"),
    "^=": lambda value, wanted: value.startswith(wanted) and wanted != "",
    "$=": lambda value, wanted: value.endswith(wanted) and wanted != "",
    "*=": lambda value, wanted: wanted in value and wanted != "",
}


class Matcher:
    """The elements of one page. Element 0 stands for "no such element", and is false in every mask."""

    def __init__(
        self, tokens: Tokens, tag_rows: Ints, elements: Ints, runs: Ints, quirks: bool, budget: Budget
    ) -> None:
        self._html, self._tags, self._runs = tokens.html, tokens.tags, runs
        self._quirks, self._budget = quirks, budget
        self.parents, self._tag_of = elements[:, PARENT].copy(), elements[:, TAG].copy()
        self._names: Ints = tag_rows[:, c.NAME].take(elements[:, ITS_ROW])
        # What a template holds is not part of the page.
        self.parents[self._names.take(self.parents) == _TEMPLATE] = 0
        self._all = np.ones(len(elements), np.bool_)
        self._all[0] = False
        self._values: dict[str, tuple[list[str], Ints]] = {}
        self._marks: dict[str, dict[str, list[int]]] = {}

    def spend(self, passes: int) -> None:
        """Pay for going over all elements so many times."""
        self._budget.spend(passes * (2 + len(self._all) // _ELEMENTS_PER_STEP))

    def select(self, source: str) -> list[tuple[Mask, int]]:
        """The elements and the specificity of each selector of a rule that matches any."""
        self._budget.spend(2 + len(source) // 8)
        # Most of a template's rules are for classes that this mail does not use, and need no parsing.
        if not _HAS_SYNTAX.search(source) and not any(map(self._may_match, source.split(","))):
            return []
        self._budget.spend_on_css(source)
        found = ((self._match(selector), selector.specificity) for selector in parse(source))
        return [(mask, specificity) for mask, specificity in found if np.count_nonzero(mask)]

    def _may_match(self, source: str) -> bool:
        return all(self._marked(sign, word) for sign, word in _CLASS_OR_ID.findall(source))

    def _match(self, selector: Selector) -> Mask:
        mask = self._compound(selector.steps[0][1])
        for combinator, tests in selector.steps[1:]:
            if not np.count_nonzero(mask):
                break
            mask = _follow(mask, *self._links(combinator)) & self._compound(tests)
        return mask

    def _has(self, selector: Selector) -> Mask:
        mask = self._all
        for combinator, tests in reversed(selector.steps):
            mask = _follow_back(mask & self._compound(tests), *self._links(combinator))
        return mask

    def _links(self, combinator: str) -> tuple[Ints, bool]:
        """Where a combinator leads from each element, and whether it may go on from there."""
        self.spend(2)
        return self.parents if combinator in " >" else self._previous, combinator in " ~"

    def _compound(self, tests: tuple[Test, ...]) -> Mask:
        mask = self._all
        self.spend(1 + 2 * len(tests))
        for test in tests:
            mask = mask & self._test(test)
        return mask

    def _any(self, selectors: tuple[Selector, ...], match: Callable[[Selector], Mask]) -> Mask:
        mask = np.zeros(len(self._all), np.bool_)
        for selector in selectors:
            mask |= match(selector)
        return mask

    def _test(self, test: Test) -> Mask:
        match test:
            case Named(name):
                return np.equal(self._names, name_hash(name))
            case Attribute():
                return self._attribute(test)
            case Nth():
                return self._nth(test)
            case Nested("root"):
                return np.equal(np.arange(len(self._all)), HTML)
            case Nested("empty"):
                self.spend(8)
                mask = self._all.copy()
                lengths = np.diff(self._tags[:, TEXT_END], prepend=0, append=2**30)
                mask[self.parents] = mask[self._runs[lengths[: len(self._runs)] > 0, OWNER]] = False
                return mask
        mask = self._any(test.selectors, self._has if test.name == "has" else self._match)
        return ~mask if test.name == "not" else mask

    def _attribute(self, test: Attribute) -> Mask:
        values, numbers = self._column(test.name)
        matching = np.zeros(len(values) + 1, np.bool_)
        if test.operator in (".", "#"):
            found = self._marked(test.operator, test.value)
            self._budget.spend(len(found) // 8)
        else:
            self._budget.spend(len(values) // 2 + sum(map(len, values)) // 32)
            fold, compare = str.lower if test.any_case else str, _COMPARISONS[test.operator]
            wanted = fold(test.value)
            found = [i for i, value in enumerate(values) if compare(fold(value), wanted)]
        matching[found] = True
        return matching.take(numbers)

    def _column(self, name: str) -> tuple[list[str], Ints]:
        """The distinct values of an attribute, and which of them each element has, or -1."""
        if name not in self._values:
            self._budget.spend(20 + len(self._html) // _BYTES_PER_STEP)
            having, joined = attribute_values(self._html, self._tags, name_key(name))
            self._budget.spend(len(having) // 4)
            given = joined.tobytes().decode(errors="replace").split("\0")[:-1]
            numbering = {value: i for i, value in enumerate(dict.fromkeys(given))}
            numbers = np.full(len(self._tags) + 1, -1, np.int32)
            numbers[having] = list(map(numbering.__getitem__, given))
            self._values[name] = list(numbering), numbers.take(self._tag_of)
        return self._values[name]

    def _marked(self, sign: str, word: str) -> list[int]:
        """The numbers of the values that hold a class (`.`) or are an id (`#`)."""
        fold = str.lower if self._quirks else str
        if sign not in self._marks:
            index = self._marks[sign] = defaultdict(list)
            for i, value in enumerate(self._column("class" if sign == "." else "id")[0]):
                self._budget.spend(1 + value.count(" ") // 2)
                for mark in fold(value).split(" ") if sign == "." else [fold(value)]:
                    index[mark].append(i)
        return self._marks[sign].get(fold(word), [])

    @cached_property
    def _previous(self) -> Ints:
        return _previous_siblings(self.parents)

    def _nth(self, test: Nth) -> Mask:
        self.spend(40 if test.of_type else 10)
        groups = self.parents
        if test.of_type:
            pairs = self.parents.astype(np.int64) << 32 | self._names
            groups = np.unique(pairs, return_inverse=True)[1].astype(np.int32)
        counted = self._all if test.among is None else self._any(test.among, self._match)
        beyond = _places(counted, groups, test.from_end) - test.first
        if test.step == 0:
            return counted & np.equal(beyond, 0)
        return counted & np.equal(beyond % test.step, 0) & (beyond // test.step >= 0)


@kernel
def _follow(mask: Mask, links: Ints, repeatedly: bool) -> Mask:
    """The elements whose parent or previous sibling, as `links` has it, is in the mask."""
    out = np.zeros(len(mask), np.bool_)
    for i in range(1, len(mask)):
        out[i] = mask[links[i]] | (repeatedly & out[links[i]])
    return out


@kernel
def _follow_back(mask: Mask, links: Ints, repeatedly: bool) -> Mask:
    """The elements that are the parent or previous sibling of one in the mask."""
    out = np.zeros(len(mask), np.bool_)
    for i in range(len(mask) - 1, 0, -1):
        out[links[i]] |= mask[i] | (repeatedly & out[i])
    out[0] = False
    return out


@kernel
def _previous_siblings(parents: Ints) -> Ints:
    previous, latest = np.zeros(len(parents), np.int32), np.zeros(len(parents), np.int32)
    for i in range(1, len(parents)):
        previous[i], latest[parents[i]] = latest[parents[i]], i
    return previous


@kernel
def _places(counted: Mask, groups: Ints, from_end: bool) -> NDArray[np.int64]:
    """The place of each counted element in its group, from 1."""
    places, totals = np.zeros(len(groups), np.int64), np.zeros(len(groups), np.int32)
    for j in range(1, len(groups)):
        i = len(groups) - j if from_end else j
        totals[groups[i]] += counted[i]
        places[i] = totals[groups[i]]
    return places
