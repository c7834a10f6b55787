"""Read each input with the reader for its format."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from streamnb.data.answers import Failure
from streamnb.errors import InputError, StreamnbError
from streamnb.readers.batch import Batch
from streamnb.readers.cells import spam_label
from streamnb.readers.collector import Collector
from streamnb.readers.files import File, list_files
from streamnb.readers.folder_flags import Flag, folder_flag, header_flag
from streamnb.readers.formats import format_of
from streamnb.readers.json_fields import Fields
from streamnb.readers.jsonl import read_jsonl
from streamnb.readers.labelling import Labelling
from streamnb.readers.mail import Mail, read_eml, read_emlx, read_mbox
from streamnb.readers.notices import Notices
from streamnb.readers.read_options import Format, ReadOptions
from streamnb.readers.streams import DamagedError, Stream, open_stream

_log = logging.getLogger("streamnb")
_DEFAULTS = ReadOptions()
_NOT_HAM = "its mailbox files it as junk or trash, so it is not ham"
_DELETED = "its mailbox marks it as deleted"


def read(paths: Sequence[str], options: ReadOptions = _DEFAULTS) -> Iterator[Batch]:
    """The records of files, folders and standard input (`-`), in order.

    A bad record is a Failure in its place. Raises `InputError` at once for a path that does not exist,
    and on reaching a named file that cannot be read as messages at all.
    """
    return read_files(list_files(paths), options)


def read_files(files: Sequence[File], options: ReadOptions, *, several: bool = False) -> Iterator[Batch]:
    """With `several`, these are not all of the input, so even a lone file is named in its places."""
    return _Reading(files, options, several or len(files) > 1).batches()


class _Reading:
    def __init__(self, files: Sequence[File], options: ReadOptions, several: bool) -> None:
        self._files = files
        self._several = several
        self._options = options
        self._notices = Notices()
        self._labelling = Labelling(options, self._notices)
        self._as_ham = spam_label(options.translation(options.label) or options.label or "") == "ham"
        sizes = [file.size for file in files]
        self._total = 0 if None in sizes else sum(filter(None, sizes))
        self._done = 0
        self._mails = Collector()  # mails from many small files share a batch, and so a transaction

    def batches(self) -> Iterator[Batch]:
        if not self._files:
            _log.warning("there are no files to read: the folders are empty")
        for file in self._files:
            if file.size is None:  # a pipe may keep us waiting
                yield from self._flush()
            try:
                if not self._left_out(file.name, file.flag):
                    with open_stream(file.path) as stream:
                        yield from self._file(file, stream)
            except (InputError, OSError) as error:
                problem = f"{file.name}: {error.strerror if isinstance(error, OSError) else error}"
                if file.found == "named" and not isinstance(error, DamagedError):
                    yield from self._flush()
                    raise InputError(problem) from None
                self._mails.add(file.name, Failure(None, problem))
            self._done += file.size or 0
        yield from self._flush()
        self._notices.sum_up()

    def _left_out(self, place: str, flag: Flag | None) -> bool:
        """A deleted mail takes no label at all: it may have been moved out of Junk, or into it."""
        if flag is None or (flag != "deleted" and not self._as_ham):
            return False
        self._notices.add(place, "skipped", _DELETED if flag == "deleted" else _NOT_HAM)
        return True

    def _file(self, file: File, stream: Stream) -> Iterator[Batch]:
        format = format_of(file, stream, self._options)
        prefix = f"{file.name}: " if self._several or file.found != "named" else ""
        if format is None:
            self._notices.add(file.name, "skipped", "it is not mail, CSV, TSV or JSON, or is encrypted")
        elif format in ("eml", "emlx", "mbox"):
            if self._options.labels == "required" and self._options.label is None:
                raise UnlabelledError(f"{file.name}: mail carries no label")
            for place, mail, _ in filter(self._keeps, self._read_mails(file, stream, format, prefix)):
                if self._mails.add(place, mail) or file.size is None:
                    yield from self._flush(stream.position)
        else:
            yield from self._flush()
            whole = stream.regular or self._options.labels == "required"
            if format == "jsonl":
                batches = read_jsonl(stream, prefix, Fields(self._options, self._notices, whole=whole))
            else:
                from streamnb.readers.table import read_table  # its detectors are slow to import

                batches = read_table(stream, file.name, prefix, self._options)
            for batch in batches:
                yield self._finished(batch, stream.position, table=format != "jsonl", whole=whole)

    def _read_mails(self, file: File, stream: Stream, format: Format, prefix: str) -> Iterator[Mail]:
        if format != "mbox":
            yield (read_eml if format == "eml" else read_emlx)(stream, file.name)
            return
        if self._as_ham and (flag := folder_flag(PurePath(file.path).name)):
            if file.found != "named" and self._left_out(file.name, flag):
                return
            _log.warning("%s: read as ham, though its name says that it holds junk or trash", file.name)
        yield from read_mbox(stream, prefix)

    def _keeps(self, mail: Mail) -> bool:
        """Flags matter only to a label: any mail can be scored."""
        if self._options.label is None or isinstance(mail.record, Failure):
            return True
        return not self._left_out(mail.place, mail.flag or header_flag(mail.raw))

    def _flush(self, position: int = 0) -> list[Batch]:
        return [self._finished(batch, position) for batch in self._mails.take()]

    def _finished(self, batch: Batch, position: int, *, table: bool = False, whole: bool = False) -> Batch:
        self._labelling.apply(batch, table=table, whole=whole)
        if self._total:
            batch.share = min(1, (self._done + position) / self._total)
        return batch


class UnlabelledError(StreamnbError):
    """Labels are required, and the input is of a kind that has none. The command knows how to give them."""
