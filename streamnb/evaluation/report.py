"""An evaluation as one HTML page that needs no other file, runs no script and loads nothing."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files

from streamnb.evaluation.curves import charts, loop_charts
from streamnb.evaluation.figures import ClassesEvaluation, SpamEvaluation
from streamnb.evaluation.loop import Run
from streamnb.evaluation.prequential import Mistake, Replay
from streamnb.evaluation.text_tables import AFTER_LOOP, Table, headlines, loop_table, overview, tables

_CLUES = 5
_PHONE_COLUMNS, _PHONE_NAME = 4, 8
"""A table with more columns, or more characters in a name, has its rows stacked on a phone."""


def report(
    replay: Replay, figures: SpamEvaluation | ClassesEvaluation, inputs: Sequence[str], runs: Sequence[Run]
) -> str:
    names = _text(", ".join(inputs[:3]) + (f" and {len(inputs) - 3:,} more" if len(inputs) > 3 else ""))
    cards = "".join(
        f'<div class="card"><h2>{_text(h.name)}</h2><b>{h.value}</b><p>{_text(h.meaning)}</p></div>'
        for h in headlines(figures)
    )
    if replay.multiclass:
        mistakes = _mistakes("Worst mistakes", replay.mistakes())
    else:
        mistakes = _mistakes("Ham that looked most like spam", replay.mistakes("ham"))
        mistakes += _mistakes("Spam that looked most like ham", replay.mistakes("spam"))
    simulated = ""
    if figures.loop:
        simulated = (
            f"{_table(loop_table(figures.loop))}{_warnings(figures.loop.warnings)}"
            f'<section class="charts">{"".join(loop_charts(figures.loop, *runs))}</section>'
            f"<h2>{AFTER_LOOP}</h2>"
        )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>streamnb evaluation: {names}</title>
<style>{files(__package__).joinpath("report.css").read_text("utf-8")}</style>
<main>
<header><p class="kicker">streamnb evaluation, {replay.model} model</p><h1>{names}</h1></header>
{simulated}{_warnings(figures.warnings)}
<p>{_text(overview(figures))}</p>
<section class="headlines">{cards}</section>
<section class="charts">{"".join(charts(replay, figures))}</section>
<section class="tables">{"".join(map(_table, tables(figures)))}</section>
{mistakes}
</main>
</html>
"""


def _text(text: str) -> str:
    """Characters that do not show, or that reorder their neighbours, are spelled out."""
    return escape("".join(char if char.isprintable() else ascii(char)[1:-1] for char in text))


def _warnings(warnings: list[str]) -> str:
    return "".join(f'<p class="warning">{_text(warning)}</p>' for warning in warnings)


def _table(table: Table) -> str:
    columns = [("words" if i < table.words else "number", _text(name)) for i, name in enumerate(table.header)]

    def row(cells: list[str]) -> str:
        return "".join(
            f'<td class="{kind}" data-heading="{name}">{_text(cell)}</td>'
            for (kind, name), cell in zip(columns, cells, strict=True)
        )

    head = "".join(f'<th class="{kind}">{name}</th>' for kind, name in columns)
    body = "".join(f"<tr>{row(cells)}</tr>" for cells in table.rows)
    note = f"<p>{_text(table.note)}</p>" if table.note else ""
    is_long = any(len(cell) > _PHONE_NAME for cells in table.rows for cell in cells[: table.words])
    layout = "stacking" if is_long or len(table.header) > _PHONE_COLUMNS else ""
    return (
        f'<div class="card {layout}"><h2>{table.title}</h2><div class="scroll"><table><thead><tr>'
        f"{head}</tr></thead><tbody>{body}</tbody></table></div>{note}</div>"
    )


def _mistakes(title: str, mistakes: list[Mistake]) -> str:
    items = (
        f"<ol>{''.join(map(_mistake, mistakes))}</ol>"
        if mistakes
        else "<p>None, once the filter was ready.</p>"
    )
    return f'<section class="card mistakes"><h2>{title}</h2>{items}</section>'


def _mistake(mistake: Mistake) -> str:
    verdict = mistake.verdict
    guess = verdict.label or ""
    # The clues that misled are those on the side of the wrong class.
    side = -1 if verdict.score < 0 and verdict.probabilities.keys() == {"spam", "ham"} else 1
    clues = "".join(
        f'<span class="clue"><bdi>{_text(clue.text[:40])}</bdi> <i>{clue.contribution:+.2f}</i></span>'
        for clue in [clue for clue in mistake.clues if clue.contribution * side > 0][:_CLUES]
    )
    return (
        f'<li><div class="verdict"><b>{verdict.probabilities[guess]:.1%} <bdi>{_text(guess)}</bdi></b>'
        f'<span class="action {verdict.action}">{verdict.action}</span></div>'
        f'<div><div class="excerpt"><bdi>{_text(mistake.excerpt) or "<i>no text</i>"}</bdi></div>'
        f"<div>{clues}</div>"
        f"<p>labelled <bdi>{_text(mistake.label)}</bdi> · <bdi>{_text(mistake.place)}</bdi></p></div></li>"
    )
