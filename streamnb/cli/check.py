"""The check command: what a pipeline file makes of real records."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamnb.cli.kafka_commands import PIPELINE_OPTION, Cluster, cluster_settings
from streamnb.cli.options import groups, option
from streamnb.cli.output import emit_as
from streamnb.cli.terminal import printable

if TYPE_CHECKING:
    from streamnb_consumers.pipeline.sampling import Checked, Mapped


@groups(cluster=cluster_settings)
def check(
    cluster: Cluster,
    pipeline: Annotated[Path, PIPELINE_OPTION],
    count: Annotated[
        int, option("--count N", "How many of each topic's latest records.", min=1, max=10_000)
    ] = 5,
    multiclass: Annotated[bool, option("--multiclass", "Allow labels other than spam and ham.")] = False,
) -> None:
    """Show what a pipeline file makes of its topics' records. It joins no group and writes nothing."""
    from streamnb_consumers.pipeline import sampling

    failed = False
    for found in sampling.check(cluster.with_pipeline(pipeline), count, multiclass):
        failed |= isinstance(found, sampling.Checked) and found.errors > 0
        lines = _summary(found) if isinstance(found, sampling.Checked) else _record(found)
        emit_as(found, map(printable, lines))
    raise typer.Exit(1 if failed else 0)


def _record(found: "Mapped") -> Iterator[str]:
    yield f"{found.topic}, partition {found.partition}, offset {found.offset}"
    rows = found.fields | {"missing": ", ".join(found.missing) or None, "error": found.error}
    yield from (f"  {name:<9}{value}" for name, value in rows.items() if value is not None)
    if found.skipped:
        yield f"  skipped: {found.reason}"


def _summary(found: "Checked") -> Iterator[str]:
    yield f"{found.topic}: {found.records - found.errors:,} of {found.records:,} records can be used."
    yield from (f"Note: {warning}." for warning in found.warnings)
    yield ""
