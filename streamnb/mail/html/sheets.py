"""List the rules of a page's style sheets that are in force on the reader's screen."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from streamnb.mail.html.conditions import holds
from streamnb.mail.html.elements import attributes_of
from streamnb.mail.html.syntax import cost_of_cutting, matters, pieces
from streamnb.mail.work_limit import Budget

_AT_RULE = re.compile(r"@([\w-]*+)(.*)", re.S)
_HTML_COMMENT = re.compile(r"(?:(?:<!--|-->|/\*\*/)\s*+)*+")
_UNLAYERED = 2**30


class Rule(NamedTuple):
    selectors: str
    layer: tuple[int, ...]
    """Sorts as `@layer` ranks ordinary declarations. Important ones rank the other way round."""
    declarations: list[str]


class _Block(NamedTuple):
    """Where a piece of a sheet stands."""

    selectors: str = ""
    layer: tuple[str, ...] = ()
    in_force: bool = True


class Sheets:
    """The sheets of one page, which share their layers."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._layers: dict[tuple[str, ...], int] = {}

    def rules(self, listed: str) -> Iterator[Rule]:
        """The rules, with their declarations that matter, of a sheet as `tokenize` lists it."""
        tag, _, source = listed.partition("\n")
        attributes = attributes_of(tag)[1]
        self._budget.spend(10 + 2 * cost_of_cutting(source))
        if attributes.get("type", "") not in ("", "text/css") or not self._holds(attributes.get("media", "")):
            return
        blocks, declarations, stray = [_Block()], list[str](), ""
        for piece, end in pieces(source):
            block = blocks[-1]
            if len(blocks) == 1 and piece.startswith(("<", "-")):
                piece = _HTML_COMMENT.sub("", piece, count=1)
            if end != "{" and block.selectors:
                if block.in_force and matters(piece):
                    declarations.append(piece)
            elif end == ";" and piece.startswith("@") and not stray:
                if block.in_force and piece[:7].lower() == "@layer ":
                    for name in piece[7:].split(","):
                        self._rank(block.layer + tuple(name.strip().split(".")))
            elif end == ";" or (end == "}" and len(blocks) == 1):
                stray = end  # It becomes part of the next selector, and spoils that.
                continue
            if end != ";" and declarations:
                yield Rule(block.selectors, self._rank(block.layer), declarations)
                declarations = []
            if end == "{":
                blocks.append(self._enter(block, stray + piece))
            elif end == "}":
                blocks.pop()
            stray = ""
        if declarations:  # The end of the sheet closes all blocks.
            yield Rule(blocks[-1].selectors, self._rank(blocks[-1].layer), declarations)

    def _enter(self, outer: _Block, prelude: str) -> _Block:
        if not outer.in_force or not prelude:
            return outer._replace(in_force=False)
        if found := _AT_RULE.match(prelude):
            name, rest = found[1].lower(), found[2].strip()
            if name == "layer":
                layer = outer.layer + tuple((rest or f" {len(self._layers)}").split("."))
                self._rank(layer)
                return outer._replace(layer=layer)
            known = name in ("media", "supports")
            return outer._replace(in_force=known and self._holds(rest, name == "supports"))
        if outer.selectors:
            self._budget.spend(prelude.count(","))
            prelude = ",".join(part if "&" in part else f"& {part}" for part in _selectors(prelude))
            self._budget.spend(prelude.count("&") * len(outer.selectors) // 8)
            prelude = prelude.replace("&", f":is({outer.selectors})")
        return _Block(prelude, outer.layer)

    def _holds(self, condition: str, supports: bool = False) -> bool:
        if not condition:
            return not supports
        self._budget.spend_on_css(condition)
        return holds[supports](condition)

    def _rank(self, layer: tuple[str, ...]) -> tuple[int, ...]:
        """Layers rank in the order in which they are first named, and below what holds them."""
        if not layer:
            return (_UNLAYERED,)
        self._budget.spend(2 + len(layer) ** 2)
        ranks = [self._layers.setdefault(layer[: i + 1], len(self._layers)) for i in range(len(layer))]
        return (*ranks, _UNLAYERED)


def _selectors(listed: str) -> Iterator[str]:
    """Split at the commas that are outside all brackets."""
    pending, depth = [], 0
    for piece in listed.split(","):
        pending.append(piece)
        depth += piece.count("(") + piece.count("[") - piece.count(")") - piece.count("]")
        if depth <= 0:
            yield ",".join(pending)
            pending = []
    if pending:
        yield ",".join(pending)
