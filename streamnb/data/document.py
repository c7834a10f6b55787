"""The parsed, size-bounded form of a message: all that a model sees and all that is stored."""

import re
from hashlib import blake2b

import msgspec

HEAD_CHARS = 6000
TAIL_CHARS = 2000
TEXT_CHARS = HEAD_CHARS + 1 + TAIL_CHARS
LINE_CHARS = 300
"""The bound on a subject, a sender or a Message-ID."""
FIELD_CHARS = 3000
"""The bound on each of `headers`, `markup`, `links`, `attachments`, `hidden`, `recipients` and `pages`."""

VERSION = re.compile("[0-9a-f]{24}")
"""What `Document.version` gives."""

FeatureValue = str | float | bool | None

_encode = msgspec.msgpack.Encoder(order="deterministic").encode
_HASH = blake2b(digest_size=12)
"""Copying an empty hash is quicker than making a new one."""


class Document(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What is left of a message after parsing. Learning and scoring read nothing else."""

    text: str = ""
    """The text that a reader sees. Of a long one, only the start and the end."""
    subject: str = ""
    sender: str = ""
    headers: str = ""
    """A mail's other headers as `name: value` lines, names in lower case, without any filter's marks."""
    markup: str = ""
    """The tag names and attributes of a mail's HTML, in order."""
    links: str = ""
    """The hosts of the links that `text` does not show, separated by spaces: those that a mail's HTML leads
    to or loads from, and those in the middle of a long text."""
    attachments: str = ""
    """One `type/subtype filename` line for each part that is not body text."""
    hidden: str = ""
    """Text that a mail's HTML hides from the reader."""
    features: dict[str, FeatureValue] | None = None
    """The columns of a tabular record."""
    limit: str = ""
    """The limit at which reading stopped, if it did. It gives no feature, and the message is not accepted."""
    wrapped: "Document | None" = None
    """The original, if this mail is another filter's report on it. A label teaches that one."""
    forwarded: "Document | None" = None
    """The mail that this one forwards. A wrapped or forwarded mail holds no further one."""
    recipients: str = ""
    """A mail's headers that say whom it was for, as `name: value` lines. They give no feature."""
    pages: str = ""
    """The same links as in `links`, as `host/path`, as far as they have a path and there is room."""
    message_id: str = ""
    """A mail's Message-ID. In `headers` it may be cut."""
    authenticated: str = ""
    """The domain of a mail's From, if a trusted server has authenticated it. Like the next three fields, it
    gives no feature."""
    mailing_list: str = ""
    """A mail's List-Id."""
    authenticated_list: str = ""
    """The List-Id again, if a trusted server has authenticated the list's domain."""
    replies_to: str = ""
    """The last Message-IDs of its thread, separated by spaces. Empty if it failed authentication."""
    hashed: bytes = b""
    """With `--hash-text`, its features in the place of all its texts. See features/hashed_text.py."""

    def version(self) -> str:
        """The name of this text among the edits of a message.

        It is a hash of what a reader is shown, so every process gives the same name without remembering
        anything. With 96 bits, an author cannot find a harmless text and a spam that share a name.
        """
        shown = self.text, self.subject, self.markup, self.links, self.attachments, self.features
        (hashed := _HASH.copy()).update(_encode(shown))
        return hashed.hexdigest()

    def to_learn(self, label: str) -> "Document":
        """The document that a label on this message teaches. A verdict is always on the outer message.

        Spam that is forwarded is a report of the mail inside. A forward that is ham is its sender's own
        good mail, even if it holds spam.
        """
        return (self.forwarded if label == "spam" else None) or self.wrapped or self

    def same_message(self, other: "Document") -> bool:
        """Whether both have the same content, whatever headers they gathered on their way."""
        return (
            self.text == other.text
            and self.subject == other.subject
            and self.sender == other.sender
            and self.features == other.features
            and self.hashed == other.hashed
        )

    def excerpt(self) -> str:
        """The first words, on one line, to know the message by."""
        if self.hashed:
            return "(its text is not kept)"
        columns = (f"{name}={value}" for name, value in (self.features or {}).items())
        return " ".join(" ".join((self.subject, self.text[:400], *columns)).split())[:160]


def clip(text: str, size: int = TEXT_CHARS) -> str:
    """Keep the start and the end of a long text, so that padding on one side cannot hide it."""
    if len(text) <= size:
        return text
    head = (size - 1) * HEAD_CHARS // (HEAD_CHARS + TAIL_CHARS)
    return f"{text[:head]}\n{text[len(text) - (size - 1 - head) :]}"


def fit(texts: list[str]) -> str:
    """Join the texts of a mail's parts. Each is clipped by itself, and earlier ones get more room.

    So long parts push out neither what the reader sees first, nor a short part between them.
    """
    pieces, room, later = [], TEXT_CHARS, sum(map(len, texts)) + len(texts)
    for text in texts:
        if room <= 0:
            break
        later -= len(text) + 1
        pieces.append(clip(text, max(room - later, room * 3 // 4, 1)))
        room -= len(pieces[-1]) + 1
    return "\n".join(pieces)
