"""Decide which of a table's columns is the text, the label, the weight and so on."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence

from streamnb.data.records import MAX_FEATURES
from streamnb.errors import InputError
from streamnb.readers.cells import (
    as_boolean,
    as_numbers,
    is_missing,
    is_prose,
    is_spam_or_ham,
    mostly,
    ticked,
)
from streamnb.readers.header import ID_NAMES, LABEL_NAMES, TEXT_NAMES, listed, name_key, usual_width
from streamnb.readers.labels import says_spam
from streamnb.readers.read_options import ReadOptions
from streamnb.readers.rows import Row, column, filled_width

_log = logging.getLogger("streamnb")
_ROWS_WITH_A_REPEAT = 100
"""Among this many rows, even a thousand classes repeat. A column without a repeat is not the label."""


class Columns:
    """Raises `InputError`, with the columns and the option to use, where the table is ambiguous."""

    def __init__(self, header: Row | None, rows: Sequence[Row], options: ReadOptions) -> None:
        self.header = header
        self.names = (
            header[: filled_width(header)] if header else [*map(str, range(1, usual_width(rows) + 1))]
        )
        if len(self.names) > MAX_FEATURES:
            raise InputError(f"the table has more than the limit of {MAX_FEATURES} columns")
        self.sample = [column(rows, i) for i in range(len(self.names))]
        self.roles: dict[str, int] = {}
        """The column of each field of a record that has one."""
        self.features: dict[int, bool | None] = {}
        """The columns that are features, and whether each is numeric; None if no value has been seen."""
        self._options = options
        self._reads_label = options.labels != "ignored" and options.label is None
        for role, asked in options.columns.items():
            self._take_asked(role, asked)
        if options.features:
            self._find_features()
        else:
            self._find_fields()
        if "label" not in self.roles and self._reads_label and options.labels == "required":
            raise self._unclear("cannot tell which column is the label", "label")

    def _take_asked(self, role: str, asked: str) -> None:
        found = (
            [i for i, name in enumerate(self.names) if name == asked]
            or [i for i in range(len(self.names)) if str(i + 1) == asked]
            or [i for i, name in enumerate(self.names) if name_key(name) == name_key(asked)]
        )
        if not found:
            raise self._unclear(f"no column is called {asked!r}", role)
        if found[0] in self.roles.values():
            raise self._unclear(f"the column {asked!r} is named for two jobs", role)
        self._take(role, found)

    def _take(self, role: str, found: list[int]) -> None:
        if role in self.roles or not found:
            return
        if len(found) == 1:
            self.roles[role] = found[0]
        elif role != "label" or self._reads_label:
            raise self._unclear(f"several columns could be the {role}", role)

    def _unassigned(self) -> list[int]:
        """The columns without a role. A nameless one is left out: it is an index that some program added."""
        taken = self.roles.values()
        return [i for i, name in enumerate(self.names) if i not in taken and name not in ("", "Unnamed: 0")]

    def _named(self, *groups: Collection[str]) -> list[int]:
        """The unassigned columns with a name in the first group that any has."""
        matches = ([i for i in self._unassigned() if name_key(self.names[i]) in names] for names in groups)
        return next(filter(None, matches), [])

    def _not_numeric(self) -> list[int]:
        return [
            i for i in self._unassigned() if any(self.sample[i]) and not mostly(as_numbers, self.sample[i])
        ]

    def _distinct_values(self, index: int) -> int:
        return len(set(self.sample[index]))

    def _find_features(self) -> None:
        self._take("id", self._named({"id"}))
        # A column called `type` or `category` is as likely to be a feature as the label.
        self._take("label", self._named({"label"}, {"class", "target"}))
        if repeated := [
            name for name, n in Counter(self.names[i] for i in self._unassigned()).items() if n > 1
        ]:
            raise InputError(f"several columns are called {repeated[0]!r}: give each feature its own name")
        for i in self._unassigned():
            cells = self.sample[i]
            self.features[i] = None if all(map(is_missing, cells)) else mostly(as_numbers, cells)

    def _find_fields(self) -> None:
        # The comments on one post share its `post_id`, and as their id it would make them one message.
        unique = [i for i in self._named(ID_NAMES[2]) if self._distinct_values(i) == len(self.sample[i])]
        self._take("id", (self._named(*ID_NAMES[:2]) or unique)[:1])
        self._take("text", self._named(*TEXT_NAMES[:2]))
        self._take("sender", self._named({"sender", "from"})[:1])
        for role in ("subject", "source", "weight", "tenant", "time"):
            self._take(role, self._named({role})[:1])
        self._take("report", [i for i in self._named({"report"}) if _are_ticks(self.sample[i])][:1])
        self._take("label", self._evident_labels())
        # Beside an id and a label there need be no text.
        if "text" not in self.roles and (self._unassigned() or not {"id", "label"} <= self.roles.keys()):
            self._find_text()
        if self._reads_label and len(left := self._leftover_labels()) == 1:
            self._take("label", left)
        if "text" in self.roles and (texts := self.sample[self.roles["text"]]) and not any(texts):
            raise self._unclear(f"the column {self.names[self.roles['text']]!r} holds no text", "text")
        if self._named({"report"}) and self._options.labels != "ignored" and not self._options.report:
            _log.warning(
                "the column 'report' mostly holds neither true nor false, and is ignored, so the labels "
                "count as a moderator's: for users' reports, write true or give --report"
            )

    def _two_valued(self) -> dict[int, list[bool | None]]:
        """The unassigned columns that are mostly spam and ham, or booleans, with True for each spam or 1."""
        found = {}
        for i in self._unassigned():
            cells = [self._options.translation(cell) or cell for cell in self.sample[i]]
            values = [cell.lower() == "spam" if is_spam_or_ham(cell) else as_boolean(cell) for cell in cells]
            if 2 * sum(value is not None for value in values) > sum(map(bool, cells)):
                found[i] = values
        return found

    def _evident_labels(self) -> list[int]:
        """The columns whose names or values show them to be labels. `LabelColumn` decides what a 1 means."""
        if self._options.multiclass and self.header:
            return self._named(*LABEL_NAMES)
        values = self._two_valued()
        spelled = [i for i in values if any(map(is_spam_or_ham, self.sample[i]))]
        usual = self._named(set().union(*LABEL_NAMES))
        found = [i for i in values if says_spam(self.names[i]) or (i in spelled and i in usual)] or spelled
        # Columns that say the same in words and in numbers are one.
        distinct = [i for i in found if all(values[i] != values[j] for j in found if j < i)]
        return self._named(LABEL_NAMES[0]) or distinct or self._named(LABEL_NAMES[1])

    def _leftover_labels(self) -> list[int]:
        """Other candidates. Where labels are optional, named columns count only if all are booleans."""
        booleans = [] if self._options.multiclass else list(self._two_valued())
        if self.header and self._options.labels == "optional":
            return booleans if booleans == self._unassigned() else []
        left = self._not_numeric() or self._unassigned()
        return booleans or [
            i for i in left if not _ROWS_WITH_A_REPEAT <= self._distinct_values(i) == len(self.sample[i])
        ]

    def _find_text(self) -> None:
        # An `email` may be an address and a `title` may head the text, so prose comes before such names.
        found = [i for i in self._unassigned() if is_prose(self.sample[i])] or self._named(TEXT_NAMES[2])
        if not found and "subject" in self.roles:
            found = [self.roles.pop("subject")]
        # Short texts are known only by being left over. But beside an id and a label, a leftover column
        # may hold moderators' names.
        left = self._not_numeric() or self._unassigned()
        if not found and len(left) <= (2 if "label" not in self.roles else 0 if "id" in self.roles else 1):
            found = left
        # The text varies most: classes repeat, and so does a post's title beside each of its comments.
        most = max(map(self._distinct_values, found), default=0)
        if len(varied := [i for i in found if 2 * self._distinct_values(i) > most or not most]) != 1:
            raise self._unclear("cannot tell which column is the text", "text")
        self._take("text", varied)

    def _unclear(self, problem: str, role: str) -> InputError:
        if self.header:
            shown = [f"{i + 1} {name[:30]!r}" for i, name in enumerate(self.names)]
        else:
            shown = [f"{i + 1} (such as {''.join(cells[:1])[:30]!r})" for i, cells in enumerate(self.sample)]
        otherwise = ", or give all rows one --label" if role == "label" else ""
        return InputError(
            f"{problem}. The columns are {listed(shown)}. Name one with --{role}-column{otherwise}. "
            "If these are not its columns, give --separator, --header or --no-header."
        )


def _are_ticks(cells: Sequence[str]) -> bool:
    """A column may only happen to be called `report`, and hold ticket numbers or notes."""
    says_yes = any(ticked(cell) and not as_numbers(cell) for cell in cells)
    return says_yes or 2 * sum(ticked(cell) is None for cell in cells) <= len(cells)
