"""What a feature is: a 32-bit number with a hash in its high 28 bits and its kind in the low 4."""

import numpy as np
from numpy.typing import NDArray

from streamnb.data.document import Document

Features = NDArray[np.uint32]

KIND = 15
WORD, PAIR, UNTRUSTED, GRAMS, GRAM4, SHAPE, TRAIT, HOST = range(8)
SUBJECT, SENDER, HEADER, MARKUP, ATTACHMENT, HIDDEN, COLUMN, EDGE = range(8, 16)
# GRAMS are runs of any length but four. UNTRUSTED text may count against a message but never for it: a
# sender's name, a mention, what a tag holds, or a host in a disguised link. Its features have the hashes
# that the same text would give in the message.
SEPARATOR_LIMIT = 1 << 18
"""An `UNTRUSTED` below this is a separator: a count that comes before each untrusted piece but a sender's
name. The spam model gives it no weight. One hash in 16,384 is this low by chance, and only splits its piece
in two."""

FIELDS = Document.__struct_fields__[: Document.__struct_fields__.index("features") + 1]
"""The fields of a document that give features."""
COLUMNS = (*FIELDS, "untrusted", "quoted", "quoted links")
"""The texts that features come from, in order. `text` and `links` are here without what is quoted."""
