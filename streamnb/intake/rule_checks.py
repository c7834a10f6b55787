"""Check a rule, and spell its sender, domain or host the way that those of messages are spelled."""

import re

import msgspec
from msgspec.structs import replace

from streamnb.data.records import Rule, limits_of
from streamnb.data.settings import Settings
from streamnb.errors import InputError
from streamnb.intake.content import checked_name
from streamnb.ledger.entries import AUTOPILOT, DEFAULT_SOURCE
from streamnb.text.senders import address_in
from streamnb.text.urls import host_named

_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\]")


def checked_rule(fields: object, multiclass: bool) -> Rule:
    """Raises `InputError`."""
    try:
        rule = msgspec.convert(fields, Rule)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise InputError(f"rule: {error}") from None
    subjects = {
        kind: value for kind in ("sender", "domain", "host") if (value := getattr(rule, kind)) is not None
    }
    limits = limits_of(rule)
    if rule.tenant is not None:
        checked_name("tenant", rule.tenant)
    if rule.source == AUTOPILOT:
        raise InputError(f"the source {AUTOPILOT} is reserved for the filter's own auto labels")
    if rule.action == "thresholds":
        _check_thresholds(rule, bool(subjects), limits, multiclass)
    elif limits:
        raise InputError(f"only a thresholds rule takes {' or '.join(limits)}")
    elif len(subjects) != 1 and (subjects or rule.action != "remove"):
        raise InputError("a rule names exactly one of sender, domain and host")
    if rule.unauthenticated and rule.action != "allow":
        raise InputError("only an allow rule can be unauthenticated")
    spelled = {kind: _spelled(kind, checked_name(kind, value).strip()) for kind, value in subjects.items()}
    return replace(rule, source=checked_name("source", rule.source or DEFAULT_SOURCE), **spelled)


def _check_thresholds(rule: Rule, has_subject: bool, limits: dict[str, float], multiclass: bool) -> None:
    if multiclass:
        raise InputError("thresholds apply to spam and ham, and this file is multiclass")
    if has_subject:
        raise InputError("thresholds are set for a tenant or for all, and not for a sender, domain or host")
    if not limits or ("ham_cost" in limits and limits.keys() & {"accept_below", "reject_above"}):
        raise InputError(
            "a thresholds rule takes either ham_cost, or accept_below and reject_above; or a budget"
        )
    if {"review_share", "reviews_per_day"} <= limits.keys():
        raise InputError("a thresholds rule takes either review_share or reviews_per_day")
    # `Settings` checks the ranges. A threshold that the rule leaves out must not conflict with the other.
    Settings(**{"accept_below": 0.0, "reject_above": 1.0} | limits)  # type: ignore[arg-type]


def _spelled(kind: str, value: str) -> str:
    if kind == "sender":
        return checked_name(kind, address_in(value) or value)
    name = value.lstrip("*@.")
    if "@" in name or not _HOST.fullmatch(host := host_named(name)):
        raise InputError(f"the {kind} {value[:60]!r} is not a name such as example.org")
    return host
