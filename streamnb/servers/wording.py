"""Express a verdict the way SpamAssassin would: as points, headers, symbols and a report."""

import math
from dataclasses import dataclass
from urllib.parse import quote

from streamnb.data.answers import DecidedBy, Verdict
from streamnb.data.records import Rule, subject

REQUIRED = 5.0
"""SpamAssassin's threshold. Exim and spamass-milter compare numbers with it, and ignore yes and no."""
_MOST_POINTS = 99.9
_NAME_CHARS = 200
"""Of each name in a rule, so that a header stays within the 998 characters that a line may have."""

CAUSES: dict[DecidedBy, str] = {
    "deleted": "its author deleted it",
    "label": "a person has labelled this message",
    "rule": "an allow or deny rule matches",
    "copy": "a moderator has labelled a copy of it",
    "reviewer": "the machine reviewer has labelled this message",
    "timeout": "no moderator decided it in time",
    "limit": "it was read only up to a limit",
    "wave": "it is part of a wave",
    "report": "users have reported it, or a copy, as spam",
    "resemblance": "it resembles a message on which a moderator corrected the filter",
    "passage": "a part of it reads as spam",
    "form": "it came through a form that has carried spam, but its own words may be honest",
    "quote": "what it quotes reads as spam, but its own words do not",
    "sender": "its sender has a record of spam, but its own score would not reject it",
    "correspondent": "it reads as spam, but its recipient has written to its sender",
    "common": "it reads as spam, but senders with a good record have long been posting it",
    "unfamiliar": "no label covers its kind of text or mail",
    "bulk": "it reads as spam, but not surely enough for a newsletter or the mail of a new list",
    "audit": "the autopilot drew it at random",
    "unready": "the filter has too few labels to be sure yet",
    "score": "nothing outweighs its score",
}
"""Each `decided_by` in words, for spamd's report and for a terminal."""


@dataclass(frozen=True)
class Marks:
    verdict: Verdict
    threshold: float
    """The log-odds over which mail is rejected, where no rule says otherwise."""
    trial: bool = False
    """In a trial another filter decides, so no mark may look like that filter's verdict."""

    @property
    def spam(self) -> bool:
        return self.verdict.action == "reject"

    @property
    def points(self) -> float:
        """The log-odds of spam, shifted so that exactly the rejected messages reach `REQUIRED`."""
        verdict = self.verdict
        if verdict.decided_by in ("label", "rule"):  # a person decided, which no other score may outweigh
            return _MOST_POINTS if self.spam else -_MOST_POINTS
        # With many classes the score is that of the likeliest, which speaks against spam unless it is spam.
        odds = verdict.score if verdict.label == "spam" else -abs(verdict.score)
        shifted = math.floor(10 * (REQUIRED + odds - self.threshold)) / 10 if verdict.ready else 0.0
        low, high = (REQUIRED, _MOST_POINTS) if self.spam else (-_MOST_POINTS, REQUIRED - 0.1)
        return min(max(shifted, low), high)

    @property
    def rule(self) -> str | None:
        return _rule_name(self.verdict.rule) if self.verdict.rule else None

    def symbols(self) -> str:
        verdict = self.verdict
        applies = {
            verdict.action.upper(): True,
            "NOT_READY": not verdict.ready,
            "LIMIT": verdict.limit,
            "RULE": verdict.decided_by == "rule",
        }
        return ",".join(f"STREAMNB_{name}" for name in applies if applies[name])

    def status(self) -> str:
        """The value of X-Spam-Status. It repeats our own headers, which Exim and spamass-milter do not copy.

        rspamd finds no score in it unless `autolearn` follows the tests.
        """
        verdict, rule = self.verdict, f"rule={self.rule} " if self.rule else ""
        return (
            f"{'Yes' if self.spam else 'No'}, score={self.points:.1f} required={REQUIRED} "
            f"tests={self.symbols()} autolearn=no action={verdict.action} log-odds={verdict.score:.2f} "
            f"decided-by={verdict.decided_by} {rule}id={verdict.id}"
        )

    def headers(self) -> dict[str, str]:
        """Only spam gets X-Spam-Flag: to spamass-milter even `NO` means yes."""
        verdict = self.verdict
        usual = {
            "X-Spam-Flag": "YES" if self.spam else None,
            "X-Spam-Status": self.status(),
            "X-Spam-Level": "*" * min(int(self.points), 50),
        }
        own = {
            "X-Streamnb-Id": verdict.id,
            "X-Streamnb-Action": verdict.action,
            "X-Streamnb-Decided-By": verdict.decided_by,
            "X-Streamnb-Score": f"{verdict.score:.2f}",
            "X-Streamnb-Limit": verdict.limit,
            "X-Streamnb-Rule": self.rule,
        }
        marks = own if self.trial else usual | own
        return {name: value for name, value in marks.items() if value is not None}

    def report(self) -> str:
        """The status, the cause and the clues. It is printable ASCII, since Exim may put it in a header."""
        verdict, lines = self.verdict, [self.status()]
        if cause := verdict.decided_by:
            lines.append(f"Decided by {cause}: {CAUSES[cause]}.")
        if verdict.rule:
            lines.append(f"The rule is {self.rule}.")
        if verdict.limit:
            lines.append(f"The mail was read only up to a limit: {verdict.limit}.")
        for clue in verdict.clues or ():
            lines.append(f"{clue.contribution:+7.2f} {clue.field:<11} {clue.text[:60]!a}")
        return "\n".join(lines) + "\n"


def _rule_name(rule: Rule) -> str:
    """One word of ASCII, such as `deny,domain:bad.example,tenant:ann`."""
    kind, _, name = subject(rule).partition(" ")
    named = ((kind, name), ("tenant", rule.tenant))
    parts = (f"{what}:{quote(value, safe='@+')[:_NAME_CHARS]}" for what, value in named if value)
    return ",".join((rule.action, *parts))
