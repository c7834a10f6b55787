"""Keep hostile text from steering a terminal. It imports nothing heavy, since `filter` needs it."""

import sys
from contextlib import suppress


def printable(text: str) -> str:
    """Spell out the characters that could steer a terminal or break a line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def complain(message: str) -> None:
    """Print one line on standard error. A failure, as on a full disk, must not change the exit status."""
    with suppress(OSError):
        print(f"streamnb: {printable(message)}", file=sys.stderr, flush=True)
