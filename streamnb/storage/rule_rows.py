"""Each source's latest rule for each subject. Of one subject's rules, the latest is in force."""

import sqlite3
from collections.abc import Iterator

import msgspec

from streamnb.data.records import Rule, subject
from streamnb.storage.selection import Selection
from streamnb.storage.table_base import Table
from streamnb.text.senders import ERASED, sender_hash, sender_key

_decode = msgspec.json.Decoder(Rule).decode


def rule_key(rule: Rule) -> str:
    """A rule's subject, with a sender as a hash. A rule replaces one with the same key and tenant."""
    if rule.sender is None:
        return subject(rule)
    return rule.sender if rule.sender.startswith(ERASED) else sender_hash(rule.sender)


class RuleRows(Table):
    def put(self, position: int, rule: Rule, time: int) -> None:
        """A removal is kept only while it hides another source's rule, which a revocation would restore."""
        same, values = "FROM rules WHERE id = ? AND tenant IS ?", (rule_key(rule), rule.tenant)
        self._execute(f"DELETE {same} AND source = ?", (*values, rule.source))
        if rule.action != "remove" or self._value(f"SELECT 1 {same}", values):
            self.insert(position, rule, time)

    def insert(self, position: int, rule: Rule, time: int) -> None:
        sender, encoded = rule.sender and sender_key(rule.sender), msgspec.json.encode(rule).decode()
        row = position, rule_key(rule), rule.tenant, rule.source, sender, time, encoded
        self._execute("INSERT INTO rules VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def erase_sender(self, sender: str) -> int:
        """Delete the rules on a sender, and count them. A ban that is in force stays, under a hash."""
        query = "SELECT position, rule, time FROM rules WHERE id = ? ORDER BY position"
        rows = self._execute(query, (hashed := sender_hash(sender),)).fetchall()
        rules = [(position, _decode(rule), time) for position, rule, time in rows]
        banned = {rule.tenant: rule.action == "deny" for _, rule, _ in rules}
        self._execute("DELETE FROM rules WHERE id = ?", (hashed,))
        for position, rule, time in rules:
            if rule.action == "deny" and banned[rule.tenant]:
                self.insert(position, msgspec.structs.replace(rule, sender=hashed), time)
        return len(rules)

    def count(self, selection: Selection) -> int:
        return self._number(f"SELECT count(*) FROM rules WHERE {selection.condition}", selection.values)

    def delete(self, selection: Selection) -> int:
        return self._execute(f"DELETE FROM rules WHERE {selection.condition}", selection.values).rowcount

    def positions(self) -> list[int]:
        """The position in the label log of each rule, in the order of `all`."""
        return [position for (position,) in self._execute("SELECT position FROM rules ORDER BY position")]

    def all(self, without: Selection | None = None) -> Iterator[tuple[Rule, int]]:
        """Each rule with its time, in log order. `without` leaves out the rules that `delete` would."""
        condition, values = (without.condition, without.values) if without else ("0", ())
        # On a rule without a tenant, a test of the tenant gives NULL, which `NOT` would leave NULL.
        query = f"SELECT rule, time FROM rules WHERE ({condition}) IS NOT 1 ORDER BY position"
        for rule, time in self._execute(query, values):
            try:
                yield _decode(rule), time
            except msgspec.DecodeError as error:
                raise sqlite3.DatabaseError(f"a stored rule cannot be read: {error}") from error
