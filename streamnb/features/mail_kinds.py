"""The kinds of mail. A model that has seen no good mail of one kind takes all of that kind for spam.

There are only a few, so a spammer who picks one that has no labels gains only the time until its first ones.
"""

import re

from streamnb.data.document import Document

NEWSLETTER = "newsletter"
_MANY_LINKS = 10
_SIGNED = re.compile(r"^dkim-signature:", re.M)
_AUTOMATIC = re.compile(r"^(?:list-unsubscribe|feedback-id|auto-submitted):", re.M)
_NO_REPLY = re.compile(r"not?[-_.]?reply", re.I)


def mail_kind(mail: Document) -> str:
    """Such as `signed html notice`. A mail whose text is not kept has it in the place of its headers."""
    if mail.hashed:
        return mail.headers
    signed = "signed" if _SIGNED.search(mail.headers) else "unsigned"
    if mail.mailing_list:
        return f"{signed} list"
    is_notice = _AUTOMATIC.search(mail.headers) or _NO_REPLY.search(mail.sender)
    links = mail.pages.count(" ") + mail.text.count("://")
    form = NEWSLETTER if links >= _MANY_LINKS else "notice" if is_notice else "letter"
    return f"{signed} {'html' if mail.markup else 'plain'} {form}"
