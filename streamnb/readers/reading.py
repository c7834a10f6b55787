"""Read each input with the reader for its format, and apply the options that hold for all of them."""

from collections.abc import Iterator, Sequence

from streamnb.errors import InputError
from streamnb.readers.batch import Batch
from streamnb.readers.jsonl import read_jsonl
from streamnb.readers.options import ReadOptions
from streamnb.readers.streams import open_stream

_DEFAULTS = ReadOptions()


def read(paths: Sequence[str], options: ReadOptions = _DEFAULTS) -> Iterator[Batch]:
    """The records of files, folders and standard input (`-`), in order."""
    for path in paths:
        try:
            with open_stream(path) as stream:
                yield from read_jsonl(stream, f"{path}: " if len(paths) > 1 else "")
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
