"""Decide which of a table's columns is the text, the label, the weight and so on."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from streamnb.errors import InputError
from streamnb.readers.cells import is_missing, is_prose, readings, truth
from streamnb.readers.header import ID_NAMES, LABEL_NAMES, TEXT_NAMES, column, filled_width, key, mostly
from streamnb.readers.labels import is_spelled, means_spam
from streamnb.readers.options import ReadOptions
from streamnb.readers.rows import Row
from streamnb.records import MAX_FEATURES

_BESIDE_TEXT = {
    "subject": {"subject"},
    "sender": {"sender", "from"},
    "source": {"source"},
    "weight": {"weight"},
}
_CIRCUMSTANCES = ("tenant", "report", "time")
_ROWS_WITH_A_REPEAT = 100
"""Among this many rows, even a thousand classes repeat. A column that does not is no label."""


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
        self._find_id()
        self._take("text", self._named(TEXT_NAMES[:2]))
        for role, names in _BESIDE_TEXT.items():
            self._take(role, self._named([names])[:1])
        # A column called `report` may be the text, if no other is.
        possible_texts = self._free() if len(self._names) <= 2 else self._prose()
        self._take_circumstances(but=[] if "text" in self._roles else possible_texts)
        self._find_label()
        self._find_text()
        self._take_circumstances(but=[])
        if "label" not in self._roles and self._wants_label():
            self._guess("label", self._possible_labels())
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

    def _prose(self) -> list[int]:
        return [i for i in self._free() if is_prose(self._cells[i])]

    def _variety(self, index: int) -> int:
        return len(set(self._cells[index]))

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

    def _find_id(self) -> None:
        self._take("id", self._named(ID_NAMES[:2])[:1])
        # The comments on one post share its `post_id`, and as their id it would make them one message.
        unique = [i for i in self._named(ID_NAMES[2:]) if self._variety(i) == len(self._cells[i])]
        self._take("id", unique[:1])

    def _take_circumstances(self, but: list[int]) -> None:
        for role in _CIRCUMSTANCES:
            self._take(role, [i for i in self._named([{role}]) if i not in but][:1])

    def _two_valued(self) -> dict[int, list[bool | None]]:
        """The free columns that are mostly spam and ham, or flags, with True for each spam or 1."""
        found = {}
        for i in self._free():
            cells = [self._options.translation(cell) or cell for cell in self._cells[i]]
            values = [cell.lower() == "spam" if is_spelled(cell) else truth(cell) for cell in cells]
            if 2 * sum(value is not None for value in values) > sum(map(bool, cells)):
                found[i] = values
        return found

    def _find_label(self) -> None:
        """Finds the column. Whether its flags can be read as spam and ham is for `Labels` to say."""
        multiclass = self._options.multiclass
        self._take("label", self._named(LABEL_NAMES if multiclass else LABEL_NAMES[:1]))
        if "label" in self._roles or (multiclass and self._headed):
            return
        values = self._two_valued()
        spelled = [i for i in values if any(map(is_spelled, self._cells[i]))]
        usual = {i for i in spelled if any(self._keys[i] in names for names in LABEL_NAMES)}
        # Beside a column of spam and ham, a `category` of 1 and 0 may well be something else.
        vague = {"category", "target", "intent"} if spelled else set()
        named = [
            i for i in values if i in usual or (means_spam(self._names[i]) and self._keys[i] not in vague)
        ]

        def distinct(found: list[int]) -> list[int]:
            """Columns that say the same in words and in numbers are one."""
            return [i for i in found if all(values[i] != values[j] for j in found if j < i)]

        self._take("label", distinct(named))
        self._guess("label", distinct(spelled))
        if not spelled:
            self._take("label", self._named(LABEL_NAMES[:2]))
            has_text = "text" in self._roles or ("subject" in self._roles and len(self._free()) == 1)
            if len(self._free()) == (1 if has_text else 2):
                self._guess("label", distinct(list(values)))

    def _possible_labels(self) -> list[int]:
        if not self._options.multiclass and (flags := list(self._two_valued())):
            return flags
        return [
            i
            for i in self._worded() or self._free()
            if not _ROWS_WITH_A_REPEAT <= self._variety(i) == len(self._cells[i])
        ]

    def _find_text(self) -> None:
        if "text" in self._roles:
            return
        # An `email` may be an address and a `title` may head the text, so prose elsewhere comes first.
        subject = [self._roles["subject"]] if "subject" in self._roles else []
        loosely_named = self._named(TEXT_NAMES[2:]) + subject
        if loosely_named and all(i in loosely_named or self._repeats(i) for i in self._prose()):
            self._take("text", [i for i in loosely_named if i in self._prose()] or loosely_named)
            if [self._roles["text"]] == subject:
                del self._roles["subject"]
        elif self._free() or not {"id", "label"} <= self._roles.keys():
            self._guess("text", self._possible_texts())
            if "text" not in self._roles:
                raise self._unclear("cannot tell which column is the text", "text")

    def _repeats(self, index: int) -> bool:
        return 2 * self._variety(index) <= len(self._cells[index])

    def _possible_texts(self) -> list[int]:
        worded, prose = self._worded() or self._free(), self._prose()
        # Beside an id and a label there need be no text, and the column may name a moderator.
        if len(worded) == 1 and not {"id", "label"} <= self._roles.keys():
            return worded
        if len(worded) == 2 and "label" not in self._roles:
            # Classes and short queries, perhaps: the classes are the ones that repeat, or the shorter.
            length = {i: fmean(map(len, self._cells[i] or [""])) for i in worded}
            poor, rich = sorted(worded, key=lambda i: (self._variety(i), length[i]))
            differ = self._variety(poor) < self._variety(rich) or length[rich] >= 1.5 * length[poor]
            if differ and not prose:
                return [rich]
        # The title of a post is prose too, but it comes again with each comment.
        most = max(map(self._variety, prose), default=0)
        return [i for i in prose if 2 * self._variety(i) > most]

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
