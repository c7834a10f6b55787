"""Apply a page's style sheets to its elements, the weakest declaration first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from streamnb.jit.decorators import kernel
from streamnb.mail.html import tag_row as c
from streamnb.mail.html.elements import INLINE, INLINE_IMPORTANT, declarations_of
from streamnb.mail.html.properties import declared
from streamnb.mail.html.selector_matching import Mask, Matcher
from streamnb.mail.html.sheets import Sheets
from streamnb.mail.html.tokens import Ints
from streamnb.mail.work_limit import Budget, OverBudgetError

_IMPORTANT = re.compile(r"!\s*+important$", re.I)
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)\s*+(?:,((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+))?\)")
_MOST_SUBSTITUTIONS = 16  # in one declaration; variables that name each other would go on for ever


class _Applied(NamedTuple):
    """A declaration, and the elements that it is for."""

    rank: tuple[int, tuple[int, ...], int]
    """Its strength, its layer and its selector's specificity. Of equals, the later one wins."""
    source: str
    mask: Mask


class Cascade:
    """Gives each element a row of its own, which starts as that of its tag."""

    def __init__(self, matcher: Matcher, row_of: Ints, quirks: bool, budget: Budget) -> None:
        self._matcher, self._row_of, self._quirks, self._budget = matcher, row_of, quirks, budget
        self._applied: list[_Applied] = []
        self._variables: dict[str, tuple[list[str], Ints]] = {}

    def read(self, sheets: list[str], listing: str) -> bool:
        """Match the sheets' rules, and what `style` attributes do with variables. Returns if any matched."""
        reader = Sheets(self._budget)
        for sheet in sheets:
            for rule in reader.rules(sheet):
                for mask, specificity in self._matcher.select(rule.selectors):
                    for source in rule.declarations:
                        self._add(source, mask, 1, rule.layer, specificity)
        for number, tag in enumerate(listing.split("\n") if "--" in listing else ()):
            if "--" in tag:
                self._matcher.spend(1)
                mask = self._row_of == number
                for source in declarations_of(tag):
                    self._add(source, mask, INLINE, (), 0)
        self._applied.sort(key=lambda applied: applied.rank)
        return bool(self._applied)

    def _add(self, source: str, mask: Mask, strength: int, layer: tuple[int, ...], specificity: int) -> None:
        self._budget.spend(2 + len(source) // 32)
        if "!" in source:
            self._budget.spend_on_css(source)
            if _IMPORTANT.search(source) or declared[self._quirks](source)[1]:
                strength, layer = strength + INLINE_IMPORTANT - INLINE, tuple(-rank for rank in layer)
        self._applied.append(_Applied((strength, layer, specificity), source, mask))

    def rows(self, tag_rows: Ints) -> Ints:
        """One row for each element. Past the budget, it has the declarations that were applied until then."""
        rows = tag_rows[self._row_of, : c.COLUMNS]
        with suppress(OverBudgetError):
            for (strength, _, _), source, mask in self._applied:
                if source.startswith("--"):
                    continue
                for text, elements in self._substituted(source, mask, _MOST_SUBSTITUTIONS):
                    self._budget.spend_on_css(text)
                    settings = declared[self._quirks](text)[0]
                    if not settings and text is not source:
                        settings = declared[self._quirks](f"{text.partition(':')[0]}:unset")[0]
                    self._matcher.spend(len(settings))
                    for column, value in settings:
                        _set(rows, elements, self._row_of, tag_rows, strength, column, value)
        return rows

    def _substituted(self, source: str, mask: Mask, allowed: int) -> Iterator[tuple[str, Mask]]:
        """The declaration with its variables filled in, for each group of elements that agree on them."""
        found = _VARIABLE.search(source) if allowed and "var(" in source else None
        if found is None:
            yield source, mask
            return
        values, numbers = self._variable(found[1])
        self._matcher.spend(8)
        for number in np.flatnonzero(np.bincount(numbers[mask])):
            value = values[number] if number else found[2] or "?"  # which no property takes
            self._matcher.spend(2)
            self._budget.spend(len(source) + len(value))
            text = f"{source[: found.start()]} {value} {source[found.end() :]}"
            yield from self._substituted(text, mask & (numbers == number), allowed - 1)

    def _variable(self, name: str) -> tuple[list[str], Ints]:
        """The values of a custom property, and which of them each element has; 0 for none."""
        if name not in self._variables:
            self._budget.spend(len(self._applied) // 4)
            values, numbers = [""], np.zeros(len(self._row_of), np.int32)
            for _, source, mask in self._applied:
                if source.startswith(name) and source.partition(":")[0].rstrip() == name:
                    self._matcher.spend(2)
                    numbers[mask] = len(values)
                    values.append(_IMPORTANT.sub("", source.partition(":")[2]))
            _inherit(numbers, self._matcher.parents)
            self._variables[name] = values, numbers
        return self._variables[name]


@kernel
def _set(
    rows: Ints, mask: Mask, row_of: Ints, tag_rows: Ints, strength: int, column: int, value: int
) -> None:
    for i in range(len(mask)):
        if mask[i] and tag_rows[row_of[i], c.STRENGTHS + column] <= strength:
            rows[i, column] = value


@kernel
def _inherit(numbers: Ints, parents: Ints) -> None:
    for i in range(len(numbers)):
        numbers[i] = numbers[i] or numbers[parents[i]]
