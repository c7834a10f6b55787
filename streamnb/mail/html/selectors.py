"""Parse CSS selectors. `selector_matching.py` finds their elements."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import tinycss2
from tinycss2.nth import parse_nth

from streamnb.mail.html.lengths import keyword, significant, split
from streamnb.mail.work_limit import cached


class Named(NamedTuple):
    name: str


class Attribute(NamedTuple):
    name: str
    operator: str = ""
    value: str = ""
    any_case: bool = False


class Nth(NamedTuple):
    """The element is number `step * n + first` among its siblings, for some n from 0 on."""

    step: int
    first: int
    from_end: bool
    of_type: bool
    among: tuple["Selector", ...] | None = None


class Nested(NamedTuple):
    """`:is`, `:where`, `:not` or `:has`; or `:root` or `:empty`, which have no selectors."""

    name: str
    selectors: tuple["Selector", ...] = ()


Test = Named | Attribute | Nth | Nested


class Selector(NamedTuple):
    steps: tuple[tuple[str, tuple[Test, ...]], ...]
    """From left to right: a combinator, and the tests on one element. Only in `:has` has the first one."""
    specificity: int


_ID, _CLASS, _TYPE = 2**40, 2**20, 1
_NEVER = Nested("is")
_OPERATORS = ("=", "~=", "|=", "^=", "$=", "*=")
# HTML compares the values of its old keyword attributes in any case.
_ANY_CASE = ("align", "bgcolor", "color", "dir", "face", "lang", "rel", "target", "type", "valign")
_POSITIONS = {
    f"{place}-{kind}": tuple(Nth(0, 1, from_end, kind == "of-type") for from_end in ends)
    for place, ends in (("first", [False]), ("last", [True]), ("only", [False, True]))
    for kind in ("child", "of-type")
}
# What holds only while the reader acts, and states of forms, which hold no text worth hiding.
_TRANSIENT = """active autofill default focus focus-visible focus-within fullscreen host hover in-range
    indeterminate invalid modal optional out-of-range placeholder-shown popover-open read-write target
    user-invalid user-valid valid visited enabled -webkit-autofill"""
_PSEUDO_CLASSES: dict[str, tuple[Test, ...]] = {
    **_POSITIONS,
    **dict.fromkeys(_TRANSIENT.split(), (_NEVER,)),
    **dict.fromkeys(("link", "any-link", "-webkit-any-link"), (Named("a"), Attribute("href"))),
    **dict.fromkeys(("root", "scope"), (Nested("root"),)),
    **dict.fromkeys(("defined", "read-only"), ()),
    **{state: (Attribute(state),) for state in ("checked", "disabled", "open", "required")},
    "empty": (Nested("empty"),),
}
_PSEUDO_ELEMENTS = """after backdrop before cue details-content file-selector-button first-letter first-line
    marker placeholder selection""".split()


class _InvalidError(ValueError):
    """A browser drops the whole rule for one selector that it does not understand."""


@cached
def parse(source: str) -> tuple[Selector, ...]:
    """The selectors of a rule; none if any is invalid."""
    try:
        return _list(tinycss2.parse_component_value_list(source, skip_comments=True))
    except ValueError:
        return ()


def _list(tokens: list[Any], relative: bool = False) -> tuple[Selector, ...]:
    return tuple(_selector(part, relative) for part in split(tokens, ","))


def _forgiving_list(tokens: list[Any]) -> Iterator[Selector]:
    for part in split(tokens, ","):
        try:
            yield _selector(part, False)
        except _InvalidError:
            continue


def _selector(tokens: list[Any], relative: bool) -> Selector:
    compounds: list[tuple[str, list[Any]]] = []
    combinator = " "
    for token in tokens:
        if token.type == "whitespace":
            combinator = combinator or " "
        elif token in (">", "+", "~"):
            if combinator.strip() or not (compounds or relative):
                raise _InvalidError
            combinator = token.value
        else:
            if combinator:
                compounds.append((combinator, []))
            compounds[-1][1].append(token)
            combinator = ""
    if combinator.strip() or not compounds:
        raise _InvalidError
    parsed = [
        (combinator, list(_compound(parts, parts is compounds[-1][1]))) for combinator, parts in compounds
    ]
    return Selector(
        tuple((combinator, tuple(t for tests, _ in parts for t in tests)) for combinator, parts in parsed),
        sum(specificity for _, parts in parsed for _, specificity in parts),
    )


def _compound(tokens: list[Any], last: bool) -> Iterator[tuple[tuple[Test, ...], int]]:
    """The tests and the specificity of each simple selector."""
    rest = iter(tokens[2:] if tokens[:2] == ["*", "|"] else tokens)
    for place, token in enumerate(rest):
        if place == 0 and token == "*":
            continue
        if place == 0 and token.type == "ident":
            yield (Named(token.lower_value),), _TYPE
        elif token.type == "hash" and token.is_identifier:
            yield (Attribute("id", "#", token.value),), _ID
        elif token.type == "[] block":
            yield (_attribute(significant(token.content)),), _CLASS
        elif token not in (".", ":") or (name := next(rest, None)) is None:
            raise _InvalidError
        elif token == "." and name.type == "ident":
            yield (Attribute("class", ".", name.value),), _CLASS
        elif token == ":" and keyword(name) in _PSEUDO_CLASSES:
            yield _PSEUDO_CLASSES[name.lower_value], _CLASS
        elif token == ":" and name.type == "function":
            yield _function(name.lower_name, name.arguments)
        elif token == ":" and last and _is_pseudo_element(name, list(rest)):
            yield (_NEVER,), _TYPE
        else:
            raise _InvalidError


def _is_pseudo_element(first: Any, rest: list[Any]) -> bool:
    """Whether the tokens after a colon name a pseudo-element, and then end the selector."""
    if first.type == "ident":
        return not rest and first.lower_value in ("after", "before", "first-letter", "first-line")
    if first != ":" or not rest or rest[0].type != "ident":
        return False
    if rest[0].lower_value.startswith("-webkit-"):  # which may have states, as in `:hover`
        return len(rest) == 1 or rest[1] == ":"
    return len(rest) == 1 and rest[0].lower_value in _PSEUDO_ELEMENTS


def _attribute(tokens: list[Any]) -> Attribute:
    kinds = [token.type for token in tokens]
    if kinds == ["ident"]:
        return Attribute(tokens[0].lower_value)
    any_case = kinds[3:] == ["ident"] and tokens[3].lower_value == "i"
    if len(kinds) != 3 + any_case or kinds[0] != "ident" or kinds[2] not in ("ident", "string"):
        raise _InvalidError
    if tokens[1] not in _OPERATORS:
        raise _InvalidError
    name = tokens[0].lower_value
    return Attribute(name, tokens[1].value, tokens[2].value, any_case or name in _ANY_CASE)


def _function(name: str, arguments: list[Any]) -> tuple[tuple[Test, ...], int]:
    if name in ("is", "where", "not", "has"):
        forgiving = name in ("is", "where")
        inner = tuple(_forgiving_list(arguments)) if forgiving else _list(arguments, name == "has")
        return (Nested(name, inner),), 0 if name == "where" else _strongest(inner)
    if name in ("nth-child", "nth-last-child", "nth-of-type", "nth-last-of-type"):
        words = [keyword(token) for token in arguments]
        cut = words.index("of") if "of" in words and name.endswith("child") else len(words)
        among = _list(arguments[cut + 1 :]) if cut < len(words) else None
        step, first = (min(max(number, -(2**30)), 2**30) for number in _nth(arguments[:cut]))
        return (Nth(step, first, "last" in name, name.endswith("type"), among),), _CLASS + _strongest(among)
    given = significant(arguments)
    if name not in ("lang", "dir") or [token.type for token in given] != ["ident"]:
        raise _InvalidError
    # Both are inherited, and text runs from left to right unless an element says otherwise.
    own = (Attribute(name, "|=", "rtl" if name == "dir" else given[0].value, True),)
    either = (Selector(((" ", own),), 0), Selector(((" ", own), (" ", ())), 0))
    return (Nested("not" if name == "dir" and given[0].lower_value == "ltr" else "is", either),), _CLASS


def _nth(tokens: list[Any]) -> tuple[int, int]:
    try:
        step, first = parse_nth(tokens)
    except (TypeError, AttributeError, StopIteration):  # tinycss2 answers None, or fails, on a bad formula
        raise _InvalidError from None
    return step, first


def _strongest(selectors: tuple[Selector, ...] | None) -> int:
    return max((selector.specificity for selector in selectors or ()), default=0)
