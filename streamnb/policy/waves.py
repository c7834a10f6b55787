"""What becomes of a wave's copies: they are held until a label releases or rejects them."""

from collections.abc import Mapping

from streamnb.records import Action, Verdict

AGREEING = 2
"""A tenant's label decides only its own copies, until this many tenants agree and none differs."""

Labels = Mapping[str | None, str]
"""The latest moderator's label on a wave, by tenant. That of None holds for all."""


def wave_action(verdict: Verdict, tenant: str | None, labels: Labels, hold: bool) -> Action:
    agreed = len(labels) >= AGREEING and len(set(labels.values())) == 1
    label = labels.get(tenant) or labels.get(None) or (next(iter(labels.values())) if agreed else None)
    if verdict.rule is not None and verdict.rule.action != "thresholds":
        return verdict.action
    # A released wave must not carry a copy that the model knows for spam, such as one with a link added.
    if label == "spam" or verdict.action == "reject":
        return "reject"
    if label == "ham" and not verdict.limit:
        return "accept"
    return "review" if hold else verdict.action
