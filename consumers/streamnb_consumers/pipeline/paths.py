"""Where a field stands in a record: `payload.body`, `parts[*].text`, `$key`, `$header.trace-id`."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from streamnb.errors import InputError

Root = Literal["value", "key", "header", "timestamp", "constant"]
Step = str | int | None
"""A name, an index, or None for every item of a list."""

ABSENT: Any = object()
"""What a path finds where there is no such field. That is not the same as a field that holds null."""

_ROOT = re.compile(r"\$(value|key|timestamp|)(?=$|[.\[])")
_HEADER = re.compile(r"\$headers?\.(.+)")
_STEP = re.compile(r"""\.([^.\[\]]+)|\[(?:(-?\d{1,9})|\*|"([^"]*)"|'([^']*)')\]""")


class Path(NamedTuple):
    written: str
    root: Root
    steps: tuple[Step, ...] = ()
    """For a header, its name."""
    constant: object = None

    @classmethod
    def parse(cls, written: str) -> "Path":
        if header := _HEADER.fullmatch(written):
            return cls(written, "header", (header[1].lower(),))
        root: Any = "value"
        if named := _ROOT.match(written):
            root, rest = named[1] or "value", written[named.end() :]
        elif written.startswith("$"):
            raise InputError(
                f"the path {written!r} must start with $value, $key, $header.NAME or $timestamp. "
                'Write a field whose name starts with $ as ["$name"]'
            )
        else:
            rest = written if written.startswith("[") else f".{written}"
        found = list(_STEP.finditer(rest))
        if "".join(step[0] for step in found) != rest or (root == "timestamp" and rest):
            raise InputError(f'{written!r} is no path. Write one such as a.b, a[0].b, a[*].b or a["b.c"]')
        return cls(written, root, tuple(map(_step, found)))


def _step(found: re.Match[str]) -> Step:
    if found[2]:
        return int(found[2])
    return next((name for name in found.group(1, 3, 4) if name is not None), None)


def follow(node: Any, steps: Sequence[Step]) -> Any:
    """The value that the steps lead to, or `ABSENT`. Any path below a null leads to null."""
    for at, step in enumerate(steps):
        if type(node) is dict and type(step) is str:
            node = node.get(step, ABSENT)
        elif type(node) is list and step is None:
            found = [item for each in node if (item := follow(each, steps[at + 1 :])) is not ABSENT]
            return found if found or not node else ABSENT
        elif type(node) is list and type(step) is int and -len(node) <= step < len(node):
            node = node[step]
        else:
            return None if node is None else ABSENT
    return node


def outline(node: object, most: int = 20) -> list[str]:
    """The first paths that lead to something in a record, the shallowest first."""
    paths: list[str] = []
    level = [("", node)]
    while level and len(paths) < most:
        below: list[tuple[str, object]] = []
        for path, held in level[:most]:
            if isinstance(held, dict) and held:
                below += [(_extended(path, name[:40]), held[name]) for name in list(held)[:most]]
            elif isinstance(held, list) and held:
                below.append((f"{path}[0]", held[0]))
            else:
                paths.append(path or "$value")
        level = below
    return paths[:most]


def _extended(path: str, name: str) -> str:
    return f"{path}.{name}".removeprefix(".") if re.fullmatch(r"[^.\[\]$]+", name) else f'{path}["{name}"]'
