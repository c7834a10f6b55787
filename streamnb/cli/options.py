"""The options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from streamnb.data.settings import LABEL_RATE, ModelName, ModelSettings, Settings
from streamnb.errors import InputError

T = TypeVar("T")


def groups(**readers: Callable[..., object]) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Give a command, or a larger group of options, the options of other functions.

    With `@groups(settings=verdict_settings)`, the parameters of `verdict_settings` become options of
    the command, and its result is passed as the command's `settings` argument.
    """
    options = {name: inspect.signature(reader).parameters for name, reader in readers.items()}

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        @functools.wraps(command)
        def expanded(**given: Any) -> T:
            read = {
                name: readers[name](**{o: given.pop(o) for o in group}) for name, group in options.items()
            }
            return command(**given, **read)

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


def option(usage: str, help: str, panel: str | None = None, **more: Any) -> Any:
    """Declare an option by its usage, such as `--limit N`. The `panel` is its heading in the help."""
    name, _, metavar = usage.partition(" ")
    return typer.Option(name, metavar=metavar or None, help=help, rich_help_panel=panel, **more)


def setting(usage: str, help: str, panel: str, **more: Any) -> Any:
    """An option that the environment can set too: `--some-name` is STREAMNB_SOME_NAME."""
    envvar = "STREAMNB_" + usage.split()[0].removeprefix("--").upper().replace("-", "_")
    return option(usage, help, panel, envvar=envvar, show_envvar=False, **more)


_new = functools.partial(setting, panel="The model, fixed by its first label")
_verdicts = functools.partial(setting, panel="Verdicts")
_autopilot = functools.partial(setting, panel="Autopilot")
_keeping = functools.partial(setting, panel="What is kept")

DEFAULT_DB = Path("streamnb.db")
Db = Annotated[Path, option("--db FILE", "The filter's database.", envvar="STREAMNB_DB")]
Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files or folders; - is standard input.")]
Since = Annotated[
    str | None,
    option("--since TIME", "From an age, such as 2h or 7d, or a time, local unless it has a zone."),
]
Until = Annotated[str | None, option("--until TIME", "Before an age or a time, such as 2026-03-01T14:00Z.")]
Trial = Annotated[
    bool, setting("--trial", "Add only X-Streamnb headers, and leave the verdict to another filter.", "Mail")
]


def model_settings(
    model: Annotated[
        ModelName | None,
        _new("--model", "The classifier. mixed reads a table's columns as features.", show_default="default"),
    ] = None,
    multiclass: Annotated[bool, _new("--multiclass", "Take any labels, not only spam and ham.")] = False,
    memory: Annotated[
        int | None,
        _new(
            "--memory MIB",
            "The size of the default model's tables: a power of two. Other models may grow to 8 times this.",
            show_default=f"{ModelSettings.memory}",
        ),
    ] = None,
    window: Annotated[
        int | None,
        _new(
            "--window N",
            "Labels kept for each class, and as many reports. Older ones are subtracted.",
            show_default=f"{ModelSettings.window}",
        ),
    ] = None,
    alpha: Annotated[
        float | None,
        _new("--alpha A", "Smoothing of the textbook models.", show_default=f"{ModelSettings.alpha}"),
    ] = None,
) -> dict[str, Any]:
    """Only what was asked for, so that an existing file keeps its own settings."""
    return only_given(model=model, multiclass=multiclass or None, memory=memory, window=window, alpha=alpha)


def verdict_settings(
    accept_below: Annotated[
        float, _verdicts("--accept-below P", "Accept under this probability of spam.")
    ] = Settings.accept_below,
    reject_above: Annotated[
        float, _verdicts("--reject-above P", "Reject over this probability of spam. In between is review.")
    ] = Settings.reject_above,
    base_rate: Annotated[
        float | None, _verdicts("--base-rate P", "The live share of spam, if it is not that of the labels.")
    ] = None,
    min_confidence: Annotated[
        float,
        _verdicts(
            "--min-confidence P",
            "With many classes, review under this. A class named spam follows --reject-above.",
        ),
    ] = Settings.min_confidence,
    top: Annotated[int, _verdicts("--top K", "With many classes, how many a verdict lists.")] = Settings.top,
    trust: Annotated[
        list[str] | None,
        _verdicts("--trust NAME", "A mail server whose Authentication-Results header counts. Repeatable."),
    ] = None,
) -> Settings:
    return dataclasses.replace(Settings(**locals()), trust=tuple(trust or ()))


