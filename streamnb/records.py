"""The JSON records that go in and come out: the same in files, over HTTP and on topics."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from streamnb.errors import InputError
from streamnb.settings import ModelSettings
from streamnb.text.document import FeatureValue

MAX_MESSAGE_BYTES = 64 * 2**20
"""The largest raw mail or text."""
MAX_RECORD_BYTES = 90 * 2**20
"""The largest JSON record: the largest mail in base64, with room for the other fields."""
MAX_NAME_CHARS = 512
"""The longest id, source, label, feature name or feature value."""
MAX_WEIGHT = 1_000_000
MAX_FEATURES = 1000
MAX_FEATURE_CHARS = 64_000
"""The most that all names and values of a record's features may have together."""

Action = Literal["accept", "review", "reject"]
Result = Literal["learned", "relabelled", "unchanged", "forgotten", "parked", "refused"]


class Record(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A message to score, a label to learn, or a label to forget."""

    id: str | int | None = None
    text: str | None = None
    raw: bytes | None = msgspec.field(default=None, name="raw_b64")
    subject: str | None = None
    sender: str | None = None
    features: dict[str, FeatureValue] | None = None
    document: dict[str, str | dict[str, FeatureValue]] | None = msgspec.field(
        default=None, name="parsed_mail"
    )
    """A mail that is already parsed, as `export` writes it."""
    label: str | int | bool | None = None
    source: str | int | None = None
    weight: float | None = None
    auto: bool | None = None
    forget: bool | None = None
    labelled_at: datetime | None = None
    """When the label was first given. Only `learn` honours it, so that a live source cannot backdate."""


class Clue(msgspec.Struct, omit_defaults=True):
    """A readable piece of a message, and what it adds to the score."""

    text: str
    field: str
    """The `Document` field that holds the piece, or `other` for what belongs to no piece."""
    contribution: float
    spans: list[tuple[int, int]] = []
    """Where the piece stands in that field, as start and end offsets in code points."""


class Teacher(msgspec.Struct):
    """A labelled message that resembles the one being explained."""

    id: str
    label: str
    source: str
    similarity: float
    excerpt: str


class Receipt(msgspec.Struct, tag_field="type", tag="receipt", omit_defaults=True, gc=False):
    """What became of a label. It is handed out only once that is durable."""

    id: str
    result: Result
    model: int
    reason: str | None = None
    label: str | None = None
    """The label that now stands for this id."""
    score_before: float | None = None
    score_after: float | None = None


class Verdict(msgspec.Struct, tag_field="type", tag="verdict", omit_defaults=True, gc=False):
    """What the filter makes of a message."""

    id: str
    label: str | None
    """The likeliest class; None only from a multiclass model that has no class yet."""
    action: Action
    score: float
    probabilities: dict[str, float]
    ready: bool
    model: int
    clues: list[Clue] | None = None
    teachers: list[Teacher] | None = None
    feedback: list[Receipt] | None = None
    """The receipts of parked labels that were waiting for this message."""
    place: str | None = None
    """The file or line that it came from, for a message that was read without an id."""


class Failure(msgspec.Struct, tag_field="type", tag="error", gc=False):
    """The answer to a bad record."""

    id: str | None
    error: str

    @classmethod
    def of(cls, id: str | int | None, error: Exception) -> "Failure":
        """The id is left out where it is itself the fault."""
        name = "" if id is None else str(id)
        usable = 0 < len(name) <= MAX_NAME_CHARS
        return cls(name.encode(errors="replace").decode() if usable else None, str(error))


class VerdictChange(msgspec.Struct):
    """A recent message that would be judged otherwise after a revocation."""

    id: str
    excerpt: str
    before: Verdict
    after: Verdict


class Revocation(msgspec.Struct, tag_field="type", tag="revocation", omit_defaults=True):
    """What revoking a source did, or would do."""

    source: str
    removed: int
    restored: int
    """How many labels that the source had overridden stand again."""
    model: int
    dry_run: bool
    checked: int | None = None
    """In a dry run, how many recent messages were scored with and without the source."""
    changes: list[VerdictChange] | None = None


class Status(msgspec.Struct, tag_field="type", tag="status", omit_defaults=True):
    """The state of a filter."""

    labels: dict[str, int]
    """How many labels stand, for each class."""
    ready: bool
    model: int
    settings: ModelSettings
    checkpoint: int
    """The position that the last checkpoint holds."""
    checkpoint_age: float
    """Seconds since the tables were last all in a checkpoint; 0 if they are now."""
    parked: int
    expired: int
    """How many parked labels have been dropped because their message never came."""
    remembered: int
    digest: str | None = None
    reason: str | None = None
    """Why it is not ready."""
    kafka: dict[str, Any] | None = None


class Verification(msgspec.Struct, tag_field="type", tag="verification"):
    """Whether the tables are the sum of the ledger."""

    ok: bool
    model: int
    digest: str
    problems: list[str]


Answer = Verdict | Receipt | Failure

_decode = msgspec.json.Decoder(Record).decode


def decode_record(data: bytes) -> Record:
    """Read one JSON record, or raise `InputError` with the cause."""
    if len(data) > MAX_RECORD_BYTES:
        raise InputError(f"the record is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    try:
        return _decode(data)
    except UnicodeDecodeError:
        raise InputError("the record is not UTF-8") from None
    except RecursionError:
        raise InputError("the record is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise InputError(str(error)) from None
