"""Which rules are in force."""

from collections.abc import Mapping

from streamnb.data.answers import Result
from streamnb.data.records import Rule
from streamnb.ledger.entries import Ruling
from streamnb.storage.rule_rows import RuleRows, rule_key
from streamnb.storage.selection import Selection

MAX_RULES = 200_000

InForce = Mapping[tuple[str | None, str], Rule]
"""The rules in force, by tenant and `rule_key`."""


class Rules:
    """Scoring threads read what `settle` last returned, so the first change after that makes a copy."""

    def __init__(self, table: RuleRows | None = None, without: Selection | None = None) -> None:
        self.in_force = _read(table, without) if table else {}
        self._shared = False

    def settle(self) -> InForce:
        self._shared = True
        return self.in_force

    def apply(self, entry: Ruling, table: RuleRows, position: int) -> tuple[Result, str | None]:
        """The result of the receipt, and its reason."""
        rule, key = entry.rule, (entry.rule.tenant, rule_key(entry.rule))
        old = self.in_force.get(key)
        if old == rule or (old is None and rule.action == "remove"):
            return "unchanged", "that rule is in force already" if old else "there is no such rule"
        if old is None and len(self.in_force) >= MAX_RULES:
            return "refused", f"the limit of {MAX_RULES:,} rules has been reached"
        if self._shared:
            self.in_force, self._shared = dict(self.in_force), False
        table.put(position, rule, entry.time)
        if old is not None and rule.action == "remove":
            del self.in_force[key]
            return "forgotten", f"it was {old.action}, by {old.source}"
        self.in_force[key] = rule
        return ("relabelled", f"it replaces {old.action} from {old.source}") if old else ("learned", None)


def _read(table: RuleRows, without: Selection | None = None) -> dict[tuple[str | None, str], Rule]:
    latest = {(rule.tenant, rule_key(rule)): rule for rule, _ in table.all(without)}
    return {key: rule for key, rule in latest.items() if rule.action != "remove"}
