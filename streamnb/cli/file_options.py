"""The options of the commands that read files."""

import dataclasses
import functools
from typing import Annotated

from streamnb.cli.arguments import checked_tenant
from streamnb.cli.options import option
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


_Label = Annotated[str | None, _labels("--label LABEL", "Replace every message's label. Mail needs one.")]
_Source = Annotated[str | None, _labels("--source NAME", "Credit every label to this source, for revoke.")]
_LabelMap = Annotated[
    list[str] | None,
    _labels("--label-map OLD=NEW,...", "Translate labels, in any letter case: junk=spam,ok=ham."),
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
    report: Annotated[bool, _labels("--report", "Take every label as an end user's report.")] = False,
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
