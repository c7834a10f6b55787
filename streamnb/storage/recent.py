"""The remembered messages: the index for labels by id, and the source of the review queue.

The table `recent` has the latest version of each message. When an edit is added, a trigger moves the
version before it to `edited`. The two tables share one series of row numbers.
"""

from collections.abc import Collection, Iterable

import msgspec

from streamnb.data.answers import Action
from streamnb.data.batching import batched
from streamnb.data.durations import Span
from streamnb.storage.batched import insert_all, marks, under
from streamnb.storage.documents import pack
from streamnb.storage.remembered import COLUMNS, Remembered, Revised
from streamnb.storage.table_base import Table

_FORGOTTEN = "coalesce((SELECT value FROM meta WHERE name = 'forgotten'), 0)"
"""The number up to which `forget` has run. A row at or below it is still held, or was kept as rejected."""


class Recent(Table):
    # Finding

    def where(
        self, condition: str, *values: object, limit: int = -1, table: str = "recent"
    ) -> list[Remembered]:
        """The messages that meet an SQL condition, latest first."""
        query = f"SELECT {COLUMNS} FROM {table} WHERE {condition} ORDER BY number DESC LIMIT ?"
        return list(map(Remembered.from_row, self._execute(query, (*values, limit))))

    def named(self, id: str, tenant: str | None) -> list[Remembered]:
        """The message with this id and exactly this tenant, if it is remembered."""
        return self.where("id = ? AND tenant IS ?", id, tenant)

    def of(self, id: str, tenant: str | None = None) -> list[Remembered]:
        """The messages with an id, oldest first. With a tenant, only its own and one that has no tenant."""
        condition, *values = under(id, tenant)
        return self.where(f"{condition} AND deleted IS NULL", *values)[::-1]

    def earlier(self, id: str, tenant: str | None, version: str | None = None) -> list[Remembered]:
        """Like `of`, for a version that an edit has replaced. Without a version, the last such row."""
        condition, *values = under(id, tenant)
        if version is None:
            return self.where(condition, *values, limit=1, table="edited")
        return self.where(f"{condition} AND version = ?", *values, version, table="edited")[::-1]

    def versions(self, id: str, tenant: str | None, limit: int) -> list[Remembered]:
        """The last versions of the message with exactly this id and tenant, oldest first."""
        own = "id = ? AND tenant IS ? AND deleted IS NULL", id, tenant
        return [*self.where(*own), *self.where(*own, limit=limit - 1, table="edited")][::-1]

    def at(self, numbers: Collection[int]) -> list[Remembered]:
        return self.where(f"number IN ({marks(numbers)})", *numbers)

    def having(self, column: str, values: Iterable[str], above: int = 0) -> Iterable[tuple[str, str, int]]:
        """The value, version and number of each message `above` a number with one of a column's values."""
        for some in batched(values, 1000):
            # The plus sign makes SQLite search by the column's index, and not by the number.
            query = f"""SELECT {column}, version, number FROM recent
                        WHERE {column} IN ({marks(some)}) AND +number > ?"""
            yield from self._execute(query, (*some, above))

    def sketches(self, after: int) -> list[tuple[int, bytes | None]]:
        """The number and any sketch of each message after this number, oldest first."""
        query = "SELECT number, sketch FROM recent WHERE number > ? ORDER BY number"
        return self._execute(query, (after,)).fetchall()

    def oldest_model(self, after: int) -> int | None:
        """The earliest position in the label log at which any message after this number was scored."""
        position: int | None = self._value("SELECT min(model) FROM recent WHERE number > ?", (after,))
        return position

    def last(self) -> int:
        """The number of the last message that was ever added."""
        return self._number("SELECT seq FROM sqlite_sequence WHERE name = 'recent'")

    def count(self) -> int:
        """How many messages there are, without the deleted ones."""
        deleted = "SELECT count(*) FROM recent WHERE held = 1 AND held > 0"  # the second test picks the index
        return self._number(f"SELECT count(*) - ({deleted}) FROM recent")

    # Changing

    def add(self, messages: Iterable[Remembered]) -> None:
        astuple = msgspec.structs.astuple
        rows = [(*astuple(s)[:-3], pack(s.readings), s.document and pack(s.document)) for s in messages]
        insert_all(self._connection, "recent", Remembered.__struct_fields__[:-1], rows)

    def revise(self, number: int, revised: Revised, held: int | None) -> bool:
        """Store a message's new action, and when its hold begins. False if it has that action, or is gone."""
        query = """UPDATE recent SET action = ?1, decided_by = ?, revised_at = ?, readings = ?,
                       held = coalesce(held, ?), given = coalesce(given, action),
                       document = coalesce(document, CASE WHEN deleted IS NULL THEN ? END),
                       given_by = CASE WHEN given IS NULL THEN decided_by ELSE given_by END
                   WHERE number = ? AND action != ?1"""
        r, model, document, readings, _ = revised
        values = r.action, r.decided_by, model, pack(readings), held, document and pack(document), number
        return self._execute(query, values).rowcount > 0

    def note_ruled(self, numbers: Collection[int]) -> None:
        """These messages keep their actions, but it is now a rule that decides them."""
        query = f"UPDATE recent SET decided_by = 'rule' WHERE number IN ({marks(numbers)})"
        self._execute(query, tuple(numbers))

    def delete(self, id: str, tenant: str | None, time: int) -> None:
        """Carry out an author's deletion, for the versions that were scored up to a time.

        A held message is owed a revision. So its row stays without the text, and its hold is overdue.
        """
        same = "id = :id AND (:tenant IS NULL OR tenant = :tenant) AND time <= :time"
        for statement in (
            f"""DELETE FROM edited WHERE {same}
                OR id = :id AND EXISTS (SELECT 1 FROM recent WHERE {same} AND tenant IS edited.tenant)""",
            f"DELETE FROM recent WHERE {same} AND action != 'review'",
            f"""UPDATE recent SET deleted = 1, held = 1, document = NULL, location = NULL, key = NULL,
                sketch = NULL WHERE {same}""",
        ):
            self._execute(statement, {"id": id, "tenant": tenant, "time": time})

    def erase(self, numbers: Collection[int]) -> None:
        """Remove these rows. A message's latest version takes all its earlier versions along."""
        among = f"number IN ({marks(numbers)})"
        earlier = f"""SELECT edited.number FROM recent JOIN edited USING (id)
                      WHERE recent.{among} AND recent.tenant IS edited.tenant"""
        self._execute(f"DELETE FROM edited WHERE {among} OR number IN ({earlier})", (*numbers, *numbers))
        self._execute(f"DELETE FROM recent WHERE {among}", tuple(numbers))

    # Forgetting, and ending holds

    def horizon(self) -> int:
        """A time before which messages have been forgotten, or 0 if none has."""
        query = f"SELECT time FROM recent WHERE number > nullif({_FORGOTTEN}, 0) ORDER BY number LIMIT 1"
        return self._number(query)

    def last_outside(self, times: Span) -> int:
        """The highest number before the first message that was scored within these times, or 0."""
        within = f"WHERE number > {_FORGOTTEN} AND time BETWEEN ? AND ? ORDER BY number LIMIT 1"
        tables = "recent", "edited"
        firsts = (self._number(f"SELECT number FROM {table} {within}", times) for table in tables)
        first = min(filter(None, firsts), default=self.last() + 1)
        return max(self._number(f"SELECT max(number) FROM {t} WHERE number < ?", (first,)) for t in tables)

    def forget(self, last: int, *, keep_rejected: bool = False) -> None:
        """Drop the messages up to this number, except those whose hold has not ended."""
        passed = f"number > {_FORGOTTEN} AND number <= ? AND NOT (? AND action = 'reject')"
        self._execute(f"DELETE FROM recent WHERE {passed} AND NOT coalesce(held, 0)", (last, keep_rejected))
        self._execute("DELETE FROM edited WHERE number <= ?", (last,))
        self._execute(f"INSERT OR REPLACE INTO meta VALUES ('forgotten', max(?, {_FORGOTTEN}))", (last,))

    def forget_kept(self, times: Span, keep: int) -> None:
        """Of the rejected messages that `forget` spared, leave only the last `keep`, within these times."""
        kept = f"FROM recent WHERE number <= {_FORGOTTEN} AND NOT coalesce(held, 0)"
        crowded = f"number <= (SELECT number {kept} ORDER BY number DESC LIMIT 1 OFFSET ?)"
        self._execute(f"DELETE {kept} AND (time NOT BETWEEN ? AND ? OR {crowded})", (*times, keep))

    def overdue(self, times: Span, keep: int) -> list[tuple[int, Action]]:
        """The number and action of each message whose hold must end.

        Either the hold began outside these times, or `forget` spared the message and `keep` later holds
        have begun.
        """
        query = f"""SELECT number, action FROM recent WHERE held > 0 AND held < :first
                    UNION SELECT number, action FROM recent WHERE held > 0 AND held > :last
                    UNION SELECT * FROM (
                        SELECT number, action FROM recent WHERE {_FORGOTTEN} > 0 AND held > 0
                        ORDER BY held DESC, number DESC LIMIT -1 OFFSET :keep) WHERE number <= {_FORGOTTEN}"""
        first = max(times[0], 2)  # a deleted message has `held` = 1, and is always overdue
        return self._execute(query, {"first": first, "last": times[1], "keep": keep}).fetchall()

    def end_holds(self, numbers: Iterable[int]) -> None:
        """End the holds of those that are no longer in review. Drop any that stayed only for its hold."""
        for some in batched(numbers, 1000):
            among = f"number IN ({marks(some)}) AND action != 'review'"
            self._execute(f"DELETE FROM recent WHERE {among} AND (deleted OR number <= {_FORGOTTEN})", some)
            self._execute(f"UPDATE recent SET held = 0 WHERE {among}", some)
