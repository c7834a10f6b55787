"""Say a verdict the way SpamAssassin would: as points, headers, symbols and a report."""

import math

from streamnb.records import Verdict
from streamnb.settings import Settings

REQUIRED = 5.0
"""SpamAssassin's threshold. Exim and spamass-milter compare numbers with it, and ignore yes and no."""
_MOST_POINTS = 99.9
_SUREST = 1e-12


def points(verdict: Verdict, settings: Settings) -> float:
    """The log-odds of spam, shifted so that exactly the rejected messages reach `REQUIRED`."""
    if not verdict.ready:
        return 0.0
    threshold = min(max(settings.reject_above, _SUREST), 1 - _SUREST)
    # With many classes the score is that of the likeliest, which speaks against spam unless it is spam.
    odds = verdict.score if verdict.label == "spam" else -abs(verdict.score)
    shifted = math.floor(10 * (REQUIRED + odds - math.log(threshold / (1 - threshold)))) / 10
    low, high = (REQUIRED, _MOST_POINTS) if verdict.action == "reject" else (-_MOST_POINTS, REQUIRED - 0.1)
    return min(max(shifted, low), high)


def symbols(verdict: Verdict) -> str:
    return f"STREAMNB_{verdict.action.upper()}" + ("" if verdict.ready else ",STREAMNB_NOT_READY")


def status(verdict: Verdict, points: float) -> str:
    """The value of X-Spam-Status. It repeats the id, since spamass-milter copies only headers it knows."""
    return (
        f"{'Yes' if verdict.action == 'reject' else 'No'}, score={points:.1f} required={REQUIRED} "
        f"tests={symbols(verdict)} action={verdict.action} log-odds={verdict.score!r} id={verdict.id}"
    )


def headers(verdict: Verdict, points: float) -> list[str]:
    """Only spam gets X-Spam-Flag: to spamass-milter even `NO` means yes."""
    return [
        *(["X-Spam-Flag: YES"] if verdict.action == "reject" else []),
        f"X-Spam-Status: {status(verdict, points)}",
        f"X-Spam-Level: {'*' * min(int(points), 50)}".rstrip(),
        f"X-Streamnb-Id: {verdict.id}",
        f"X-Streamnb-Action: {verdict.action}",
        f"X-Streamnb-Score: {verdict.score!r}",
    ]


def report(verdict: Verdict, points: float) -> str:
    """The status, then a line for each clue. It is printable ASCII, since Exim may put it in a header."""
    lines = [status(verdict, points)]
    if not verdict.ready:
        lines.append("The filter has too few labels to judge yet.")
    for clue in verdict.clues or ():
        lines.append(f"{clue.contribution:+7.2f} {clue.field:<11} {clue.text[:60]!a}")
    return "\n".join(lines) + "\n"
