"""Find the mail that a label is meant for, when it comes inside a filter's report or a user's forward.

A verdict is always given on the whole mail. Only learning leaves the carrier out, and any sender can
dress spam as a carrier of a harmless mail. So a carrier's text is dropped only if it says little, and
has no link or file of its own.
"""

import re
from collections import Counter
from itertools import islice

from msgspec.structs import replace

from streamnb.data.document import LINE_CHARS, Document
from streamnb.text.prose import links_of
from streamnb.text.senders import address_in, addresses, domain_of, shortened

_NOTE_CHARS = 300  # a sentence or two, and a signature
_REPORT_CHARS = 900  # SpamAssassin's report has about 600 beside its preview and its table of rules.
_RULES = re.compile(r"^ *+-?\d++(?:\.\d++)? [A-Z][A-Z\d_]{2,}+\b.*+(?:\n {20}.*+)*+", re.M)
_WORD = re.compile(r"\S++")
# Attachments that any forward or report has, and that so do not count as the carrier's own files.
_CARRYING = re.compile(
    r"message/(?:rfc822|global$|global |feedback-report)|application/(?:x-)?(?:pgp|pkcs7)-signature|.*\.eml$"
)

_PREFIX = re.compile(r"\s*+(?:\[[^\]:]*+\]\s*+)?\[?([^:：]{1,24}+)[:：]")
"""What a mail program puts before a subject: `Fwd:`, `TR :`, `Πρθ:`, `転送：`, or a reply's `Re:`."""
_REPLIES = frozenset(
    """re aw sv antw odp odg r res rif ynt vá ats atb vast bls balas trảlời απ отв ответ відп
    回复 答复 回覆 返信 답장 회신 ตอบกลับ رد השב""".split()
)
"""A reply can look just like a forward. It is told apart by its recipients, or else by these prefixes."""
_FIELD = r"[>\ \t*]*+ [^\d\s:：][^:：.,\n]{0,30}+ [:：](?!//)"
_QUOTED_HEAD = re.compile(  # lines of a name in any script and a value, which may be wrapped
    rf"^(?: {_FIELD} .*+\n (?: [>\ \t<]*+\w[^:：\n]*+\n (?={_FIELD}) )? (?:[>\ ]*+\n)?? ){{3,8}}", re.M | re.X
)
_QUOTED_FIELD = re.compile(rf"^{_FIELD}\*?", re.M | re.X)
_DIRECTION_MARKS = dict.fromkeys([0x200E, 0x200F, *range(0x202A, 0x202F)])
_QUOTE = re.compile(r"^> ?", re.M)


def with_enclosed(whole: Document, carrier: Document, enclosed: Document, marked: bool) -> Document:
    """`whole`, with `wrapped` or `forwarded` set to the mail that a label on it should teach.

    `carrier` is `whole` without the enclosed mail. `marked` is whether a filter tagged that as its original.
    """
    has_files = not all(map(_CARRYING.match, carrier.attachments.splitlines()))
    same_subject = enclosed.subject in carrier.subject
    if same_subject and carrier.sender == enclosed.sender and not has_files:
        known = {*_WORD.findall(f"{enclosed.subject} {enclosed.text} {enclosed.hidden}")}
        own = " ".join(word for word in _WORD.findall(_RULES.sub("", carrier.text)) if word not in known)
        is_report = marked or _RULES.search(carrier.text)
        if is_report and len(own) <= _REPORT_CHARS and not _has_own_link(own, carrier, enclosed):
            original = replace(enclosed.to_learn("ham"), forwarded=None)
            return replace(whole, wrapped=original, forwarded=enclosed.forwarded)
    enclosed = enclosed.to_learn("spam")
    if not has_files and _says_little(carrier.text, carrier, enclosed):
        return replace(whole, forwarded=enclosed)
    if enclosed.subject and same_subject:
        # The subject shows a forward. So the label teaches all the text, but not the forwarder's headers.
        kept = replace(whole, subject=enclosed.subject, sender=enclosed.sender, headers=enclosed.headers)
        kept = replace(kept, recipients=enclosed.recipients, message_id=enclosed.message_id)
        return replace(whole, forwarded=replace(kept, mailing_list=enclosed.mailing_list))
    return whole


def with_quoted(whole: Document) -> Document:
    """`whole`, with `forwarded` set if its text is a note, lines such as `From:`, and a quoted mail."""
    first = _PREFIX.match(_undirected(whole.subject))
    if not first or _word_of(first) in _REPLIES or "@" not in whole.text:
        return whole
    prefixes, topic = _split_subject(whole.subject)
    forwarder = address_in(whole.sender)
    recipients = {f"{user}@{domain}" for user, domain in addresses(whole.recipients.lower())} - {forwarder}
    for found in islice(_QUOTED_HEAD.finditer(whole.text), 3):  # A signature may have this shape too.
        # The names of the lines are in the forwarder's language, so they are known by their values.
        values = [" ".join(v.split()) for v in _QUOTED_FIELD.split(_undirected(found[0]))]
        subject = next((v for v in values if (same := _split_subject(v)[1]) and topic.startswith(same)), None)
        named = [v for v in values if v != subject and address_in(v)]
        if subject is None or not named:
            continue
        added = Counter(prefixes) - Counter(_split_subject(subject)[0])
        if any(word in added for word in _REPLIES) or any(one in found[0].lower() for one in recipients):
            break
        sender = next((shortened(v) for v in named if address_in(v) != forwarder), "")
        note, text = whole.text[: found.start()], whole.text[found.end() :].strip()
        quoted = replace(whole, subject=subject[:LINE_CHARS], sender=sender, headers="", message_id="")
        bare = replace(quoted, text=_QUOTE.sub("", text).strip() if text.startswith(">") else text)
        return replace(
            whole, forwarded=bare if _says_little(note, replace(whole, links=""), bare) else quoted
        )
    return whole


def _split_subject(subject: str) -> tuple[list[str], str]:
    """The words of a subject's prefixes, and the rest of it."""
    prefixes, at, subject = [], 0, _undirected(subject)
    while prefix := _PREFIX.match(subject, at):
        prefixes.append(_word_of(prefix))
        at = prefix.end()
    return prefixes, subject[at:].strip()


def _word_of(prefix: re.Match[str]) -> str:
    """In lower case, and without blanks or a counter."""
    return "".join(prefix[1].lower().split()).rstrip(".[]()0123456789")


def _undirected(text: str) -> str:
    return text if text.isascii() else text.translate(_DIRECTION_MARKS)


def _says_little(note: str, carrier: Document, enclosed: Document) -> bool:
    return len(note) <= _NOTE_CHARS and not _has_own_link(note, carrier, enclosed)


def _has_own_link(note: str, carrier: Document, enclosed: Document) -> bool:
    """Whether the carrier links to a host that is neither the enclosed mail's nor its sender's."""
    domain = domain_of(carrier.sender) if carrier.sender != enclosed.sender else ""
    hosts = {link.host for link in links_of(Document(note, links=carrier.links))}
    known = {link.host for link in links_of(enclosed)} if hosts else set()
    return any(not (domain and f".{host}".endswith(f".{domain}")) for host in hosts - known)
