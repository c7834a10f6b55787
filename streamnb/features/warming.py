"""Load or compile the kernels that read text."""

from streamnb.data.document import Document
from streamnb.features.sketch import best_likeness, likeness, sketch
from streamnb.features.words import placed_words, words


def warm_up() -> None:
    """Take a text through every kernel except those of nearby.py, which need an index."""
    sample = sketch(Document("sample"))
    likeness(sample, sample)
    best_likeness(sample, sample)
    words("sample")
    placed_words("sample")
