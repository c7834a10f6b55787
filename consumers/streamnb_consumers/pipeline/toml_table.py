"""A table of a pipeline file, whose errors say where it is."""

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from streamnb.errors import InputError

T = TypeVar("T")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_KINDS: dict[type, str] = {str: "text in quotes", dict: "a table", list: "a list", bool: "true or false"}


class Table:
    def __init__(self, name: str, given: Mapping[str, Any], allowed: Collection[str] | None) -> None:
        self.name, self.given = name, given
        for key in given:
            if allowed and key not in allowed:
                close = difflib.get_close_matches(key.lower(), allowed, 1)
                hint = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(allowed)}."
                raise InputError(f"{f'[{name}]' if name else 'the file'} has no setting {key!r}. {hint}")

    def error(self, key: str, cause: object) -> InputError:
        return InputError(f"{self.name}.{key}: {cause}".removeprefix("."))

    def get(self, key: str, kind: type[T]) -> T | None:
        if (value := self.given.get(key)) is not None and not isinstance(value, kind):
            raise self.error(key, f"it must be {_KINDS[kind]}")
        return value

    def table(self, key: str, allowed: Collection[str] | None = None) -> "Table":
        return Table(f"{self.name}.{key}".removeprefix("."), self.get(key, dict) or {}, allowed)

    def tables(self, key: str, allowed: Collection[str]) -> list["Table"]:
        """Written once as `[key]`, or any number of times as `[[key]]`."""
        given = self.given.get(key)
        if isinstance(given, list) and given and all(isinstance(one, dict) for one in given):
            return [Table(f"{key}[{number}]", one, allowed) for number, one in enumerate(given, 1)]
        return [self.table(key, allowed)]

    def topic(self, key: str) -> str:
        if (name := self.get(key, str)) is None:
            raise self.error(key, "name a topic")
        if not _TOPIC.fullmatch(name) or name in (".", ".."):
            raise self.error(key, f"a topic's name has up to 249 letters, digits and . _ -, unlike {name!r}")
        return name
