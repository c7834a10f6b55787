"""The compare command: two configurations on files, or a shadow beside the live scorers."""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.cli import kafka_commands
from streamnb.cli.file_options import label_options, read_options
from streamnb.cli.options import groups, model_settings, option, scoring_settings
from streamnb.cli.output import emit, emit_as
from streamnb.cli.progress_bar import counted, progress_bar
from streamnb.cli.readable import named
from streamnb.cli.terminal import printable
from streamnb.data.answers import Failure
from streamnb.data.settings import Settings
from streamnb.errors import InputError
from streamnb.readers import ReadOptions, list_files, read

if TYPE_CHECKING:
    from streamnb.engine.engine import Engine
    from streamnb.evaluation.comparison import Comparison, Judgement

_USAGE = (
    'say what to compare: PATH --new "--reject-above 0.9", two files of verdicts, '
    "or --kafka SERVERS --shadow NAME"
)


@groups(files=label_options)
def compare(
    files: ReadOptions,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH...", help="Messages and labels, or two saved outputs of run, score or tail."
        ),
    ] = None,
    old: Annotated[
        str | None, option("--old OPTIONS", "One configuration, in quotes. Otherwise the defaults.")
    ] = None,
    new: Annotated[str | None, option("--new OPTIONS", "The other configuration, likewise.")] = None,
    labels: Annotated[
        list[str] | None, option("--labels PATH", "Labels for two saved outputs. Repeatable.")
    ] = None,
    examples: Annotated[int, option("--examples N", "How many disagreements to list.", min=0)] = 20,
    shadow: Annotated[
        list[str] | None,
        option(
            "--shadow NAME", "Compare it with the live scorers, or give two shadows. Repeatable.", "Kafka"
        ),
    ] = None,
    last: Annotated[
        int, option("--last N", "How many of a shadow's latest verdicts.", "Kafka", min=1)
    ] = 500_000,
    kafka: Annotated[str | None, kafka_commands.KAFKA_OPTION] = None,
    prefix: kafka_commands.Prefix = "streamnb",
    kafka_config: kafka_commands.KafkaConfig = None,
) -> None:
    """Show where two configurations disagree and, where there are labels, which was right.

    --old and --new take the options for verdicts, autopilot and the model, and --db to start from a
    copy of that file. Each side scores a message and then learns its label.
    """
    from streamnb.evaluation import comparison, pairing

    failures: list[Failure] = []
    configured, unmatched = old is not None or new is not None, 0
    if shadow and len(shadow) <= 2 and kafka and not (paths or configured or labels):
        from streamnb_consumers.shadow.verdict_pairs import match

        names, matched, unmatched = match(
            kafka_commands.cluster_settings(kafka, prefix, kafka_config), shadow, last
        )
        key, judged = comparison.Key.of, comparison.Judgement.of
        pairs = [
            comparison.Pair(key(second), place, judged(first), judged(second), truth, known)
            for place, first, second, truth, known in matched
        ]
    elif paths and configured and not (shadow or labels):
        list_files(paths)  # a mistyped path is refused before any database is copied
        with ExitStack() as opened, progress_bar("Comparing") as advance:
            engines = _engine("--old", old or "", opened), _engine("--new", new or "", opened)
            options, others = (read_options(engine.model_settings, files) for engine in engines)
            if options != others:
                raise InputError(
                    "--multiclass and --model mixed change how files are read: give them to both"
                )
            pairs = pairing.replayed(*engines, counted(read(paths, options), advance), failures)
        names = old or "the defaults", new or "the defaults"
    elif paths and len(paths) == 2 and not (shadow or configured):
        names = paths[0], paths[1]
        pairs, unmatched = pairing.saved(paths, labels or (), files, failures)
    else:
        raise InputError(_USAGE)
    found = comparison.compare(names, pairs, examples, unmatched)
    emit(failures)
    emit_as(found, map(printable, _lines(found)))
    raise typer.Exit(1 if failures else 0)


def _engine(flag: str, options: str, opened: ExitStack) -> "Engine":
    """A throw-away Engine with these options. With --db, it starts as a copy of that file."""
    from streamnb.engine.engine import Engine

    parser = typer.Typer(add_completion=False)

    @parser.command(add_help_option=False)
    @groups(settings=scoring_settings, model=model_settings)
    def side(settings: Settings, model: dict[str, Any], db: Path | None = None) -> Engine:
        copy = None
        if db is not None:
            copy = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="streamnb-")), "copy.db")
            with Engine(db, readonly=True) as original:
                original.snapshot(copy)
        return Engine(copy, settings, model=model)

    try:
        engine: Engine = parser(shlex.split(options), standalone_mode=False)
    except (ValueError, typer.TyperException) as error:
        cause = error.format_message() if isinstance(error, typer.TyperException) else error
        raise InputError(f"{flag}: {cause}") from None
    return opened.enter_context(engine)


def _lines(found: "Comparison") -> Iterator[str]:
    yield from (f"old  {found.old.name}", f"new  {found.new.name}", "")
    share = found.disagreements / max(found.messages, 1)
    yield f"They disagree on {found.disagreements:,} of {found.messages:,} messages ({share:.2%})."
    for change in found.changes:
        labels = ", ".join(f"{count:,} {label}" for label, count in sorted(change.labels.items()))
        labelled = f"  labelled: {labels}" if labels else ""
        yield f"{change.messages:>9,}  {change.old} to {change.new}{labelled}"
    yield from ("", f"{'':36}{'old':>9}{'new':>9}")
    rows = {action: (count, found.new.actions[action]) for action, count in found.old.actions.items()}
    if found.labelled:
        rows |= {
            "right, where they disagree": (found.old.right, found.new.right),
            f"ham lost, of {found.labelled:,} labelled": (found.old.lost_ham, found.new.lost_ham),
            "spam missed": (found.old.missed_spam, found.new.missed_spam),
            "wrong class": (found.old.wrong_class, found.new.wrong_class),
        }
    yield from (f"{name:36}{first:>9,}{second:>9,}" for name, (first, second) in rows.items())
    if found.already_learned:
        yield f"{found.already_learned:,} labels do not count, since a model knew them before its verdict."
    if found.unmatched:
        yield f"{found.unmatched:,} messages have a verdict on one side only."
    yield from [""] if found.examples else []
    for one in found.examples:
        truth = f"  is {one.label}: {one.right or 'neither'} was right" if one.label else ""
        place = f" ({one.place})" if one.place not in (None, one.id) else ""
        yield f"{_brief(one.old)} to {_brief(one.new)}  {named(one.id, one.tenant)}{place}{truth}"


def _brief(given: "Judgement") -> str:
    label = "" if given.label in ("spam", "ham") else f" {given.label}"
    return f"{given.action}{label} {given.score:+6.2f}"