def autopilot_settings(
    autopilot: Annotated[
        bool, _autopilot("--autopilot", "Set both thresholds from the traffic, and learn from it.")
    ] = False,
    review_share: Annotated[
        float | None,
        _autopilot(
            "--review-share SHARE",
            "The share of the traffic that moderators can look at; 0 for none.",
            show_default=f"{Settings.review_share}",
        ),
    ] = None,
    reviews_per_day: Annotated[
        float | None,
        _autopilot("--reviews-per-day N", "How many messages moderators can look at, in place of a share."),
    ] = None,
    ham_cost: Annotated[
        float | None,
        _autopilot(
            "--ham-cost N",
            "How many delivered spams one lost good message is worth. For personal mail, try 99.",
            show_default=f"{Settings.ham_cost}",
        ),
    ] = None,
    hold_waves: Annotated[
        bool, _autopilot("--hold-waves", "Send a new wave of copies to review, as --autopilot does anyway.")
    ] = False,
) -> dict[str, Any]:
    """Fields of `Settings`. `eval` needs to know which were given."""
    given = only_given(review_share=review_share, reviews_per_day=reviews_per_day, ham_cost=ham_cost)
    if given and not autopilot:
        raise InputError("--review-share, --reviews-per-day and --ham-cost take effect only with --autopilot")
    if review_share is not None and reviews_per_day is not None:
        raise InputError("give either --review-share or --reviews-per-day")
    return {"autopilot": autopilot, "hold_waves": hold_waves, **given}


@groups(verdicts=verdict_settings, autopilot=autopilot_settings)
def scoring_settings(verdicts: Settings, autopilot: dict[str, Any]) -> Settings:
    return dataclasses.replace(verdicts, **autopilot)


def keeping_settings(
    remember: Annotated[
        int,
        _keeping("--remember N", "Scored messages kept. With 0 there is no queue, label by id or revision."),
    ] = Settings.remember,
    remember_days: Annotated[
        float, _keeping("--remember-days DAYS", "How long a scored message is kept.")
    ] = Settings.remember_days,
    hash_text: Annotated[
        bool, _keeping("--hash-text", "Keep only hashed features of a message that no person has labelled.")
    ] = False,
    hold_hours: Annotated[
        float, _keeping("--hold-hours HOURS", "The longest that a message waits for a moderator.")
    ] = Settings.hold_hours,
    park_hours: Annotated[
        float, _keeping("--park-hours HOURS", "How long a label by id waits for its message.")
    ] = Settings.park_hours,
    checkpoint_seconds: Annotated[
        float,
        _keeping("--checkpoint-seconds S", "Save the tables this long after a label, to shorten recovery."),
    ] = Settings.checkpoint_seconds,
    checkpoint_labels: Annotated[
        int,
        _keeping("--checkpoint-labels N", "Also after this many labels, if that takes under 2% of a core."),
    ] = Settings.checkpoint_labels,
) -> dict[str, Any]:
    """Fields of `Settings`."""
    return locals()


@groups(scoring=scoring_settings, keeping=keeping_settings)
def service_settings(
    scoring: Settings,
    keeping: dict[str, Any],
    label_rate: Annotated[
        int | None,
        setting(
            "--label-rate N",
            "Labels a minute for each source; 0 is no limit. Once set, it holds for run and Kafka too.",
            "Labels",
            min=0,
            show_default=f"{LABEL_RATE} over HTTP and spamd",
        ),
    ] = None,
) -> Settings:
    """All that a command can set that both scores and learns."""
    return dataclasses.replace(scoring, **keeping, label_rate=label_rate)
