"""Write docs/commands.md from the commands' own help: `make reference`."""

import inspect
import re
from collections import Counter
from pathlib import Path
from typing import get_args

import typer

from streamnb.cli.application import application
from streamnb.cli.main import COMMANDS

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
GENERAL = "General"

INTRODUCTION = """\
<!-- Written by `make reference`. To change this page, change the help texts in streamnb/cli. -->

# Commands and options

{about}

`streamnb COMMAND --help` shows the same as this page, and `streamnb --version` the version. An option wins
over its environment variable. The options for verdicts, autopilot, what is kept and the model are also
keywords of `Filter`, such as `reject_above`."""


def page():
    root = typer.main.get_command(application(COMMANDS))
    commands = dict(_commands(root))
    # Options that are described alike, under one heading, are the same option.
    uses = Counter(option for command in commands.values() for option in _options(command))
    shared = {}
    for panel, row in (option for option, count in uses.items() if count > 1):
        shared.setdefault(panel, []).append(row)
    index = [
        (topic, ", ".join(_link(f"`{name}`", name) for name in commands if name.split()[0] in names))
        for topic, names in COMMANDS.items()
    ]
    parts = [INTRODUCTION.format(about=_prose(root.help)), _table(("Topic", "Commands"), index)]
    for name, command in commands.items():
        parts += _section(name, command, shared)
    parts.append("## Shared options")
    for panel, rows in shared.items():
        parts += [f"### {panel}", _option_table(rows)]
    return "\n\n".join(parts) + "\n"


def _commands(root):
    for name in (name for names in COMMANDS.values() for name in names):
        command = root.commands[name]
        parts = getattr(command, "commands", {"": command})
        yield from ((f"{name} {part}".strip(), one) for part, one in parts.items())


def _section(name, command, shared):
    panels = {}
    for panel, row in _options(command):
        panels.setdefault(panel, []).append(row)
    own, links = [], []
    for panel, rows in panels.items():
        common = [row for row in rows if row in shared.get(panel, ())]
        own += [row for row in rows if row not in common]
        if common and len(common) == len(shared[panel]):
            links.append(_link(panel, panel))
        else:
            links += [_link(f"`{re.search(r'--[a-z-]+', row[0])[0]}`", panel) for row in common]
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    usage = " ".join(["streamnb", name, *map(_argument, arguments)])
    own[:0] = [(f"`{_argument(one).strip('[]')}`", _prose(one.help), "", "") for one in arguments]
    parts = [f"## {name}", f"`{usage}`: {_prose(command.help)}" if arguments else _prose(command.help)]
    if own:
        parts.append(_option_table(own))
    if links:
        parts.append(f"Shared options: {'; '.join(links)}.")
    return parts


def _options(command):
    """The heading and the table's row of each option."""
    for param in command.params:
        if param.param_type_name == "option" and not param.hidden:
            names = ", ".join(f"`{name}`" for name in param.opts + param.secondary_opts)
            usage = names if param.is_flag else f"`{param.opts[0]} {_value(param)}`"
            variable = f"`{param.envvar}`" if param.envvar else ""
            yield param.rich_help_panel or GENERAL, (usage, _prose(param.help), _default(param), variable)


def _value(param):
    return param.metavar or "|".join(_choices(param.type_descriptor.annotation)) or param.name.upper()


def _choices(annotation):
    return (
        [annotation]
        if isinstance(annotation, str)
        else [c for a in get_args(annotation) for c in _choices(a)]
    )


def _argument(param):
    return _value(param) if param.required else f"[{_value(param)}]"


def _default(param):
    if param.required:
        return "required"
    if isinstance(param.show_default, str):
        return param.show_default
    return "" if param.is_flag or param.default is None else str(param.default)


def _prose(help):
    """One line, with the names of options and variables as code."""
    text = " ".join(inspect.cleandoc(help).split())
    return re.sub(r"(?<![\w`-])(--[a-z][a-z-]*|STREAMNB_\w+)", r"`\1`", text)


def _link(text, heading):
    return f"[{text}](#{heading.lower().replace(',', '').replace(' ', '-')})"


def _option_table(rows):
    """Without the columns that are empty."""
    columns = zip(("Option", "Meaning", "Default", "Variable"), *rows, strict=True)
    header, *body = zip(*(column for column in columns if any(column[1:])), strict=True)
    return _table(header, body)


def _table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(page())
