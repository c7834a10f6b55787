"""Turn a table's rows into records, once its columns are known."""

import re
import unicodedata
from typing import Any

from streamnb.document import FeatureValue
from streamnb.errors import InputError
from streamnb.readers.cells import decimal_mark, is_missing, number, readings, spelled_alike
from streamnb.readers.columns import Columns
from streamnb.readers.header import column, filled_width
from streamnb.readers.labels import Labels
from streamnb.readers.options import ReadOptions
from streamnb.readers.reports import Reports
from streamnb.readers.rows import Row
from streamnb.readers.times import Times
from streamnb.records import Record

_UNDECODED = re.compile("[\udc80-\udcff]")


class Layout:
    def __init__(
        self,
        delimiter: str | None,
        header: Row | None,
        header_line: int,
        columns: Columns,
        sample: list[Row],
        encoding: str,
        options: ReadOptions,
    ) -> None:
        self.delimiter = delimiter
        self.header_line = header_line
        self._header = header
        self._columns = columns
        self._encoding = encoding
        self._options = options
        ignored = ("label", "weight") if options.labels == "ignored" else ()
        self._roles = {role: i for role, i in columns.roles.items() if role not in ignored}
        at = self._roles.get("label")
        self._labels = None if at is None else Labels(columns.names[at], column(sample, at), options)
        self._times = Times(column(sample, self._roles["time"]) if "time" in self._roles else [])
        self._reports = Reports(column(sample, self._roles["report"]) if "report" in self._roles else [])
        self._width = len(columns.names)
        self._spill = self._spill_of(columns.roles.get("text"), sample)
        self._sample = sample
        self._least = 1 + max((*columns.features, columns.roles.get("text", 0)))
        numeric = [i for i, is_numeric in columns.features.items() if is_numeric]
        self._mark = decimal_mark(cell for i in numeric for cell in column(sample, i))

    def _spill_of(self, text: int | None, sample: list[Row]) -> slice | None:
        """The text's column and the nameless ones after it, where a text with unquoted delimiters runs on."""
        if text is None:
            return None
        names = self._columns.names
        end = next((i for i in range(text + 1, len(names)) if names[i]), None)
        if end is not None and 2 * sum(map(bool, column(sample, text + 1))) > len(sample):
            return None
        return slice(text, end)

    def notes(self) -> str:
        """What was guessed, for the user to check."""
        names, notes = self._columns.names, []
        if self._columns.guessed:
            notes += [f"the {role} is column {names[i]!r}" for role, i in self._roles.items()]
        for kind, wanted in (("numbers", True), ("categories", False)):
            if some := [names[i] for i, numeric in self._columns.features.items() if numeric == wanted]:
                notes.append(f"{kind} in {', '.join(map(repr, some[:20]))}")
        kinds = [i for i, numeric in self._columns.features.items() if not numeric]
        if self._options.multiclass and "label" in self._roles:
            kinds.append(self._roles["label"])
        if "tenant" in self._roles:
            kinds.append(self._roles["tenant"])
        for i in kinds:
            if alike := spelled_alike(column(self._sample, i)):
                notes.append(f"{alike[0][:30]!r} and {alike[1][:30]!r} in {names[i]!r} count as different")
        if self._header and (self._columns.guessed or self.header_line > 1):
            notes.append(f"the header is line {self.header_line}")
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
        if not any(cells) or [cells[0].removeprefix("\ufeff"), *cells[1:]] == self._header:
            return None
        if any(not cell.isascii() and _UNDECODED.search(cell) for cell in cells):
            raise InputError(f"the row is not in {self._encoding}: name the file's encoding with --encoding")
        if self._spill and self.delimiter and any(cells[self._spill][1:]):
            pieces = row[self._spill]
            cells[self._spill.start] = self.delimiter.join(pieces[: filled_width(cells[self._spill])]).strip()
        if any(cells[self._width :]) and not (self._spill and self._spill.stop is None):
            raise InputError(
                f"the row has {len(cells)} cells, but the table has {self._width} columns: "
                f"put quotes around a cell that holds {self.delimiter!r}"
            )
        if len(cells) < self._least:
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
            fields["report"] = self._reports.read(report)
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
        # A weight is whole, which settles what 1,250 means, though not 1.000.
        values = readings(cell)
        whole = {value for value in values.values() if value.is_integer()}
        weight = whole.pop() if len(whole) == 1 else number(cell, self._usual_mark(cell, ","))
        if weight is None:
            raise InputError(f"the weight {cell[:40]!r} is not a number")
        return weight

    def _usual_mark(self, cell: str, expected: str) -> str | None:
        """The point, if the cell has the `expected` sign. Semicolons hint at a decimal comma."""
        return "." if self.delimiter != ";" and expected in cell else None

    def _feature(self, index: int, cell: str) -> FeatureValue:
        if is_missing(cell):
            return None
        if self._columns.features[index] is None:
            self._columns.features[index] = bool(readings(cell))
        if not self._columns.features[index]:
            return {"true": True, "false": False}.get(cell.lower(), unicodedata.normalize("NFC", cell))
        value = number(cell, self._mark or self._usual_mark(cell, "."))
        if value is None:
            raise InputError(
                f"{cell[:40]!r} is not a number, unlike the rest of {self._columns.names[index]!r}"
            )
        return value
