"""The filter command: one mail in, the marked mail out, for procmail and maildrop."""

from typing import Annotated, Any

import typer

from streamnb.cli.marking import mark_input
from streamnb.cli.options import DEFAULT_DB, Db, Trial, groups, scoring_settings
from streamnb.data.settings import Settings


@groups(settings=scoring_settings)
def filter_mail(
    context: typer.Context,
    settings: Settings,
    db: Db = DEFAULT_DB,
    tenant: Annotated[
        str | None, typer.Option("--tenant", metavar="T", help="The mailbox that the mail is for.")
    ] = None,
    trial: Trial = False,
) -> None:
    """Copy one mail from standard input to standard output, with the verdict in its headers.

    A mail that cannot be judged is copied unchanged. The exit status is then 75 (try again later),
    or 0 if the fault lies with the mail, since trying again would not help. If serve has the database
    open, that judges the mail, unless an option given here differs from its own.
    """
    raise typer.Exit(mark_input(db, settings, _given(context, settings), tenant, trial))


def _given(context: typer.Context, settings: Settings) -> dict[str, Any]:
    """The settings that an option or the environment has set."""
    sources = {name: context.get_parameter_source(name) for name in vars(settings)}
    names = {name for name, source in sources.items() if source and source.name != "DEFAULT"}
    if names & {"accept_below", "reject_above"}:
        names.add("autopilot")  # which would take their place
    return {name: getattr(settings, name) for name in names}
