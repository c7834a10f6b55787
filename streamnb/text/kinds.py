"""What a feature is: a 32-bit number with a hash in its high 28 bits and its kind in the low 4."""

import numpy as np
from numpy.typing import NDArray

from streamnb.text.document import Document

Features = NDArray[np.uint32]

KIND = 15
WORD, PAIR, GRAM2, GRAM3, GRAM4, SHAPE, TRAIT, HOST = range(8)
SUBJECT, SENDER, HEADER, MARKUP, ATTACHMENT, HIDDEN, COLUMN, EDGE = range(8, 16)

FIELDS = Document.__struct_fields__
"""The fields of a document, in the order in which they give features."""
