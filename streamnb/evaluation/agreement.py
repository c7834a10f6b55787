"""Set streamnb's verdicts on delivered mail beside those that another filter wrote into it."""

import re
from collections import Counter
from collections.abc import Sequence
from email.message import Message
from email.parser import HeaderParser
from typing import NamedTuple, get_args

import msgspec

from streamnb.mail.marks import SpamHeader
from streamnb.readers.marks import decoded_header, header_block
from streamnb.records import Action

SPAM_HEADERS = (
    "X-Spam-Flag: YES",  # SpamAssassin and amavis
    "X-Spam-Status: Yes",
    "X-Spam: Yes",  # rspamd
    "X-Rspamd-Action: add header",
    "X-Rspamd-Action: rewrite subject",
    "X-Bogosity: Spam",
    "X-Bogosity: Yes",
    "X-DSPAM-Result: Spam",
)
"""How well-known filters mark spam: a header's name, and the start of its value."""

_SUBJECT_CHARS = 100
_WRAPPED = re.compile(rb"x-spam-type=original.{0,1000}?\n\r?\n", re.DOTALL)
"""SpamAssassin can put spam inside a report, and with it any marks that the mail already had."""
_REPORT_BYTES = 2**16


class Disagreement(msgspec.Struct, tag_field="type", tag="disagreement"):
    """A mail that only one of the filters calls spam."""

    place: str
    id: str | None
    action: str
    other: str
    """The other filter's verdict: spam or ham."""
    subject: str


class Agreement(msgspec.Struct, tag_field="type", tag="trial"):
    compared: int
    other_spam: dict[str, int]
    """Of the mails that the other filter calls spam, how many get each of streamnb's actions."""
    other_ham: dict[str, int]
    skipped: dict[str, int]
    """How many mails could not be compared, for each reason."""


class Opinion(NamedTuple):
    id: str | None
    action: str


class Tally:
    """A mail with none of the `spam_headers` is ham to the other filter, since some mark nothing else."""

    def __init__(self, spam_headers: Sequence[str] = SPAM_HEADERS) -> None:
        self._signs = list(map(SpamHeader, spam_headers))
        self._counts: Counter[tuple[bool, str]] = Counter()
        self._skipped: Counter[str] = Counter()

    def add(self, place: str, raw: bytes, opinion: Opinion | None = None) -> Disagreement | None:
        """Without an `opinion`, streamnb's is the one in the mail's headers."""
        headers = _headers(raw)
        if "tests=STREAMNB_" in headers.get("X-Spam-Status", ""):
            self.skip("streamnb marked it outside a trial, which removes the other filter's marks")
            return None
        opinion = opinion or _opinion(headers) or _wrapped_opinion(raw)
        if opinion is None:
            self.skip("streamnb has not marked it: give --db to judge it now")
            return None
        spam = any(any(sign.verdicts(raw)) for sign in self._signs)
        self._counts[spam, opinion.action] += 1
        if spam == (opinion.action == "reject"):
            return None
        return Disagreement(place, *opinion, "spam" if spam else "ham", _subject(headers))

    def skip(self, reason: str) -> None:
        self._skipped[reason] += 1

    def total(self) -> Agreement:
        spam, ham = ({a: self._counts[other, a] for a in get_args(Action)} for other in (True, False))
        return Agreement(self._counts.total(), spam, ham, dict(self._skipped))


def _headers(raw: bytes) -> Message:
    return HeaderParser().parsestr(header_block(raw).decode("utf-8-sig", "replace"))


def _opinion(headers: Message) -> Opinion | None:
    action, id = (headers.get(name, "").strip() for name in ("X-Streamnb-Action", "X-Streamnb-Id"))
    return Opinion(id or None, action) if action in get_args(Action) else None


def _wrapped_opinion(raw: bytes) -> Opinion | None:
    found = _WRAPPED.search(raw, 0, _REPORT_BYTES)
    return _opinion(_headers(raw[found.end() :])) if found else None


def _subject(headers: Message) -> str:
    return " ".join(decoded_header(headers.get("Subject", "").encode()).split())[:_SUBJECT_CHARS]
