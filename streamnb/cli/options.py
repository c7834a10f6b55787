"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from streamnb.data.settings import LABEL_RATE, ModelName, ModelSettings, Settings
from streamnb.errors import InputError

Command = Callable[..., None]

DEFAULT_DB = Path("streamnb.db")
Db = Annotated[
    Path, typer.Option("--db", envvar="STREAMNB_DB", metavar="FILE", help="The filter's database.")
]
Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files or folders; - is standard input.")]


def groups(**readers: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the options of other functions.

    With `@groups(settings=verdict_settings)`, the parameters of `verdict_settings` become options of
    the command, and its result is passed as the command's `settings` argument.
    """
    options = {name: inspect.signature(reader).parameters for name, reader in readers.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def expanded(**given: Any) -> None:
            read = {
                name: readers[name](**{o: given.pop(o) for o in group}) for name, group in options.items()
            }
            command(**given, **read)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in readers]
        shared = [p for group in options.values() for p in group.values()]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared)]
        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {p.name: p.annotation for p in parameters}
        return expanded

    return decorate


def only_given(**options: Any) -> dict[str, Any]:
    """Without those that are None, so that the defaults of whatever takes them apply."""
    return {name: value for name, value in options.items() if value is not None}


def option(panel: str, name: str, help: str, **more: Any) -> Any:
    """An option that the environment can set too: `--some-name` is STREAMNB_SOME_NAME."""
    envvar = "STREAMNB_" + name.removeprefix("--").upper().replace("-", "_")
    return typer.Option(name, help=help, envvar=envvar, show_envvar=False, rich_help_panel=panel, **more)


_new = functools.partial(option, "When the database is created")
_verdicts = functools.partial(option, "Verdicts")
_autopilot = functools.partial(option, "Autopilot")
_keeping = functools.partial(option, "Keeping")

Trial = Annotated[
    bool, option("Mail", "--trial", "Add only X-Streamnb-* headers, and leave the verdict to another filter.")
]


def model_settings(
    model: Annotated[ModelName | None, _new("--model", "The classifier.", show_default="default")] = None,
    multiclass: Annotated[bool, _new("--multiclass", "Take any labels, not only spam and ham.")] = False,
    memory: Annotated[
        int | None,
        _new(
            "--memory",
            "MiB of tables, a power of two. Other models may grow to 8 times this.",
            metavar="MIB",
            show_default=f"{ModelSettings.memory}",
        ),
    ] = None,
    window: Annotated[
        int | None,
        _new("--window", "Labels kept for each class.", metavar="N", show_default=f"{ModelSettings.window}"),
    ] = None,
    alpha: Annotated[
        float | None,
        _new(
            "--alpha", "Smoothing of the textbook models.", metavar="A", show_default=f"{ModelSettings.alpha}"
        ),
    ] = None,
) -> dict[str, Any]:
    """Only what was asked for, so that an existing file keeps its own settings."""
    return only_given(model=model, multiclass=multiclass or None, memory=memory, window=window, alpha=alpha)


def verdict_settings(
    accept_below: Annotated[
        float, _verdicts("--accept-below", "Accept under this probability of spam.", metavar="P")
    ] = Settings.accept_below,
    reject_above: Annotated[
        float, _verdicts("--reject-above", "Reject over this probability of spam.", metavar="P")
    ] = Settings.reject_above,
    base_rate: Annotated[
        float | None,
        _verdicts("--base-rate", "The live share of spam, if not that of the labels.", metavar="P"),
    ] = None,
    min_confidence: Annotated[
        float, _verdicts("--min-confidence", "With many classes, review under this probability.", metavar="P")
    ] = Settings.min_confidence,
    top: Annotated[
        int, _verdicts("--top", "With many classes, how many to list.", metavar="K")
    ] = Settings.top,
    trust: Annotated[
        list[str] | None,
        _verdicts("--trust", "A mail server whose Authentication-Results count. Repeatable.", metavar="NAME"),
    ] = None,
) -> Settings:
    return Settings(
        accept_below=accept_below,
        reject_above=reject_above,
        base_rate=base_rate,
        min_confidence=min_confidence,
        top=top,
        trust=tuple(trust or ()),
    )


def autopilot_settings(
    autopilot: Annotated[
        bool, _autopilot("--autopilot", "Set the thresholds from the traffic, and learn from it.")
    ] = False,
    review_share: Annotated[
        float | None,
        _autopilot(
            "--review-share",
            "The share of the traffic that moderators can look at; 0 for none.",
            metavar="SHARE",
            show_default=f"{Settings.review_share}; in eval 0.002",
        ),
    ] = None,
    reviews_per_day: Annotated[
        float | None,
        _autopilot("--reviews-per-day", "The same as a number, in the place of the share.", metavar="N"),
    ] = None,
    ham_cost: Annotated[
        float | None,
        _autopilot(
            "--ham-cost",
            "How many delivered spams one lost good message is worth.",
            metavar="N",
            show_default=f"{Settings.ham_cost}",
        ),
    ] = None,
    hold_waves: Annotated[
        bool, _autopilot("--hold-waves", "Send a new wave to review, as --autopilot does anyway.")
    ] = False,
) -> dict[str, Any]:
    """Fields of `Settings`, to lay over those of `verdict_settings`."""
    given = only_given(review_share=review_share, reviews_per_day=reviews_per_day, ham_cost=ham_cost)
    if given and not autopilot:
        raise InputError("--review-share, --reviews-per-day and --ham-cost take effect only with --autopilot")
    if review_share is not None and reviews_per_day is not None:
        raise InputError("give either --review-share or --reviews-per-day")
    return {"autopilot": autopilot, "hold_waves": hold_waves, **given}


def rate_settings(
    label_rate: Annotated[
        int | None,
        option(
            "Labels",
            "--label-rate",
            "Labels a minute for each source; 0 is no limit.",
            metavar="N",
            min=0,
            show_default=f"{LABEL_RATE} over HTTP and spamd",
        ),
    ] = None,
) -> dict[str, Any]:
    return {"label_rate": label_rate}


def keeping_settings(
    remember: Annotated[
        int, _keeping("--remember", "Scored messages kept for labels by id; 0 keeps none.", metavar="N")
    ] = Settings.remember,
    remember_days: Annotated[
        float, _keeping("--remember-days", "How long they are kept.", metavar="DAYS")
    ] = Settings.remember_days,
    hash_text: Annotated[
        bool, _keeping("--hash-text", "Keep their hashed features, and no text that can be read.")
    ] = False,
    hold_hours: Annotated[
        float, _keeping("--hold-hours", "The longest that a message waits for a moderator.", metavar="HOURS")
    ] = Settings.hold_hours,
    park_hours: Annotated[
        float, _keeping("--park-hours", "How long a label waits for its message.", metavar="HOURS")
    ] = Settings.park_hours,
    checkpoint_seconds: Annotated[
        float, _keeping("--checkpoint-seconds", "Checkpoint this long after a label.", metavar="S")
    ] = Settings.checkpoint_seconds,
    checkpoint_labels: Annotated[
        int, _keeping("--checkpoint-labels", "Checkpoint after this many labels.", metavar="N")
    ] = Settings.checkpoint_labels,
) -> dict[str, Any]:
    """Fields of `Settings`, to lay over those of `verdict_settings`."""
    return {
        "remember": remember,
        "remember_days": remember_days,
        "hash_text": hash_text,
        "hold_hours": hold_hours,
        "park_hours": park_hours,
        "checkpoint_seconds": checkpoint_seconds,
        "checkpoint_labels": checkpoint_labels,
    }
