"""The file's tables, as one connection sees them."""

import sqlite3
from collections.abc import Callable, Iterator

from streamnb.storage.account_rows import AccountRows
from streamnb.storage.activity import Activity
from streamnb.storage.checkpoint_rows import Checkpoints
from streamnb.storage.correspondents import Correspondents
from streamnb.storage.erasure_rows import ErasureRows
from streamnb.storage.ledger_rows import Rows
from streamnb.storage.lessons import Lessons
from streamnb.storage.meta import Meta
from streamnb.storage.parked import Parked
from streamnb.storage.recent import Recent
from streamnb.storage.record_keys import RecordKeys
from streamnb.storage.revisions import Causes, Feed
from streamnb.storage.rule_rows import RuleRows
from streamnb.storage.scores import Scores
from streamnb.storage.tenure_rows import TenureRows
from streamnb.storage.trail_rows import Trail
from streamnb.storage.wave_rows import WaveRows


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.meta = Meta(connection)
        self.ledger = Rows(connection)
        self.lessons = Lessons(connection)
        self.checkpoints = Checkpoints(connection)
        self.parked = Parked(connection)
        self.recent = Recent(connection)
        self.record_keys = RecordKeys(connection)
        self.erasures = ErasureRows(connection)
        self.rules = RuleRows(connection)
        self.accounts = AccountRows(connection)
        self.trail = Trail(connection)
        self.waves = WaveRows(connection)
        self.tenure = TenureRows(connection)
        self.correspondents = Correspondents(connection)
        self.activity = Activity(connection)
        self.scores = Scores(connection)
        self.causes = Causes(connection)
        self.revisions = Feed(connection)
        self.after_commit: list[Callable[[], None]] = []
        """Called once the transaction has committed, before the next one can begin."""

    def flush(self) -> None:
        """Write the rows that wait in batches."""
        self.ledger.flush()
        self.lessons.flush()
        self.causes.flush()

    def tenants(self, search: str) -> Iterator[tuple[str, int, int, int]]:
        """Each tenant whose name holds `search`, with its standing labels, rules and remembered messages."""
        return self.connection.execute(
            """SELECT tenant, sum(labels), sum(rules), sum(messages) FROM (
                   SELECT tenant, count(stands) AS labels, 0 AS rules, 0 AS messages
                       FROM ledger WHERE tenant IS NOT NULL GROUP BY tenant
                   UNION ALL SELECT tenant, 0, count(DISTINCT id), 0
                       FROM rules WHERE tenant IS NOT NULL GROUP BY tenant
                   UNION ALL SELECT tenant, 0, 0, count(*)
                       FROM recent WHERE tenant IS NOT NULL GROUP BY tenant)
               WHERE instr(lower(tenant), lower(?)) GROUP BY tenant""",
            (search,),
        )

    def tenants_with(self, id: str) -> set[str]:
        """The tenants that have a message or a label with this id."""
        query = "SELECT tenant FROM recent WHERE id = ?1 UNION SELECT tenant FROM ledger WHERE id = ?1"
        return {tenant for (tenant,) in self.connection.execute(query, (id,)) if tenant}

    def page_bytes(self) -> tuple[int, int]:
        """The bytes of the file's pages that are in use, and of those that are free."""
        names = "page_size", "page_count", "freelist_count"
        size, pages, free = (self.connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
        return (pages - free) * size, free * size

    def check_pages(self, *, indexes: bool = False) -> None:
        """Have SQLite read the whole file, and raise at the first fault."""
        check = "integrity_check" if indexes else "quick_check"
        found = self.connection.execute(f"PRAGMA {check}(1)").fetchone()[0]
        if found != "ok":
            raise sqlite3.DatabaseError(found.splitlines()[-1])
