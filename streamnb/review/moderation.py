"""Which moderator's label decides a message, and how often such labels bear a source out."""

from collections.abc import Iterable, Sequence

from streamnb.ledger.ranks import moderates
from streamnb.storage.label_queries import LastLabel
from streamnb.storage.ledger_rows import Row, Rows


def standing_label(rows: Sequence[Row], tenant: str | None, version: str) -> Row | None:
    """Of an id's rows, the label that holds for one version in one tenant.

    A moderator's comes before any other, and then the tenant's own before one for all tenants.
    """
    # An earlier release let labels on different texts of one id compete, so the winner may have another text.
    edits = {row.edit_key for row in rows if row.version == version and row.tenant in (tenant, None)}
    standing = (row for row in rows if row.stands and row.edit_key in edits)
    return max(standing, key=lambda row: (moderates(row), row.tenant == tenant, row.position), default=None)


def moderators_label(rows: Sequence[Row], tenant: str | None, version: str) -> Row | None:
    """The `standing_label`, if it is a moderator's. In a mailbox, its owner's report is one."""
    row = standing_label(rows, tenant, version)
    return row if row and moderates(row) else None


def agreements(ledger: Rows, labels: Iterable[LastLabel], source: str) -> list[bool]:
    """For each of a source's labels whose message another moderator has decided, whether the two agree."""
    found = []
    for own in (label for label in labels if label.shared):
        theirs = moderators_label(ledger.of_version(own.id, own.tenant, own.version), own.tenant, own.version)
        if theirs and not (theirs.report and theirs.source == source):
            found.append(theirs.label == own.label)
    return found
