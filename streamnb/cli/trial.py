"""The trial command: where do streamnb and the present filter disagree on a mailbox?"""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamnb.cli.options import Paths, groups, option, scoring_settings
from streamnb.cli.output import emit, emit_as
from streamnb.cli.readable import switch_lines
from streamnb.cli.terminal import printable
from streamnb.data.answers import Failure
from streamnb.data.settings import Settings
from streamnb.errors import InputError
from streamnb.readers import read

if TYPE_CHECKING:
    from streamnb.evaluation.agreement import Agreement, Disagreement

_UNREADABLE = "it could not be read"


@groups(settings=scoring_settings)
def trial(
    paths: Paths,
    settings: Settings,
    db: Annotated[
        Path | None,
        option("--db FILE", "Judge each mail now, not by its marks. Learned mail flatters the result."),
    ] = None,
    spam_header: Annotated[
        list[str] | None,
        option(
            "--spam-header 'NAME: VALUE'",
            "The start of a header by which the other filter marks spam. Repeatable.",
        ),
    ] = None,
) -> None:
    """List the delivered mails on which streamnb and another filter disagree, and say if it is ready.

    It knows the headers of SpamAssassin, amavis, rspamd, bogofilter and DSPAM.
    """
    from streamnb.engine.engine import Engine
    from streamnb.evaluation.agreement import SPAM_HEADERS, Tally

    tally = Tally(spam_header or SPAM_HEADERS)
    with Engine(db, settings, readonly=True) if db else nullcontext() as engine:
        for batch in read(paths):
            verdicts = engine.score(engine.parser.messages(batch.records)) if engine else repeat(None)
            for index, (record, verdict) in enumerate(zip(batch.records, verdicts, strict=False)):
                if isinstance(record, Failure) or isinstance(verdict, Failure):
                    emit([verdict or record])
                    tally.skipped[_UNREADABLE] += 1
                elif record.raw is None:
                    raise InputError(f"{batch.where(index)}: this is no mail, so it has no filter's headers")
                elif found := tally.add(batch.where(index), record.raw, verdict):
                    emit_as(found, [_disagreement(found)])
    emit_as(total := tally.total(), _summary(total))
    raise typer.Exit(1 if _UNREADABLE in total.skipped else 0)


def _disagreement(found: "Disagreement") -> str:
    who = "only the other" if found.other == "spam" else "only streamnb"
    return f"{who:<16}{printable(found.subject)}  {typer.style(printable(found.place), dim=True)}"


def _summary(total: "Agreement") -> Iterator[str]:
    yield f"\n{'streamnb:':>26}" + "".join(f"{action:>9}" for action in total.other_spam)
    for name, counts in (("spam", total.other_spam), ("ham", total.other_ham)):
        yield f"{f'{name} to the other filter':<26}" + "".join(f"{count:>9,}" for count in counts.values())
    agreed = total.other_spam["reject"] + total.other_ham["accept"] + total.other_ham["review"]
    yield f"\nThey agree on {agreed:,} of {total.compared:,} mails."
    if total.compared and not any(total.other_spam.values()):
        yield "The other filter marked no spam here. Name the Junk folder too, or give --spam-header."
    for reason, count in total.skipped.items():
        yield f"{count:,} skipped: {reason}."
    yield "\nExpected: {}.\nIt is {}.".format(*switch_lines(total.switch))
