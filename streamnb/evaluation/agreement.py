"""Set streamnb's verdicts on delivered mail beside those that another filter wrote into it."""

import re
from collections import Counter
from collections.abc import Sequence
from email.message import Message
from operator import itemgetter
from pathlib import PurePath
from typing import NamedTuple, get_args

import msgspec

from streamnb.data.answers import Action, Verdict
from streamnb.data.status import Readiness
from streamnb.engine.readiness import Check, readiness
from streamnb.mail.marks import SpamHeader
from streamnb.readers.folder_flags import decoded_header, folder_role, parsed_headers, seconds_of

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


class _Marks(NamedTuple):
    """What streamnb's headers keep of its verdict."""

    id: str | None
    action: str
    score: float


class Tally:
    """A mail with none of the `spam_headers` is the other filter's ham, since some filters mark only spam."""

    def __init__(self, spam_headers: Sequence[str] = SPAM_HEADERS) -> None:
        self._spam_headers = list(map(SpamHeader, spam_headers))
        self.skipped: Counter[str] = Counter()
        self._counts: Counter[tuple[bool, str]] = Counter()
        self._checks: list[tuple[float, bool, Check]] = []
        """For each mail: when it came, whether it is in Junk, and the two filters' verdicts."""

    def add(self, place: str, raw: bytes, verdict: Verdict | None = None) -> Disagreement | None:
        """Without a `verdict`, streamnb's is read from the mail's headers."""
        headers = parsed_headers(raw)
        if "tests=STREAMNB_" in headers.get("X-Spam-Status", ""):
            self.skipped["streamnb marked it outside a trial, which removes the other filter's marks"] += 1
            return None
        if (ours := verdict or _marks(headers) or _wrapped_marks(raw)) is None:
            self.skipped["streamnb has not marked it: give --db to judge it now"] += 1
            return None
        spam = any(any(header.verdicts(raw)) for header in self._spam_headers)
        self._counts[spam, ours.action] += 1
        check = Check(spam, ours.action == "reject", ours.score)
        # The last server's date is used, since a sender can give any Date.
        arrival = seconds_of(headers.get("Received", "").rpartition(";")[2])
        self._checks.append((arrival, _is_in_junk(place), check))
        if spam == check.rejected:
            return None
        subject = " ".join(decoded_header(headers.get("Subject", "").encode()).split())[:_SUBJECT_CHARS]
        return Disagreement(place, ours.id, ours.action, "spam" if spam else "ham", subject)

    def total(self) -> Agreement:
        spam, ham = ({a: self._counts[other, a] for a in get_args(Action)} for other in (True, False))
        # Mail in Junk is spam. If the site files the other filter's spam there, a user has rescued any that
        # lies elsewhere. If the site only tags it, it lies in the inbox and is still spam.
        filed = 2 * sum(junk and check.spam for _, junk, check in self._checks) >= sum(spam.values())
        mails = sorted(self._checks, key=itemgetter(0))
        checks = [check._replace(spam=junk or (check.spam and not filed)) for _, junk, check in mails]
        return Agreement(len(checks), spam, ham, dict(self.skipped), readiness(checks))


def _is_in_junk(place: str) -> bool:
    """The mail's folder is its mbox file, its Maildir, or else the folder that holds its file."""
    file, in_mbox, _ = place.partition(": message ")
    folder = PurePath(file) if in_mbox else PurePath(file).parent
    return folder_role((folder.parent if folder.name in ("cur", "new") else folder).name) == "junk"


def _marks(headers: Message) -> _Marks | None:
    action, id, score = (headers.get(f"X-Streamnb-{name}", "").strip() for name in ("Action", "Id", "Score"))
    if action not in get_args(Action):
        return None
    return _Marks(id or None, action, float(score) if _NUMBER.fullmatch(score) else 0.0)


def _wrapped_marks(raw: bytes) -> _Marks | None:
    found = _WRAPPED.search(raw, 0, _REPORT_BYTES)
    return _marks(parsed_headers(raw[found.end() :])) if found else None
