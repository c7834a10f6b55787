"""What the cells of a label column mean. A 1 is spam in one table and approved in the next."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from streamnb.data.records import MAX_NAME_CHARS
from streamnb.errors import InputError
from streamnb.readers.cells import as_boolean, is_spam_or_ham, spam_label
from streamnb.readers.header import LABEL_NAMES, name_key
from streamnb.readers.read_options import ReadOptions

_log = logging.getLogger("streamnb")
_SAYS_SPAM = re.compile(
    r"(comment|message|mail|email)?(is|was|(marked|flagged)(as)?)?(spam|junk)(flag|label|ornot)?"
)
_SAYS_OTHERWISE = re.compile(
    r"ham|no[nt]?(spam|junk)|legit|approv|publi|accept|allow|valid|visible|active|clean|good|safe|genuine|trust"
    r"|verified|^(is)?ok|status|state"
)
"""Names under which a 1 is likely a good message. Only a column that the user named is checked against it."""
_CACHED_LABELS = 1024
"""A table has few labels and many rows, and reading a label costs as much as the rest of its row."""


def says_spam(name: str) -> bool:
    return bool(_SAYS_SPAM.fullmatch(name_key(name)))


def _means_spam(name: str) -> bool:
    """Whether 1 is spam in a column of this name: `is_spam`, or `label` and its like, as in a record."""
    return says_spam(name) or name_key(name) in LABEL_NAMES[0] | LABEL_NAMES[1]


class LabelColumn:
    """Raises `InputError` if the sample holds booleans, such as 1 and 0, that could mean either class."""

    def __init__(self, name: str, sample: Sequence[str], options: ReadOptions) -> None:
        self._name = name
        self._options = options
        self._read_short = lru_cache(_CACHED_LABELS)(self._read)
        self._reads_booleans = self._booleans_are_clear(sample)
        self._has_classes = any(cell and as_boolean(cell) is None and not spam_label(cell) for cell in sample)
        if options.multiclass or options.label is not None:
            return
        # If some cell is plainly ham, an unclear boolean refuses only its row. Otherwise it refuses the file.
        if any(cell.lower() == "ham" or options.translation(cell) for cell in sample):
            return
        if booleans := Counter(cell for cell in sample if as_boolean(cell) is not None):
            self.read(booleans.most_common(1)[0][0])  # raises if it is unclear
            if not _means_spam(name):
                _log.warning(
                    "1 and true in column %r are read as spam: --label-map can change that", name[:30]
                )

    def _booleans_are_clear(self, sample: Sequence[str]) -> bool:
        # Whoever maps 1 to ham does not mean 0 to be ham too.
        for old, new in self._options.label_map.items():
            if as_boolean(old) is not None and spam_label(new) != ("spam" if as_boolean(old) else "ham"):
                return False
        # Where spam is spelled out and ham never is, as in WordPress, the 1 is the ham.
        words = {cell.lower() for cell in sample if is_spam_or_ham(cell)}
        if words == {"spam"} and any(map(as_boolean, sample)):
            return False
        if _means_spam(self._name):
            return True
        return self._options.label_column is not None and not _SAYS_OTHERWISE.search(name_key(self._name))

    def read(self, cell: str) -> str:
        """A label that is not known here is left to --label-map, and then to the model to refuse."""
        return self._read_short(cell) if len(cell) <= MAX_NAME_CHARS else cell

    def _read(self, cell: str) -> str:
        options = self._options
        if options.multiclass or options.label is not None or options.translation(cell) is not None:
            return unicodedata.normalize("NFC", cell)
        boolean = as_boolean(cell)
        if boolean is None:
            return spam_label(cell) or cell
        if self._reads_booleans and (says_spam(self._name) or spam_label(cell)):
            return "spam" if boolean else "ham"
        raise InputError(
            f"cannot tell whether {cell!r} in column {self._name[:30]!r} means spam or ham: say which with "
            f"--label-map {cell}=spam or --label-map {cell}=ham, and likewise for its other values"
            + ("; or, if each value is a class of its own, use --multiclass" if self._has_classes else "")
        )
