"""The options of the commands that read files."""

import dataclasses
import functools
from typing import Annotated

import typer

from streamnb.cli.arguments import checked_tenant
from streamnb.data.settings import ModelSettings
from streamnb.errors import InputError
from streamnb.readers.read_options import Format, ReadOptions

_files = functools.partial(typer.Option, rich_help_panel="Reading files")
_labels = functools.partial(typer.Option, rich_help_panel="Labels")


def message_options(
    format: Annotated[Format | None, _files("--format", help="If the file does not show it.")] = None,
    encoding: Annotated[
        str | None, _files("--encoding", metavar="NAME", help="A table's encoding, such as cp1251.")
    ] = None,
    separator: Annotated[
        str | None, _files("--separator", metavar="CHAR", help="What parts a table's columns, such as ';'.")
    ] = None,
    header: Annotated[
        bool | None, _files("--header/--no-header", help="Whether a table's first row names its columns.")
    ] = None,
    text_column: Annotated[
        str | None,
        _files("--text-column", metavar="C", help="A column's name or position from 1, or a key in JSON."),
    ] = None,
    label_column: Annotated[
        str | None, _files("--label-column", metavar="C", help="The column of labels.")
    ] = None,
    weight_column: Annotated[
        str | None, _files("--weight-column", metavar="C", help="The column of how often a row counts.")
    ] = None,
    id_column: Annotated[str | None, _files("--id-column", metavar="C", help="The column of ids.")] = None,
    tenant: Annotated[
        str | None, _labels("--tenant", metavar="T", help="Give every record this mailbox or community.")
    ] = None,
) -> ReadOptions:
    """For a command that reads no labels."""
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError("--separator takes one character, and not a quote: for a tab, give --format tsv")
    return ReadOptions(
        format=format,
        encoding=encoding,
        separator=separator,
        header=header,
        text_column=text_column,
        label_column=label_column,
        weight_column=weight_column,
        id_column=id_column,
        tenant=checked_tenant(tenant),
        labels="ignored",
    )


_Label = Annotated[str | None, _labels("--label", metavar="L", help="Give every message this label.")]
_Source = Annotated[str | None, _labels("--source", metavar="S", help="Credit every label to this source.")]
_LabelMap = Annotated[
    list[str] | None,
    _labels("--label-map", metavar="OLD=NEW,...", help="Translate labels, such as junk=spam,ok=ham."),
]


def label_options(label: _Label = None, source: _Source = None, label_map: _LabelMap = None) -> ReadOptions:
    """For a command that reads labels, beside `message_options`."""
    translations = {}
    for pair in filter(str.strip, ",".join(label_map or ()).split(",")):
        old, _, new = map(str.strip, pair.rpartition("="))
        if not old or not new:
            raise InputError(f"--label-map takes pairs such as junk=spam,ok=ham, not {pair!r}")
        translations[old] = new
    return ReadOptions(label=label, source=source, label_map=translations)


def feedback_options(
    label: _Label = None,
    source: _Source = None,
    label_map: _LabelMap = None,
    report: Annotated[bool, _labels("--report", help="Take every label as an end user's report.")] = False,
) -> ReadOptions:
    """`label_options` and --report, for a command that keeps labels. In `eval`, --report names a page."""
    return dataclasses.replace(label_options(label, source, label_map), report=report)


def given_options(files: ReadOptions, labels: ReadOptions) -> list[str]:
    """Those of `message_options` and `feedback_options` that were given, by their names."""
    return [
        "--" + name.replace("_", "-")
        for given, default in ((labels, feedback_options()), (files, message_options()))
        for name, value in dataclasses.asdict(given).items()
        if value != getattr(default, name)
    ]


def read_options(
    model: ModelSettings, files: ReadOptions, labels: ReadOptions | None = None, *, required: bool = False
) -> ReadOptions:
    """Join the two groups, for a model. With `required`, a file that has no labels is refused whole."""
    options = dataclasses.replace(files, multiclass=model.multiclass, features=model.model == "mixed")
    if labels is None:
        return options
    return dataclasses.replace(
        options,
        label=labels.label,
        source=labels.source,
        label_map=labels.label_map,
        report=labels.report,
        labels="required" if required else "optional",
    )
