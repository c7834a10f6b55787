"""Decide which of a table's columns is the text, the label, the weight and so on."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from streamnb.errors import InputError
from streamnb.readers.cells import is_missing, readings, spam_label
from streamnb.readers.header import ID_NAMES, LABEL_NAMES, TEXT_NAMES, column, filled_width, key, mostly
from streamnb.readers.options import ReadOptions
from streamnb.readers.rows import Row
from streamnb.records import MAX_FEATURES

_BESIDE_TEXT = {
    "subject": {"subject"},
    "sender": {"sender", "from"},
    "source": {"source"},
    "weight": {"weight"},
}


@dataclass
class Columns:
    names: list[str]
    """From the header, or positions from 1. Unnamed columns at the end are left out."""
    roles: dict[str, int]
    """The column of each field of a record that has one."""
    features: dict[int, bool | None]
    """The columns that are features, and whether each is numeric; None if no value has been seen."""
    guessed: bool
    """Whether a role was told from values rather than from a name."""


def find_columns(header: Row | None, rows: Sequence[Row], options: ReadOptions) -> Columns:
    """Raises `InputError`, with the columns and the flag to use, where the table is ambiguous."""
    return _Search(header, rows, options).columns()


class _Search:
    def __init__(self, header: Row | None, rows: Sequence[Row], options: ReadOptions) -> None:
        self._options = options
        self._headed = header is not None
        if header is None:
            # Unquoted delimiters in the text make some rows wider, so the narrowest usual width counts.
            widths = Counter(map(len if options.features else filled_width, rows))
            usual = [width for width, count in widths.items() if 5 * count >= len(rows) and width > 1]
            header = [str(i + 1) for i in range(min(usual, default=widths.most_common(1)[0][0]))]
        self._names = header[: filled_width(header)]
        if len(self._names) > MAX_FEATURES:
            raise InputError(f"the table has more than the limit of {MAX_FEATURES} columns")
        self._keys = [key(name) for name in self._names]
        self._cells = [column(rows, i) for i in range(len(self._names))]
        self._roles: dict[str, int] = {}
        self._guessed = False

    def columns(self) -> Columns:
        options = self._options
        for role in ("text", "label", "weight", "id"):
            if (asked := getattr(options, f"{role}_column")) is not None:
                self._roles[role] = self._asked(role, asked)
        if options.features:
            return Columns(self._names, self._roles, self._features(), guessed=True)
        self._take("id", self._named(ID_NAMES)[:1])
        self._take("text", self._named(TEXT_NAMES))
        for role, names in _BESIDE_TEXT.items():
            self._take(role, self._named([names])[:1])
        self._find_label()
        self._find_text()
        if "label" not in self._roles and self._wants_label():
            self._guess("label", self._worded() or self._free())
        self._require_label()
        return Columns(self._names, self._roles, {}, self._guessed)

    def _asked(self, role: str, asked: str) -> int:
        found = (
            [i for i, name in enumerate(self._names) if name == asked]
            or [i for i in range(len(self._names)) if str(i + 1) == asked]
            or [i for i, name in enumerate(self._keys) if name == key(asked)]
        )
        if len(found) != 1:
            problem = "several columns are" if found else "no column is"
            raise self._unclear(f"{problem} called {asked!r}", role)
        if found[0] in self._roles.values():
            raise self._unclear(f"the column {asked!r} is named for two jobs", role)
        return found[0]

    def _free(self) -> list[int]:
        """Without a name in a header, a column is an index that some program added."""
        taken = self._roles.values()
        return [i for i, name in enumerate(self._names) if i not in taken and name and name != "Unnamed: 0"]

    def _worded(self) -> list[int]:
        return [i for i in self._free() if any(self._cells[i]) and not mostly(readings, self._cells[i])]

    def _named(self, groups: Sequence[Collection[str]]) -> list[int]:
        matches = ([i for i in self._free() if self._keys[i] in names] for names in groups)
        return next(filter(None, matches), [])

    def _take(self, role: str, found: list[int]) -> None:
        if (
            role in self._roles
            or not found
            or (role == "label" and len(found) > 1 and not self._reads_label())
        ):
            return
        if len(found) > 1:
            raise self._unclear(f"several columns could be the {role}", role)
        self._roles[role] = found[0]

    def _guess(self, role: str, found: list[int]) -> None:
        if role not in self._roles and len(found) == 1:
            self._roles[role] = found[0]
            self._guessed = True

    def _reads_label(self) -> bool:
        return self._options.labels != "ignored" and self._options.label is None

    def _wants_label(self) -> bool:
        """Whether a column that only might hold labels is taken to."""
        return self._reads_label() and (self._options.labels == "required" or not self._headed)

    def _spam_labels(self, index: int) -> list[str | None]:
        translate = {old.casefold(): new for old, new in self._options.label_map.items()}
        return [spam_label(translate.get(cell.casefold(), cell)) for cell in self._cells[index]]

    def _find_label(self) -> None:
        if self._options.multiclass:
            self._take("label", self._named(LABEL_NAMES))
            if self._headed:
                return
        labels = {i: self._spam_labels(i) for i in self._free()}
        fitting = [i for i in labels if 2 * sum(map(bool, labels[i])) > sum(map(bool, self._cells[i]))]
        # Columns that say the same in words and in numbers are one.
        distinct = [i for i in fitting if all(labels[i] != labels[j] for j in fitting if j < i)]
        spelled = [i for i in fitting if any(cell.lower() in ("spam", "ham") for cell in self._cells[i])]
        named = [i for i in distinct if any(self._keys[i] in names for names in LABEL_NAMES)]
        if not self._options.multiclass:
            self._take("label", self._named(LABEL_NAMES[:1]) or named)
        if spelled:
            self._guess("label", [i for i in spelled if i in distinct] or spelled)
        elif len(self._free()) <= 1 + ("text" not in self._roles) and len(self._names) > 1:
            self._guess("label", distinct)
        if not spelled:
            self._take("label", self._named(LABEL_NAMES[:2]))

    def _find_text(self) -> None:
        if "text" in self._roles or (not self._free() and {"id", "label"} <= self._roles.keys()):
            return
        worded = self._worded() or self._free()
        if len(worded) > 1:
            length = {i: fmean(map(len, self._cells[i] or [""])) for i in worded}
            variety = {i: len(set(self._cells[i])) for i in worded}
            longest = max(worded, key=length.__getitem__)
            richest = max(worded, key=lambda i: (variety[i], length[i]))
            if len(worded) == 2 and "label" not in self._roles and variety[richest] > min(variety.values()):
                worded = [richest]
            elif all(
                length[longest] >= (3 if "label" in self._roles else 1.5) * length[i]
                or 2 * variety[i] <= variety[longest]
                for i in worded
                if i != longest
            ):
                worded = [longest]
        self._guess("text", worded)
        if "text" not in self._roles:
            raise self._unclear("cannot tell which column is the text", "text")

    def _require_label(self) -> None:
        if "label" not in self._roles and self._options.labels == "required" and self._reads_label():
            raise self._unclear(
                "cannot tell which column is the label", "label", ", or give all rows one --label"
            )

    def _features(self) -> dict[int, bool | None]:
        self._take("id", self._named(ID_NAMES[:1]))
        # A name like `type` or `category` is as likely a feature's.
        self._take("label", self._named([{"label"}, {"class", "target"}]))
        self._require_label()
        free = self._free()
        if repeated := [name for name, count in Counter(self._names[i] for i in free).items() if count > 1]:
            raise InputError(f"several columns are called {repeated[0]!r}: give each feature its own name")
        return {
            i: None if all(map(is_missing, self._cells[i])) else mostly(readings, self._cells[i])
            for i in free
        }

    def _unclear(self, problem: str, role: str, otherwise: str = "") -> InputError:
        if self._headed:
            shown = [f"{i + 1} {name[:30]!r}" for i, name in enumerate(self._names)]
        else:
            shown = [f"{i + 1} (such as {''.join(cells[:1])[:30]!r})" for i, cells in enumerate(self._cells)]
        listed = ", ".join(shown[:30]) + (", ..." if len(shown) > 30 else "")
        return InputError(f"{problem}. The columns are {listed}. Name one with --{role}-column{otherwise}.")
