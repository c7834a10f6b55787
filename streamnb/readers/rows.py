"""Delimited text as rows of cells. A stray quote costs its own row, never the rows after it."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from streamnb.data.records import MAX_ROW_BYTES

Row = list[str]
_TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_BYTES // 2**20} MiB"
_UNCLOSED = 'a quote is never closed: end the cell with ", and write "" for a quote inside it'


def column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row)]


def filled_width(row: Row) -> int:
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell), 0)


class Rows:
    """Yields each row, or what is wrong with it, with the number of its first line.

    `lines` is what `split_lines` yields. Without a separator, each line is one cell.
    """

    def __init__(self, lines: Iterable[list[str]], separator: str | None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
        self._more = iter(lines)
        self._separator = separator
        self._waiting: deque[str] = deque()
        self._number = 0
        self._single_until = 0
        """Before this line, a row may not span several lines."""

    @property
    def drained(self) -> bool:
        """Whether asking for another row might wait for input."""
        return not self._waiting

    def __iter__(self) -> Iterator[tuple[int, Row | str]]:
        while self._fill():
            line = self._waiting.popleft()
            number = self._number = self._number + 1
            if len(line) > MAX_ROW_BYTES:
                yield number, _TOO_LARGE
            elif self._separator is None:
                yield number, [line]
            elif '"' not in line:
                yield number, line.split(self._separator)
            else:
                yield number, self._quoted(line, self._separator)

    def _fill(self) -> bool:
        while not self._waiting and (lines := next(self._more, None)) is not None:
            self._waiting.extend(lines)
        return bool(self._waiting)

    def _quoted(self, line: str, separator: str) -> Row | str:
        taken: list[str] = []
        open_ended = False

        def lines() -> Iterator[str]:
            nonlocal open_ended
            yield line + "\n"
            open_ended = True
            size = len(line)
            while self._number >= self._single_until and size <= MAX_ROW_BYTES and self._fill():
                if len(following := self._waiting[0]) > MAX_ROW_BYTES:
                    return
                # Most tab-separated files know no quoting: a text may just start with a quote.
                if separator == "\t" and 0 < line.count("\t") == following.count("\t"):
                    return
                self._waiting.popleft()
                taken.append(following)
                size += len(following) + 1
                yield following + "\n"

        padded = f'{separator} "' in line or line.startswith(' "')
        try:
            row = next(csv.reader(lines(), delimiter=separator, skipinitialspace=padded, strict=True))
        except csv.Error:
            # Lines that were read in vain cannot start a long row again, which keeps the cost linear.
            self._single_until = max(self._single_until, self._number + len(taken))
            self._waiting.extendleft(reversed(taken))
            if separator == "\t":
                return line.split(separator)
            if open_ended:
                return _UNCLOSED
            return next(csv.reader([line], delimiter=separator, skipinitialspace=padded))
        self._number += len(taken)
        return row
