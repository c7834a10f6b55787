"""Set streamnb's verdicts on delivered mail beside those that another filter wrote into it."""

import re
from collections import Counter
from collections.abc import Sequence
from email.message import Message
from email.parser import HeaderParser
from operator import itemgetter
from pathlib import PurePath
from typing import NamedTuple, get_args

import msgspec

from streamnb.data.answers import Action
from streamnb.data.status import Readiness
from streamnb.engine.readiness import Check, readiness
from streamnb.mail.marks import SpamHeader
from streamnb.readers.folder_flags import decoded_header, folder_role, header_block, seconds_of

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
_NUMBER = re.compile(r"-?[0-9]{1,9}\.[0-9]+")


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
    switch: Readiness


class Opinion(NamedTuple):
    id: str | None
    action: str
    score: float


class Tally:
    """A mail with none of the `spam_headers` is ham to the other filter, since some mark nothing else."""

    def __init__(self, spam_headers: Sequence[str] = SPAM_HEADERS) -> None:
        self._signs = list(map(SpamHeader, spam_headers))
        self._counts: Counter[tuple[bool, str]] = Counter()
        self._skipped: Counter[str] = Counter()
        self._checks: list[tuple[float, bool, Check]] = []
        """For each mail: when it came, whether it is in Junk, and the two filters' verdicts."""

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
        check = Check(spam, opinion.action == "reject", opinion.score)
        self._checks.append((_arrival(headers), _is_in_junk(place), check))
        if spam == check.rejected:
            return None
        return Disagreement(place, opinion.id, opinion.action, "spam" if spam else "ham", _subject(headers))

    def skip(self, reason: str) -> None:
        self._skipped[reason] += 1

    def total(self) -> Agreement:
        spam, ham = ({a: self._counts[other, a] for a in get_args(Action)} for other in (True, False))
        # Where spam is filed in Junk, the folder has the users' corrections too.
        filed, mails = any(junk for _, junk, _ in self._checks), sorted(self._checks, key=itemgetter(0))
        checks = [check._replace(spam=junk) if filed else check for _, junk, check in mails]
        return Agreement(self._counts.total(), spam, ham, dict(self._skipped), readiness(checks))


def _is_in_junk(place: str) -> bool:
    file = PurePath(place.partition(": message ")[0])
    return folder_role((file.parent.parent if file.parent.name in ("cur", "new") else file).name) == "junk"


def _arrival(headers: Message) -> float:
    """By the last server that had it, since a sender can give any Date."""
    return seconds_of(headers.get("Received", "").rpartition(";")[2])


def _headers(raw: bytes) -> Message:
    return HeaderParser().parsestr(header_block(raw).decode("utf-8-sig", "replace"))


def _opinion(headers: Message) -> Opinion | None:
    action, id, score = (headers.get(f"X-Streamnb-{name}", "").strip() for name in ("Action", "Id", "Score"))
    if action not in get_args(Action):
        return None
    return Opinion(id or None, action, float(score) if _NUMBER.fullmatch(score) else 0.0)


def _wrapped_opinion(raw: bytes) -> Opinion | None:
    found = _WRAPPED.search(raw, 0, _REPORT_BYTES)
    return _opinion(_headers(raw[found.end() :])) if found else None


def _subject(headers: Message) -> str:
    return " ".join(decoded_header(headers.get("Subject", "").encode()).split())[:_SUBJECT_CHARS]
