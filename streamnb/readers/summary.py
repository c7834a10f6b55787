"""What names an import, and what it reports. A client of `serve` needs these, and no Engine."""

import hashlib
import os
from collections.abc import Sequence

import msgspec

from streamnb.readers.files import File
from streamnb.readers.read_options import ReadOptions
from streamnb.readers.refusals import Reason
from streamnb.readers.streams import STDIN


class Mailbox(msgspec.Struct):
    """The mails that one mailbox of a site gave."""

    tenant: str
    ham: int = 0
    spam: int = 0
    sent: int = 0


class LeftOut(msgspec.Struct):
    """The mails of a site that gave nothing, by cause."""

    trash_or_drafts: int = 0
    deleted: int = 0
    over_cap: int = 0
    copies: int = 0


class Summary(msgspec.Struct, tag_field="type", tag="summary", omit_defaults=True):
    """What became of the records of an import."""

    learned: int
    relabelled: int
    unchanged: int
    forgotten: int
    deleted: int
    parked: int
    refused: int
    errors: int
    """How many of the refused were bad records, rather than outranked by a label that stands."""
    reasons: list[Reason]
    resumed: int
    """How many records were passed over, since an interrupted import had dealt with them."""
    labels: dict[str, int]
    """The labels that now stand, for each class."""
    ready: bool
    model: int
    seconds: float
    marks: list[str] = []
    """A warning for each mark that was left out."""
    other_texts: int = 0
    """How many of the relabelled replaced a label that had the same id and another text."""
    mailboxes: list[Mailbox] = []
    left_out: LeftOut | None = None


def cursor_name(files: Sequence[File], how: ReadOptions | list[str]) -> str | None:
    """The name under which an import's progress is stored. None for a pipe, which cannot be read again.

    It is the same for the same unchanged files, read with the same options or as the same tenants.
    """
    if any(file.size is None or file.path == STDIN for file in files):
        return None
    digest = hashlib.blake2b(repr(how).encode(), digest_size=12)
    for file in files:
        digest.update(ascii((os.path.realpath(file.path), file.size, file.modified)).encode())
    return f"import:{digest.hexdigest()}"
