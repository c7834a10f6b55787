"""An evaluation as tables of text, which the terminal and the report both show."""

from typing import NamedTuple

from streamnb.evaluation.figures import ClassesEvaluation, Evaluation, SpamEvaluation
from streamnb.evaluation.loop_figures import LoopFigures, Outcome, about, duration

_ROWS = 10
AFTER_LOOP = "With every message labelled, and fixed thresholds"
"""The heading that parts the other figures from those of a simulation."""


class Headline(NamedTuple):
    name: str
    value: str
    meaning: str


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    words: int = 1
    """How many columns, from the left, hold words rather than numbers."""


def percentage(value: float | None, digits: int = 2) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}%"


def overview(figures: Evaluation) -> str:
    labels = ", ".join(f"{count:,} {name}" for name, count in figures.labels.items())
    mix = f": {labels}" if len(figures.labels) <= 3 else f" in {len(figures.labels):,} classes"
    order = "in shuffled order" if figures.shuffled else "in the order given"
    delay = f"{figures.delay:,} messages later" if figures.delay else "at once"
    return (
        f"{figures.messages:,} messages{mix}. Each was scored {order}, and its label learned {delay}. "
        f"The first {figures.unready:,} went to review, as the filter had too few labels."
    )


def headlines(figures: SpamEvaluation | ClassesEvaluation) -> list[Headline]:
    review = Headline("Sent to review", percentage(figures.review), "of all messages")
    ece = Headline("Calibration error", percentage(figures.ece), "between probabilities and what came true")
    if isinstance(figures, SpamEvaluation):
        roca = "n/a" if figures.roca is None else f"{figures.roca:.4f}"
        return [
            Headline("(1-ROCA)%", roca, "of ham and spam pairs are in the wrong order"),
            Headline("Ham lost", percentage(figures.ham_rejected), "of ham was rejected"),
            Headline("Spam missed", percentage(figures.spam_accepted), "of spam was accepted"),
            review,
            ece,
        ]
    return [
        Headline("Accuracy", percentage(figures.accuracy), "of the likeliest class"),
        Headline("Macro F1", percentage(figures.macro_f1), "with every class counted alike"),
        Headline("Among the listed", percentage(figures.in_top), "of verdicts list the true class"),
        review._replace(meaning=f"and {percentage(figures.accuracy_unreviewed)} of the rest were right"),
        ece,
    ]


def tables(figures: SpamEvaluation | ClassesEvaluation) -> list[Table]:
    found = _of_spam(figures) if isinstance(figures, SpamEvaluation) else _of_classes(figures)
    if baseline := figures.baseline:
        header = ["Filter", "Accuracy"]
        rows = [["streamnb", percentage(figures.accuracy)], [baseline.name, percentage(baseline.accuracy)]]
        if isinstance(figures, SpamEvaluation) and figures.roca is not None:
            header.append("(1-ROCA)%")
            for row, roca in zip(rows, (figures.roca, baseline.roca), strict=True):
                row.append(f"{roca:.4f}")
        found.append(Table("Against the baseline", header, rows))
    refused = [[one.reason, ", ".join(one.places), f"{one.count:,}"] for one in figures.reasons]
    found.append(Table("Refused records", ["Reason", "First places", "Records"], refused, words=2))
    return [table for table in found if table.rows]


def loop_table(figures: LoopFigures) -> Table:
    def column(outcome: Outcome) -> list[str]:
        shares = (
            f"{percentage(getattr(outcome, name))} ({outcome.counts[name]:,})"
            for name in ("spam_delivered", "ham_lost", "ham_held", "review")
        )
        return [percentage(outcome.cost, 1), percentage(outcome.late_cost, 1), *shares]

    names = ["Cost", "Cost in the last third", "Spam delivered", "Ham lost", "Ham held", "Sent to review"]
    rows = zip(names, column(figures.autopilot), column(figures.fixed), strict=True)
    counts = figures.autopilot.counts
    title = (
        f"Simulated: {duration(figures.days)} with {about(100 * figures.spam_share)}% spam, "
        f"{about(figures.messages_per_day)} messages and {about(figures.reviews_per_day)} reviews a day"
    )
    note = (
        f"Cost is delivered spam plus {figures.ham_cost:g} times lost ham, over all spam: no filter is 100%. "
        f"The input has {about(100 * figures.input_spam_share)}% spam, and was thinned to "
        f"{counts['spam']:,} spam and {counts['ham']:,} ham; --spam-share sets your own share. "
        f"{figures.known:,} more were labelled at the start. Moderators had time for "
        f"{about(100 * figures.review_share)}% of the traffic, and a review beyond that was delivered. "
        f"Users reported {100 * figures.reported:g}% of the mistakes."
    )
    return Table(title, ["", "Autopilot", "Fixed thresholds"], list(map(list, rows)), note)


def _of_spam(figures: SpamEvaluation) -> list[Table]:
    confusion = [
        [name, *(f"{count:,}" for count in (*actions.values(), *figures.confusion[name].values()))]
        for name, actions in figures.actions.items()
    ]
    budgets = [
        [f"{b.budget:g}%", str(b.reject_above), percentage(b.ham_lost), percentage(b.spam_missed)]
        for b in figures.thresholds
    ]
    note = "Fitted in hindsight, to the verdicts given once the filter was ready."
    if figures.thresholds and figures.thresholds[0].budget * figures.labels["ham"] < 500:
        note += f" One ham here is {100 / figures.labels['ham']:.2g}%, so the tightest rests on few messages."
    note += " None is lower than --accept-below; lower that to see lower ones."
    return [
        Table(
            "Confusion",
            ["Truly", "Accepted", "Review", "Rejected", "Likelier ham", "Likelier spam"],
            confusion,
        ),
        Table(
            "Thresholds for a ham-loss budget",
            ["Budget", "--reject-above", "Ham lost", "Spam not rejected"],
            budgets,
            note,
        ),
    ]


def _of_classes(figures: ClassesEvaluation) -> list[Table]:
    confused = [
        (true, guess, count)
        for true, row in figures.confusion.items()
        for guess, count in row.items()
        if guess != true
    ]
    worst = [
        [true, guess, f"{count:,}"] for true, guess, count in sorted(confused, key=lambda c: -c[2])[:_ROWS]
    ]
    hardest = sorted(figures.classes.items(), key=lambda item: item[1].recall or 0)[:_ROWS]
    rows = [
        [name, f"{figures.labels[name]:,}", percentage(found.precision, 1), percentage(found.recall, 1)]
        for name, found in hardest
    ]
    title = "Classes" if len(figures.classes) <= _ROWS else "Hardest classes"
    choices = [
        [f"{c.min_confidence:g}", percentage(c.review), percentage(c.accuracy_unreviewed)]
        for c in figures.confidences
    ]
    return [
        Table("Most frequent confusions", ["Truly", "Taken for", "Messages"], worst, words=2),
        Table(title, ["Class", "Messages", "Precision", "Recall"], rows),
        Table(
            "Confidences to choose from", ["--min-confidence", "Sent to review", "Right of the rest"], choices
        ),
    ]
