"""The recipes of the mail guide, and a place to run them."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]


def recipe(path, port=None):
    """The block that names this file in its first comment, pointed at the test's own server."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / "docs/mail.md").read_text(), re.M | re.S)
    [block] = [block for block in blocks if f"# {path}" in block.splitlines()[:2]]
    return block.replace("7830", str(port))


def delivered(maildir):
    return [path.read_bytes() for path in Path(maildir).glob("new/*")]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
