"""How files are read. This module is light enough for `--help` to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Format = Literal["jsonl", "csv", "tsv", "lines", "eml", "emlx", "mbox"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Whatever is None is worked out from the file."""

    format: Format | None = None
    encoding: str | None = None
    """Of a table. JSON Lines are Unicode, and a mail names its own."""
    separator: str | None = None
    """The character between a table's columns."""
    label: str | None = None
    """Given to every message, in the place of its own."""
    source: str | None = None
    """Given to every label, in the place of its own."""
    tenant: str | None = None
    """Given to every record, in the place of its own."""
    report: bool = False
    """Whether every label is an end user's report."""
    label_map: Mapping[str, str] = field(default_factory=dict)
    """Translates labels. Its keys match in any letter case."""
    header: bool | None = None
    """Whether a table starts with the names of its columns."""
    text_column: str | None = None
    """A name, or a position from 1, like the other columns. In JSON it is a key, or a path of keys."""
    label_column: str | None = None
    weight_column: str | None = None
    id_column: str | None = None
    labels: Literal["required", "optional", "ignored"] = "optional"
    """What the command needs: a table is not refused for a label column that nobody would read."""
    multiclass: bool = False
    """Whether labels other than spam and ham are to be expected."""
    features: bool = False
    """Whether a table's columns are features, as the mixed model reads them, rather than a text."""

    @cached_property
    def columns(self) -> dict[str, str]:
        """The column that the user named for each field of a record."""
        named = {role: getattr(self, f"{role}_column") for role in ("text", "label", "weight", "id")}
        return {role: name for role, name in named.items() if name is not None}

    @cached_property
    def _translations(self) -> dict[str, str]:
        return {old.casefold(): new for old, new in self.label_map.items()}

    def translation(self, label: object) -> str | None:
        """The label's translation, if `label_map` has one."""
        return self._translations.get(str(label).strip().casefold())
