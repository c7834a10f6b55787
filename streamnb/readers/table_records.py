"""Turn a table's rows into records, once its columns are known."""

import re
import unicodedata
from typing import Any

from streamnb.data.document import FeatureValue
from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.readers.cells import as_numbers, decimal_mark, is_missing, number, spelled_alike, ticked
from streamnb.readers.columns import Columns
from streamnb.readers.header import name_key
from streamnb.readers.labels import LabelColumn
from streamnb.readers.read_options import ReadOptions
from streamnb.readers.rows import Row, filled_width
from streamnb.readers.times import TimeColumn

_UNDECODED = re.compile("[\udc80-\udcff]")


class RowParser:
    def __init__(
        self, separator: str | None, header_line: int, columns: Columns, encoding: str, options: ReadOptions
    ) -> None:
        self.separator = separator
        self.header_line = header_line
        self._columns = columns
        self._encoding = encoding
        self._options = options
        ignored = ("label", "weight") if options.labels == "ignored" else ()
        self._roles = {role: i for role, i in columns.roles.items() if role not in ignored}
        at = self._roles.get("label")
        self._labels = None if at is None else LabelColumn(columns.names[at], columns.sample[at], options)
        self._times = TimeColumn(columns.sample[self._roles["time"]] if "time" in self._roles else [])
        self._width = len(columns.names)
        self._spill = _spill(columns)
        self._fewest_cells = 1 + max((*columns.features, columns.roles.get("text", 0)))
        numeric = [i for i, is_numeric in columns.features.items() if is_numeric]
        self._decimal_mark = decimal_mark(cell for i in numeric for cell in columns.sample[i])

    def notes(self) -> str:
        """What was guessed, for the user to check."""
        names, features = self._columns.names, self._columns.features
        notes = [
            f"the {role} is column {names[i]!r}"
            for role, i in self._roles.items()
            if name_key(names[i]) != role
        ]
        if self._columns.header and self.header_line > (0 if notes else 1):
            notes.append(f"the header is line {self.header_line}")
        for kind, wanted in (("numbers", True), ("categories", False)):
            if some := [names[i] for i, numeric in features.items() if numeric == wanted]:
                notes.append(f"{kind} in {', '.join(map(repr, some[:20]))}")
        exact = ("tenant", "label") if self._options.multiclass else ("tenant",)
        categories = [i for i, numeric in features.items() if not numeric]
        for i in categories + [i for role, i in self._roles.items() if role in exact]:
            if alike := spelled_alike(self._columns.sample[i]):
                notes.append(f"{alike[0][:30]!r} and {alike[1][:30]!r} in {names[i]!r} count as different")
        if not self._options.encoding and not self._encoding.startswith("utf"):
            notes.append(f"read as {self._encoding} (--encoding names another)")
        return "; ".join(notes)

    def id(self, row: Row | str) -> str | None:
        at = self._roles.get("id")
        if at is None or isinstance(row, str) or at >= len(row):
            return None
        return row[at].strip()

    def record(self, row: Row | str) -> Record | None:
        """None for a blank row, or for the header again where files were joined."""
        if isinstance(row, str):
            raise InputError(row)
        cells = [cell.strip() for cell in row]
        if not any(cells) or [cells[0].removeprefix("\ufeff"), *cells[1:]] == self._columns.header:
            return None
        if any(not cell.isascii() and _UNDECODED.search(cell) for cell in cells):
            raise InputError(f"the row is not in {self._encoding}: name the file's encoding with --encoding")
        if self._spill and self.separator and any(cells[self._spill][1:]):
            pieces = row[self._spill]
            cells[self._spill.start] = self.separator.join(pieces[: filled_width(cells[self._spill])]).strip()
        if any(cells[self._width :]) and not (self._spill and self._spill.stop is None):
            raise InputError(
                f"the row has {len(cells)} cells, but the table has {self._width} columns: "
                f"put quotes around a cell that holds {self.separator!r}"
            )
        if len(cells) < self._fewest_cells:
            raise InputError(f"the row has only {len(cells)} of the table's {self._width} columns")
        cells += [""] * (self._width - len(cells))
        fields: dict[str, Any] = {
            role: cells[i] for role, i in self._roles.items() if cells[i] or role == "text"
        }
        is_labelled = "label" in fields or self._options.label is not None
        if (
            is_labelled
            and fields.get("text") == ""
            and "subject" not in fields
            and not self._options.features
        ):
            raise InputError("the row has a label, but its text is empty")
        if self._labels and "label" in fields:
            fields["label"] = self._labels.read(fields["label"])
        if (report := fields.pop("report", None)) and is_labelled and not self._options.report:
            fields["report"] = _report(report)
        if "time" in fields:
            fields["time"] = self._times.read(fields["time"])
        if "weight" in self._roles:
            fields["weight"] = self._weight(fields.get("weight", ""))
        if self._options.features:
            names = self._columns.names
            values = {names[i]: self._feature(i, cells[i]) for i in self._columns.features}
            fields["features"] = {name: value for name, value in values.items() if value is not None}
        return Record(**fields)

    def _weight(self, cell: str) -> float | None:
        if not cell and self._options.weight_column is None:
            return None
        # A weight is a whole number, so 1,250 is 1250. But 1.000 could still be 1 or 1000.
        values = as_numbers(cell)
        whole = {value for value in values.values() if value.is_integer()}
        weight = whole.pop() if len(whole) == 1 else number(cell, self._likely_mark(cell, ","))
        if weight is None:
            raise InputError(f"the weight {cell[:40]!r} is not a number")
        return weight

    def _likely_mark(self, cell: str, expected: str) -> str | None:
        """A decimal point if the cell has the `expected` sign, unless semicolons hint at a decimal comma."""
        return "." if self.separator != ";" and expected in cell else None

    def _feature(self, index: int, cell: str) -> FeatureValue:
        if is_missing(cell):
            return None
        if self._columns.features[index] is None:
            self._columns.features[index] = bool(as_numbers(cell))
        if not self._columns.features[index]:
            return {"true": True, "false": False}.get(cell.lower(), unicodedata.normalize("NFC", cell))
        value = number(cell, self._decimal_mark or self._likely_mark(cell, "."))
        if value is None:
            raise InputError(
                f"{cell[:40]!r} is not a number, unlike the rest of {self._columns.names[index]!r}"
            )
        return value


def _spill(columns: Columns) -> slice | None:
    """The text's column and the nameless ones after it, where a text with unquoted separators runs on."""
    if (text := columns.roles.get("text")) is None:
        return None
    end = next((i for i in range(text + 1, len(columns.names)) if columns.names[i]), None)
    if end is not None and 2 * sum(map(bool, columns.sample[text + 1])) > len(columns.sample[text]):
        return None
    return slice(text, end)


def _report(cell: str) -> bool | None:
    """An unclear cell is refused, since a label that is no report has a moderator's power."""
    if (flag := ticked(cell)) is None:
        raise InputError(
            f"the report {cell[:40]!r} is neither true nor false: write one, or rename the column"
        )
    return None if is_missing(cell) else flag
