"""A progress bar on the terminal while files are read."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from streamnb.readers import Batch


def with_progress(
    batches: Iterable[Batch], paths: Sequence[str], doing: str, *, answering: bool = False
) -> Iterator[Batch]:
    """Pass the batches on. A command that is `answering` on the terminal shows its progress that way."""
    yield from batches
