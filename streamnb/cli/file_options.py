"""The options of the commands that read files."""

import dataclasses
import functools
from typing import Annotated

from streamnb.cli.arguments import checked_tenant
from streamnb.cli.options import groups, option
from streamnb.data.settings import ModelSettings
from streamnb.errors import InputError
from streamnb.readers.read_options import Format, ReadOptions

_files = functools.partial(option, panel="Reading files")
_labels = functools.partial(option, panel="Labels")


def message_options(
    format: Annotated[
        Format | None,
        _files("--format", "The format, if the file does not show it. lines is one message a line."),
    ] = None,
    encoding: Annotated[str | None, _files("--encoding NAME", "A table's encoding, such as cp1251.")] = None,
    separator: Annotated[
        str | None, _files("--separator CHAR", "The character between a table's columns.")
    ] = None,
    header: Annotated[
        bool | None, _files("--header/--no-header", "Whether a table has a row of column names.")
    ] = None,
    text_column: Annotated[
        str | None,
        _files("--text-column C", "The text's column: a name, a position from 1, or a JSON key or path."),
    ] = None,
    label_column: Annotated[str | None, _files("--label-column C", "The label's column, likewise.")] = None,
    weight_column: Annotated[
        str | None, _files("--weight-column C", "The column of how often a row counts.")
    ] = None,
    id_column: Annotated[str | None, _files("--id-column C", "The id's column.")] = None,
    tenant: Annotated[
        str | None, _files("--tenant NAME", "Put every record in this mailbox or community.")
    ] = None,
) -> ReadOptions:
    """For a command that reads no labels."""
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError("--separator takes one character, and not a quote: for a tab, give --format tsv")
    checked_tenant(tenant)
    return ReadOptions(**locals(), labels="ignored")


@groups(files=message_options)
def label_options(
    files: ReadOptions,
    label: Annotated[
        str | None, _labels("--label LABEL", "Replace every message's label. Mail needs one.")
    ] = None,
    source: Annotated[
        str | None, _labels("--source NAME", "Credit every label to this source, for revoke.")
    ] = None,
    label_map: Annotated[
        list[str] | None,
        _labels("--label-map OLD=NEW,...", "Translate labels, in any letter case: junk=spam,ok=ham."),
    ] = None,
) -> ReadOptions:
    """For a command that reads labels and keeps none. `eval` has another use for --report."""
    translations = {}
    for pair in filter(str.strip, ",".join(label_map or ()).split(",")):
        old, _, new = map(str.strip, pair.rpartition("="))
        if not old or not new:
            raise InputError(f"--label-map takes pairs such as junk=spam,ok=ham, not {pair!r}")
        translations[old] = new
    return dataclasses.replace(files, label=label, source=source, label_map=translations, labels="optional")


@groups(files=label_options)
def feedback_options(
    files: ReadOptions,
    report: Annotated[bool, _labels("--report", "Take every label as an end user's report.")] = False,
) -> ReadOptions:
    """For a command that keeps labels."""
    return dataclasses.replace(files, report=report)


def given_options(files: ReadOptions) -> list[str]:
    """The names of the `feedback_options` that were given."""
    given, defaults = dataclasses.asdict(files), dataclasses.asdict(ReadOptions())
    return ["--" + name.replace("_", "-") for name in given if given[name] != defaults[name]]


def read_options(model: ModelSettings, files: ReadOptions, *, required: bool = False) -> ReadOptions:
    """How to read files for this model. With `required`, a file that has no labels is refused whole."""
    labels = "required" if required else files.labels
    return dataclasses.replace(
        files, labels=labels, multiclass=model.multiclass, features=model.model == "mixed"
    )
