"""Run the real command in a process of its own."""

import json
import subprocess
import sys

STREAMNB = [sys.executable, "-m", "streamnb"]


def lines(records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def streamnb(*arguments, input=b"", status=0, **options):
    """Returns the finished process, with the JSON lines that it printed as `records`."""
    done = subprocess.run(
        [*STREAMNB, *map(str, arguments)], input=input, capture_output=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr.decode()
    done.records = [json.loads(line) for line in done.stdout.splitlines()]
    return done
