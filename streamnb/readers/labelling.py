"""Apply --label, --source, --label-map, --tenant and --report, and keep different rows from sharing an id."""

import hashlib
from collections import Counter

import msgspec

from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.readers.batch import Batch
from streamnb.readers.notices import Notices
from streamnb.readers.read_options import ReadOptions

_encode = msgspec.json.Encoder(order="deterministic").encode
_SAME_ID = (
    "an earlier text has the same id. If they are different messages, a spreadsheet may have rounded the "
    "ids, or several chats were joined: rename the ids' column or key, or give each chat a tenant"
)


class Labelling:
    def __init__(self, options: ReadOptions, notices: Notices) -> None:
        self._options = options
        self._notices = notices
        self._seen: Counter[bytes] = Counter()
        self._first_texts: dict[int, int] = {}
        """A hash of the first labelled text under each hash of a tenant and an id."""

    def apply(self, batch: Batch, *, table: bool, whole: bool) -> None:
        """Unless the input is a table or `whole`, it is a live stream, and nothing of it is remembered."""
        options = self._options
        # Outside an import, JSON means what it means to every other front end.
        importing = table or options.labels == "required"
        labelled = {}
        for index, record in enumerate(batch.records):
            if not isinstance(record, Record):
                continue
            record.tenant = options.tenant or record.tenant
            record.report = options.report or record.report
            if not record.forget and not record.deleted:
                self._label(record)
            if record.label is not None and record.id is not None:
                labelled[index] = record
            elif record.label is not None and importing and _is_observation(record):
                record.id = self._observation_id(record)
        if (table or whole) and options.labels != "ignored":
            for record in self._sharing_ids(batch, labelled):
                # Named as versions, they stand side by side. In an `export --all`, one has replaced another.
                if importing and record.version is None and record.labelled_at is None:
                    record.version = _version(record)

    def _sharing_ids(self, batch: Batch, labelled: dict[int, Record]) -> list[Record]:
        """The records whose id has several texts. Each but the first text draws a warning."""
        keyed, shared = [], set()
        for index, record in labelled.items():
            content = (record.text and record.text.strip(), record.raw, record.features, record.document)
            if content == (None, None, None, None):
                continue
            key = hash((str(record.tenant), str(record.id)))
            tables = _encode(content[2:]) if record.features or record.document else None
            text = hash((*content[:2], tables, record.subject or None))
            keyed.append((key, record))
            if self._first_texts.setdefault(key, text) != text and record.version is None:
                shared.add(key)
                self._notices.add(
                    f"{batch.where(index)}, id {record.id!r:.40}", "taken for an edit", _SAME_ID
                )
        return [record for key, record in keyed if key in shared]

    def _label(self, record: Record) -> None:
        if self._options.label is not None:
            record.label = self._options.label
        if record.label is not None:
            record.label = self._options.translation(record.label) or record.label
            if self._options.source is not None:
                record.source = self._options.source

    def _observation_id(self, record: Record) -> str:
        """The nth row of its kind: the same on every import, however the other rows are edited or sorted."""
        # Release 1.0 ignored these fields, and the ids that it derived must stay.
        values = msgspec.structs.replace(
            record, time=None, tenant=None, report=None, version=None, deleted=None
        )
        kind = hashlib.blake2b(_encode(values), digest_size=12).digest()
        self._seen[kind] += 1
        return f"{kind.hex()}-{self._seen[kind]}"


def _is_observation(record: Record) -> bool:
    """A message that comes twice is one message, but equal measurements or counts each add evidence."""
    return record.features is not None or (record.weight is not None and record.text is not None)


def _version(record: Record) -> str | None:
    """None for a bad record, which the parser will refuse."""
    from streamnb.intake.content import document_of  # the mail parser is slow to import

    try:
        document = document_of(record)
    except InputError:
        return None
    return document.version() if document else None
