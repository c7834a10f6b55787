"""Find the mail that a label is meant for, when it comes inside a filter's report or a user's forward.

A verdict is always given on the whole mail. Only learning leaves the carrier out, and any sender can
dress spam as a carrier of a harmless mail. So a carrier's text is dropped only if it says little, and
has no link or file of its own.
"""

import re

from msgspec.structs import replace

from streamnb.document import LINE_CHARS, Document
from streamnb.links import hosts_of

_NOTE_CHARS = 300  # a sentence or two, and a signature
_REPORT_CHARS = 900  # SpamAssassin's report has about 600 beside its preview and its table of rules.
_LINK = re.compile(r"(?:https?:|www\.)[^\s<>\"')]++", re.I)
_DOMAIN = re.compile(r"@([\w.-]++)")
_RULES = re.compile(r"^ *+-?\d++(?:\.\d++)? [A-Z][A-Z\d_]{2,}+\b.*+(?:\n {20}.*+)*+", re.M)
_WORD = re.compile(r"\S++")
# Attachments that any forward or report has, and that so do not count as the carrier's own files.
_CARRYING = re.compile(
    r"message/(?:rfc822|global$|global |feedback-report)|application/(?:x-)?(?:pgp|pkcs7)-signature|.*\.eml$"
)

_FORWARD = re.compile(
    r"(?:\[[^\]]*+\] *+)?\[?(?:fwd?|wg|tr|rv|enc|vs|vb|i|doorst|转发|転送|пересл) ?[:：]", re.I
)
_QUOTED_HEAD = re.compile(r"^(?:[> *]*+[^\W\d][\w -]{0,20}+\*?[:：].*+\n(?:[> ]*+\n)??){3,8}", re.M)
_QUOTED_FIELD = re.compile(r"[:：]\*?(.*+)")
_QUOTE = re.compile(r"^> ?", re.M)


def with_enclosed(whole: Document, carrier: Document, enclosed: Document, marked: bool) -> Document:
    """`whole`, saying what a label on it teaches. `marked` is whether a filter tagged the enclosed mail."""
    has_files = not all(map(_CARRYING.match, carrier.attachments.splitlines()))
    same_subject = enclosed.subject in carrier.subject
    if same_subject and carrier.sender == enclosed.sender and not has_files:
        known = {*_WORD.findall(f"{enclosed.subject} {enclosed.text} {enclosed.hidden}")}
        own = " ".join(word for word in _WORD.findall(_RULES.sub("", carrier.text)) if word not in known)
        is_report = marked or _RULES.search(carrier.text)
        if is_report and len(own) <= _REPORT_CHARS and not _has_own_link(own, carrier, enclosed):
            original = replace(enclosed.lesson("ham"), forwarded=None)
            return replace(whole, wrapped=original, forwarded=enclosed.forwarded)
    enclosed = enclosed.lesson("spam")
    if not has_files and _says_little(carrier.text, carrier, enclosed):
        return replace(whole, forwarded=enclosed)
    if enclosed.subject and same_subject:
        # The subject shows a forward. So the label teaches all the text, but not the forwarder's headers.
        kept = replace(whole, subject=enclosed.subject, sender=enclosed.sender, headers=enclosed.headers)
        return replace(whole, forwarded=replace(kept, recipients=enclosed.recipients))
    return whole


def with_quoted(whole: Document) -> Document:
    """The same for a forward in the text: a note, lines such as `From:` and `Subject:`, and the mail."""
    prefix = _FORWARD.match(whole.subject)
    if not prefix or not (found := _QUOTED_HEAD.search(whole.text)):
        return whole
    # The names of the lines are in the forwarder's language, so they are known by their values.
    subject = whole.subject[prefix.end() :].strip(" ]")
    values = [" ".join(value.split()) for value in _QUOTED_FIELD.findall(found[0])]
    sender = next((value for value in values if "@" in value), None)
    if sender is None or not any(value and subject.startswith(value) for value in values):
        return whole
    note, text = whole.text[: found.start()], whole.text[found.end() :]
    quoted = replace(whole, subject=subject, sender=sender[:LINE_CHARS], headers="")
    bare = replace(quoted, text=(_QUOTE.sub("", text) if found[0].startswith(">") else text).strip())
    return replace(whole, forwarded=bare if _says_little(note, replace(whole, links=""), bare) else quoted)


def _says_little(note: str, carrier: Document, enclosed: Document) -> bool:
    return len(note) <= _NOTE_CHARS and not _has_own_link(note, carrier, enclosed)


def _has_own_link(note: str, carrier: Document, enclosed: Document) -> bool:
    """Whether the carrier links to a host that is neither the enclosed mail's nor its sender's."""
    domain = _DOMAIN.search(carrier.sender) if carrier.sender != enclosed.sender else None
    hosts = {*carrier.links.split(), *(host for link in _LINK.findall(note) for host in hosts_of(link))}
    return any(
        host not in enclosed.text and not (domain and f".{host}".endswith(f".{domain[1].lower()}"))
        for host in hosts.difference(enclosed.links.split())
    )
