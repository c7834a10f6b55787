"""The parsed, size-bounded form of a message: all that a model sees and all that is stored."""

import msgspec

HEAD_CHARS = 6000
TAIL_CHARS = 2000
LINE_CHARS = 300
"""The bound on a subject or a sender."""
FIELD_CHARS = 3000
"""The bound on each of `headers`, `markup`, `links`, `attachments` and `hidden`."""

FeatureValue = str | float | bool | None


class Document(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What is left of a message after parsing. Learning and scoring read nothing else."""

    text: str = ""
    """The text that a reader sees, cut by `clip`."""
    subject: str = ""
    sender: str = ""
    headers: str = ""
    """A mail's other headers as `name: value` lines, names in lower case, without any filter's marks."""
    markup: str = ""
    """The tag names and attributes of a mail's HTML, in order."""
    links: str = ""
    """The distinct hosts that a mail's HTML links to or loads from, separated by spaces."""
    attachments: str = ""
    """One `type/subtype filename` line for each part that is not body text."""
    hidden: str = ""
    """Text that a mail's HTML hides from the reader."""
    features: dict[str, FeatureValue] | None = None
    """The columns of a tabular record."""

    def same_message(self, other: "Document") -> bool:
        """Whether both say the same, whatever headers they gathered on their way."""
        return (
            self.text == other.text
            and self.subject == other.subject
            and self.sender == other.sender
            and self.features == other.features
        )

    def excerpt(self) -> str:
        """The first words, on one line, to know the message by."""
        columns = (f"{name}={value}" for name, value in (self.features or {}).items())
        return " ".join(" ".join((self.subject, self.text[:400], *columns)).split())[:160]


def clip(text: str) -> str:
    """Keep the start and the end of a long text, so that padding on one side cannot hide it."""
    if len(text) <= HEAD_CHARS + TAIL_CHARS + 1:
        return text
    return f"{text[:HEAD_CHARS]}\n{text[-TAIL_CHARS:]}"
