"""The kinds of mail. A model that has seen no good mail of one kind takes all of that kind for spam.

There are only a few, so a spammer who picks one that has no labels gains only the time until its first ones.
"""

import re

from streamnb.data.document import Document

NEWSLETTER = "newsletter"
_MANY_LINKS = 10
_AUTOMATIC = ("list-unsubscribe", "feedback-id", "auto-submitted")
_NO_REPLY = re.compile(r"not?[-_.]?reply", re.I)


def mail_kind(mail: Document) -> str:
    """Such as `signed html notice`. A mail whose text is not kept has it in the place of its headers."""
    if mail.hashed:
        return mail.headers
    headers = f"\n{mail.headers}"
    signed = "signed" if "\ndkim-signature:" in headers else "unsigned"
    if mail.mailing_list:
        return f"{signed} list"
    is_notice = any(f"\n{name}:" in headers for name in _AUTOMATIC) or _NO_REPLY.search(mail.sender)
    links = mail.pages.count(" ") + mail.text.count("://")
    form = NEWSLETTER if links >= _MANY_LINKS else "notice" if is_notice else "letter"
    return f"{signed} {'html' if mail.markup else 'plain'} {form}"
