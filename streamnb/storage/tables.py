"""The file's tables, as one connection sees them."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import msgspec

from streamnb.storage.account_rows import AccountRows
from streamnb.storage.checkpoint_rows import Checkpoints
from streamnb.storage.correspondents import Correspondents
from streamnb.storage.ledger_rows import Rows
from streamnb.storage.lessons import Lessons
from streamnb.storage.parked import Parked
from streamnb.storage.recent import Recent
from streamnb.storage.revisions import Causes, Feed
from streamnb.storage.rule_rows import RuleRows
from streamnb.storage.scores import Scores
from streamnb.storage.tenure_rows import TenureRows
from streamnb.storage.trail_rows import Trail
from streamnb.storage.wave_rows import WaveRows

T = TypeVar("T")


class MailService(msgspec.Struct):
    """How the last `serve` judged a mail server's mail, for the commands that work on its file."""

    trial: bool
    trusts: bool
    """Whether it had a server whose Authentication-Results count."""


class Meta:
    """Single values by name."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def names(self) -> frozenset[str]:
        return frozenset(name for (name,) in self._connection.execute("SELECT name FROM meta"))

    def get(self, name: str) -> str | int | None:
        found = self._connection.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
        return found[0] if found else None

    def set(self, name: str, value: str | int | None) -> None:
        """None removes the name."""
        if value is None:
            self._connection.execute("DELETE FROM meta WHERE name = ?", (name,))
        else:
            self._connection.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))

    def read(self, name: str, kind: type[T], default: T | None = None) -> T:
        """A value that is stored as JSON."""
        value = self.get(name)
        try:
            return (
                default
                if value is None and default is not None
                else msgspec.json.decode(str(value), type=kind)
            )
        except msgspec.DecodeError as error:
            raise sqlite3.DatabaseError(f"its {name} cannot be read: {error}") from error

    def write(self, **values: object) -> None:
        for name, value in values.items():
            self.set(name, None if value is None else msgspec.json.encode(value).decode())

    def mail_service(self) -> MailService | None:
        return self.read("mail", MailService) if self.get("mail") else None

    def move_cursors(self, cursors: Mapping[str, int | None]) -> None:
        for name, value in cursors.items():
            self.set(f"cursor:{name}", value)


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.meta = Meta(connection)
        self.ledger = Rows(connection)
        self.lessons = Lessons(connection)
        self.checkpoints = Checkpoints(connection)
        self.parked = Parked(connection)
        self.recent = Recent(connection)
        self.rules = RuleRows(connection)
        self.accounts = AccountRows(connection)
        self.trail = Trail(connection)
        self.waves = WaveRows(connection)
        self.tenure = TenureRows(connection)
        self.correspondents = Correspondents(connection)
        self.scores = Scores(connection)
        self.causes = Causes(connection)
        self.revisions = Feed(connection)
        self.after_commit: list[Callable[[], None]] = []
        """Called once the transaction has committed, before the next one can begin."""

    def flush(self) -> None:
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
        """Those that have a message or a label with this id."""
        query = "SELECT tenant FROM recent WHERE id = ?1 UNION SELECT tenant FROM ledger WHERE id = ?1"
        return {tenant for (tenant,) in self.connection.execute(query, (id,)) if tenant}

    def stored_bytes(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        return int(self.connection.execute(query).fetchone()[0])

    def check_pages(self, *, indexes: bool = False) -> None:
        """Have SQLite read the whole file, and raise at the first fault."""
        check = "integrity_check" if indexes else "quick_check"
        found = self.connection.execute(f"PRAGMA {check}(1)").fetchone()[0]
        if found != "ok":
            raise sqlite3.DatabaseError(found.splitlines()[-1])
