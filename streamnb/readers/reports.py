"""What the cells of a `report` column mean, and whether it is one at all."""

import logging
from collections.abc import Sequence

from streamnb.errors import InputError
from streamnb.readers.cells import is_missing, readings, truth

_log = logging.getLogger("streamnb")
_WORDS = {
    **dict.fromkeys("x ✓ ✔ on checked report reported wahr vrai verdadero ja oui sí".split(), True),
    **dict.fromkeys("off unchecked falsch faux falso nein non".split(), False),
}
"""Further ways to say yes and no: by hand, from a form, and from a spreadsheet in another language."""


class Reports:
    """Reads one column. Its sample tells whether it only happens to have that name."""

    def __init__(self, sample: Sequence[str]) -> None:
        self._unrelated = _is_unrelated(sample)
        self._warned = False

    def read(self, cell: str) -> bool | None:
        """Raises `InputError` for an unclear cell: a label that is no report has a moderator's power."""
        flag = _flag(cell)
        if _is_blank(cell) or (flag is not None and not (self._unrelated and readings(cell))):
            return flag
        if not self._unrelated:
            raise InputError(
                f"the report {cell[:40]!r} is neither true nor false: write one, or rename the column"
            )
        if not self._warned:
            self._warned = True
            _log.warning(
                "the column 'report' holds values such as %r, and is ignored, so the labels count as a "
                "moderator's: for users' reports, write true or give --report",
                cell[:40],
            )
        return None


def _flag(cell: str) -> bool | None:
    return _WORDS.get(cell.lower(), truth(cell))


def _is_blank(cell: str) -> bool:
    return is_missing(cell) and cell != "?"


def _is_unrelated(sample: Sequence[str]) -> bool:
    """Most cells are no flags, and they are numbers or none says yes. One word among blanks is a tick."""
    given = [cell for cell in sample if not _is_blank(cell)]
    others = [cell for cell in given if _flag(cell) is None]
    if 2 * len(others) <= len(given) or (
        len(given) < len(sample) and {*others} == {*filter(str.isalpha, others[:1])}
    ):
        return False
    return all(map(readings, others)) or not any(map(_flag, given))
