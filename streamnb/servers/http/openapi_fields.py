"""The description of each field in the OpenAPI document: the docstring under the field in the source.

`msgspec.Meta` could carry them, but the formatter spreads many such fields over three to seven lines.
"""

import ast
import inspect
import sys
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_type_hints

import msgspec

_COMMON = {
    "type": "Which kind of record this is.",
    "id": "The message's id.",
    "subject": "The message's subject.",
    "sender": "The name or mail address of the message's sender.",
    "excerpt": "The message's first words.",
    "tenant": "The mailbox or community.",
    "version": "The name of one text of the message, as in its verdict. Give it back with a label.",
    "model": "The model's position in the label log. It rises with each change.",
}
"""Fields that mean the same in most records, and so need no docstring there."""


def describe_fields(kind: Any, schemas: dict[str, Any]) -> dict[str, Any]:
    """Add the descriptions to the schemas that msgspec has made of a type and of the records in it."""
    for record in _records(kind, set()):
        written = _docstrings(record.__module__)
        fields = zip(
            getattr(record, "__struct_encode_fields__", ()),
            getattr(record, "__struct_fields__", ()),
            strict=True,
        )
        spelled = dict(fields)
        for name, schema in schemas[record.__name__]["properties"].items():
            if words := written.get((record.__name__, spelled.get(name, name)), _COMMON.get(name)):
                schema["description"] = words
    return schemas


def _records(kind: Any, seen: set[type]) -> Iterator[type]:
    parts = get_args(kind)
    if (
        isinstance(kind, type)
        and (issubclass(kind, msgspec.Struct) or is_dataclass(kind))
        and kind not in seen
    ):
        seen.add(kind)
        yield kind
        parts = tuple(get_type_hints(kind).values())
    for part in parts:
        yield from _records(part, seen)


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field. Python keeps no docstrings of fields, so they are read from the source."""
    found = {}
    for record in ast.parse(inspect.getsource(sys.modules[module])).body:
        for pair in pairwise(record.body if isinstance(record, ast.ClassDef) else ()):
            match record, pair:
                case ast.ClassDef(name), (ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(words)))):
                    found[name, field] = " ".join(words.split())
    return found
