"""How many of the latest messages a rule matches, and why one may never match."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from streamnb.data.message import Message
from streamnb.data.records import Rule
from streamnb.engine.engine import Engine
from streamnb.storage.batched import listed
from streamnb.text.senders import domain_of

CHECKED = 2000


class RulePreview(msgspec.Struct, tag_field="type", tag="rule_preview"):
    """What a rule would make of the latest messages. Nothing was changed."""

    checked: int
    """How many were looked at: up to 2,000, of the rule's tenant if it has one."""
    matches: int
    """How many of those it matches. A thresholds rule matches all."""
    warning: str | None
    """Why it may never match, if so."""


def latest(engine: Engine, tenants: Sequence[str] | None) -> list[Message]:
    condition, values = "deleted IS NULL", []
    if tenants:
        condition, values = f"{condition} AND tenant IN (SELECT value FROM json_each(?))", [listed(tenants)]
    with engine.query(current=True) as tables:
        return [seen.message() for seen in tables.recent.where(condition, *values, limit=CHECKED)]


def preview(engine: Engine, rule: Rule) -> RulePreview:
    messages = latest(engine, [rule.tenant] if rule.tenant else None)
    if rule.host:  # on Kafka, an accepted message is remembered without its text
        messages = [m for m in messages if m.document.text or m.document.links]
    matches = len(messages) if rule.action == "thresholds" else engine.rule_matches(messages, rule)[rule]
    return RulePreview(len(messages), matches, None if matches else _warning(engine, rule, messages))


def _warning(engine: Engine, rule: Rule, messages: Sequence[Message]) -> str | None:
    senders = [m.document.sender for m in messages if m.document.sender]
    if not messages:
        return "no message of this tenant is remembered: check its name" if rule.tenant else None
    if not senders and not rule.host:
        return "none of the latest messages has a sender"
    if rule.domain and not any(map(domain_of, senders)):
        return "no sender of the latest messages has a mail address: for links to a site, use a link host"
    if engine.rule_matches(messages, unchecked := replace(rule, unauthenticated=True))[unchecked]:
        return "no trusted server vouches for the mail that it names"
    return None
