"""Whether there are labels enough for a kind of mail, or for a mailing list.

Each label on a mail gives points to that mail's kind and, if it is ham, to its list.
"""

from collections.abc import Mapping

from streamnb.data.document import Document
from streamnb.features.mail_kinds import NEWSLETTER, mail_kind
from streamnb.ledger.entries import AUTOPILOT, OTHER_FILTER
from streamnb.models.spam.spam_kernels import BULK, JUNK_KIND, NEW_KIND
from streamnb.storage.ledger_rows import Row
from streamnb.text.senders import key_of

COVERED, LABEL, GUESS = 20, 4, 1
"""The points that are enough, and those for a label and for one of the autopilot's guesses."""
_ANY_SPAM = key_of("kind\0")


def points_of(row: Row) -> tuple[tuple[int, int], ...]:
    mail, points = row.document, GUESS if row.source == AUTOPILOT else LABEL
    kind = mail_kind(mail)
    if row.label == "spam":
        keys = [_ANY_SPAM, _kind_key(kind, imported=not (row.scored or row.source == OTHER_FILTER))]
    else:
        keys = [_kind_key(kind), _list_key(mail)] if mail.mailing_list else [_kind_key(kind)]
    return tuple((key, points) for key in keys)


def findings_on(mail: Document, points: Mapping[int, int]) -> int:
    """The flags for a mail that reads as spam. If no spam label was on a mail, no kind counts as new."""
    kind = mail_kind(mail)
    found = BULK * _is_bulk(mail, kind, points)
    if _ANY_SPAM not in points or (own := points.get(_kind_key(kind), 0)) >= COVERED:
        return found
    return found + (JUNK_KIND if own + points.get(_kind_key(kind, True), 0) >= COVERED else NEW_KIND)


def _is_bulk(mail: Document, kind: str, points: Mapping[int, int]) -> bool:
    """Whether it is like the good mail that most often reads as spam: a newsletter, or the mail of a list of
    which the model has seen little but the spam that was sent there."""
    if mail.mailing_list:
        return points.get(_list_key(mail), 0) < COVERED
    return kind.endswith(NEWSLETTER)


def _kind_key(kind: str, imported: bool = False) -> int:
    return key_of(f"kind\0{kind}\0{imported:d}")


def _list_key(mail: Document) -> int:
    return key_of(f"good mail\0{mail.mailing_list}")
