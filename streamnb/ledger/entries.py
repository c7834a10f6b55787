"""The entries of the label log. The model is a function of their sequence and of nothing else."""

from collections.abc import Sequence

import msgspec

from streamnb.data.accounts import Account, Role
from streamnb.data.document import Document
from streamnb.data.message import Message
from streamnb.data.records import Rule, subject
from streamnb.storage.batched import listed
from streamnb.storage.ledger_rows import Scored
from streamnb.storage.remembered import Remembered
from streamnb.storage.selection import Selection
from streamnb.text.senders import sender_key

DEFAULT_SOURCE = "default"
PAGE_SOURCES = ("review", "manual")
"""The review page's sources: for a message that the queue offered, and for one that was looked up."""
AUTOPILOT = "streamnb:autopilot"
"""The source of the labels that the filter gives itself."""
REVIEWER = "streamnb:reviewer"
"""The source of the machine reviewer's answers. Each is an `auto` label. It teaches, but decides no
copies."""
OTHER_FILTER = "streamnb:other-filter"
"""The source of the verdicts that a trial takes from the filter that is already there."""
OWN_SOURCES = (AUTOPILOT, OTHER_FILTER, REVIEWER)
MAX_UNDONE = 1000
"""The most messages whose labels one `Revoke` by undo key takes back, since scoring waits for it."""


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where an entry came from. One at or before its stream's last applied offset is a redelivery."""

    stream: str
    offset: int


class Actor(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Who asks for something, with which rights, and when."""

    name: str
    """An account's name, or else a name with a colon, such as `token:main`."""
    time: int
    role: Role = "admin"
    tenants: Sequence[str] | None = None
    """The only tenants that the actor may use."""
    from_queue: bool = False
    """For a label, whether the queue offered the message. An account's source does not show that."""

    @property
    def is_account(self) -> bool:
        return ":" not in self.name


class _Entry(msgspec.Struct, tag_field="type", tag=str.lower, kw_only=True, omit_defaults=True, gc=False):
    origin: Origin | None = None
    by: Actor | None = None
    """An entry with an actor is listed in the audit trail."""
    legacy: bool = False
    """It was stored in format 1 or 2, and must do what it did then: an id named one message for all tenants,
    without versions, and an erasure lifted a ban."""


class Label(_Entry, kw_only=True):
    """Learn a label. Without a document it takes that of its version in the ledger, or else is parked."""

    id: str
    label: str
    source: str
    time: int
    """When the label was given."""
    weight: int = 1
    auto: bool = False
    report: bool = False
    tenant: str | None = None
    sent: int | None = None
    """When the message was sent."""
    document: Document | None = None
    undo_key: str | None = None
    version: str | None = None
    """Without a version, the label is on its `document`, or else on the message's latest text."""
    scored: Scored | None = None
    wave: str | None = None
    """The wave that the message is part of."""
    owner: str | None = None
    """For a label that names no tenant, and so teaches everyone: the tenant whose message it is on."""
    regular: bool = False
    """For a report, whether its source had tenure as a sender. Tenure is no part of the log, so it is written
    here for replicas to agree on what the report teaches."""
    relayed: bool = False
    """For a report, whether a scorer passed it on. A scorer could name any source, so this is no owner's."""

    def about(
        self, document: Document | None, version: str | None, tenant: str | None, sent: int | None
    ) -> "Label":
        """This label by id, with its message. What the label itself says of tenant and time holds."""
        sent, tenant = sent if self.sent is None else self.sent, self.tenant or tenant
        return msgspec.structs.replace(self, document=document, version=version, tenant=tenant, sent=sent)


class Forget(_Entry, kw_only=True):
    """Take back the labels of one id: all, or those of one tenant, or only the reports of a `reporter`.

    A moderator takes back only their own.
    """

    id: str
    auto: bool = False
    tenant: str | None = None
    reporter: str | None = None

    @property
    def selection(self) -> Selection:
        if self.by and self.by.role == "moderator":
            return Selection(self.id, self.by.name, tenant=self.tenant)
        return Selection(self.id, self.reporter, tenant=self.tenant, report=True if self.reporter else None)


class Delete(_Entry, kw_only=True):
    """Its author has deleted a message, with all the versions that were scored up to a time."""

    id: str
    time: int
    tenant: str | None = None


class Refusal(_Entry, kw_only=True):
    """In the place of an entry that cannot be carried out, so that its sender gets the error as an answer."""

    id: str
    error: str


class Ruling(_Entry, kw_only=True):
    """Put a rule in force, or remove it."""

    rule: Rule
    time: int

    @property
    def id(self) -> str:
        return subject(self.rule)


class Arrival(_Entry, kw_only=True):
    """The message that parked labels were waiting for has come."""

    id: str
    document: Document
    version: str | None = None
    tenant: str | None = None
    sent: int | None = None

    @classmethod
    def of(cls, m: Message | Remembered | Label, document: Document) -> "Arrival":
        tenant, legacy = (m.tenant or m.owner, m.legacy) if isinstance(m, Label) else (m.tenant, False)
        return cls(id=m.id, document=document, version=m.version, tenant=tenant, sent=m.sent, legacy=legacy)


class Expire(_Entry, kw_only=True):
    """Drop the labels that were parked before a time or, as the clock was set back since, after one."""

    before: int
    after: int | None = None


class Lapse(_Entry, kw_only=True):
    """Drop the autopilot's labels that are outside these times, as in `Expire`, or at these positions."""

    before: int
    after: int | None = None
    positions: list[int] = []


class Revoke(_Entry, kw_only=True):
    """Take back what a source taught: all of it, or only what matches the other fields too."""

    source: str
    since: int = 0
    id: str | None = None
    tenant: str | None = None
    undo_key: str | None = None
    position: int | None = None
    """The position of one label. It needs the `id` too."""
    as_of: int | None = None
    """Spare what came after this position, since the preview did not show it."""
    parked_before: int | None = None
    """Spare the labels that were parked since this time. They have no position."""

    @property
    def relearns(self) -> bool:
        """Whether later labels are learned again, which is a long job. Otherwise it only subtracts."""
        return self.id is None and self.undo_key is None

    @property
    def selection(self) -> Selection:
        only = Selection(self.id, self.source, tenant=self.tenant, since=self.since, undo_key=self.undo_key)
        tenants = listed(self.by.tenants) if self.by else None
        return only._replace(position=self.position, as_of=self.as_of, tenants=tenants)

    @property
    def parked(self) -> Selection:
        return self.selection._replace(as_of=None, before=self.parked_before)


class Erase(_Entry, kw_only=True):
    """Remove the messages of one id, sender or tenant, and all that they taught. An id may have a tenant."""

    time: int
    id: str | None = None
    sender: str | None = None
    tenant: str | None = None
    positions: list[int] = []
    """Further labels on those messages, which only the memory of traffic could tell."""

    def __post_init__(self) -> None:
        self.sender = self.sender and sender_key(self.sender)  # A stored order may spell it otherwise.

    @property
    def selection(self) -> Selection:
        return Selection(id=self.id, sender=self.sender, tenant=self.tenant)


class Rebuild(_Entry, kw_only=True):
    """Learn the ledger afresh."""


class AccountChange(_Entry, kw_only=True):
    """Add an account. If `account` is None, remove the one with this name."""

    name: str
    account: Account | None = None
    token_hash: str | None = None


Feedback = Label | Forget | Delete | Ruling
"""What a record can ask for. Each gets one receipt."""
Order = Revoke | Erase | Rebuild | AccountChange
Entry = Feedback | Order | Refusal | Arrival | Expire | Lapse
