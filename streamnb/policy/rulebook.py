"""Which allow or deny rule decides a message: a tenant's before a shared one, and the most specific first."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from streamnb.data.answers import Action, DecidedBy
from streamnb.data.message import Message
from streamnb.data.records import Rule
from streamnb.text.prose import links_of
from streamnb.text.senders import domain_of, sender_hash


class Rulebook:
    def __init__(self, rules: Mapping[tuple[str | None, str], Rule]) -> None:
        self.rules = rules

    @cached_property
    def _by_host(self) -> bool:
        return any(rule.host for rule in self.rules.values())

    def __bool__(self) -> bool:
        return bool(self.rules)

    def may_change(self, message: Message, action: Action, decided_by: DecidedBy | None) -> bool:
        """Whether these rules may give a message another action than it got."""
        if (rule := self.deciding(message)) is None:
            return decided_by in ("rule", "limit", None)
        return action != ("reject" if rule.action == "deny" else "accept")

    def thresholds(self, tenant: str | None) -> Rule | None:
        """The rule that sets a tenant's thresholds or ham cost: its own, or else everyone's."""
        return self._setting(tenant, "accept_below", "reject_above", "ham_cost")

    def budget(self, tenant: str | None) -> Rule | None:
        """The rule that sets a tenant's review budget: its own, or else everyone's."""
        return self._setting(tenant, "review_share", "reviews_per_day")

    def _setting(self, tenant: str | None, *fields: str) -> Rule | None:
        for whose in (tenant, None):
            rule = self.rules.get((whose, "thresholds"))
            if rule and any(getattr(rule, field) is not None for field in fields):
                return rule
        return None

    def deciding(self, message: Message) -> Rule | None:
        sender = message.document.sender
        hosts = [link.host for link in links_of(message.document)] if self._by_host else []
        subjects = (
            [sender_hash(sender), *(f"domain {name}" for name in _parents(domain_of(sender)))]
            if sender
            else []
        )
        for tenant in (message.tenant, None) if message.tenant else (None,):
            found = [rule for subject in subjects if (rule := self.rules.get((tenant, subject)))]
            for rule in found + self._of_hosts(tenant, hosts):
                if rule.action == "deny" or rule.unauthenticated or message.vouched is not False:
                    return rule
        return None

    def _of_hosts(self, tenant: str | None, hosts: list[str]) -> list[Rule]:
        """One denied link is enough, but anybody can add an allowed one: all links must be allowed."""
        nearest = [
            next(filter(None, (self.rules.get((tenant, f"host {name}")) for name in _parents(host))), None)
            for host in hosts
        ]
        rules = list(filter(None, nearest))
        denied = [rule for rule in rules if rule.action == "deny"]
        if denied or len(rules) < len(hosts):
            return denied
        return sorted(rules, key=lambda rule: rule.unauthenticated)[:1]


def _parents(host: str) -> Iterator[str]:
    while host:
        yield host
        host = host.partition(".")[2]
