"""Run the real command in a process of its own."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

STREAMNB = [sys.executable, "-m", "streamnb"]
"""For a test that needs a fresh interpreter, or a process that it can talk to."""

# Loading numba and the kernels takes a second, which is most of a short command. So each is forked from a
# process that has done that.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.loaded"])


def lines(records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def memory_of(pid, field):
    """Bytes, for a field of /proc/PID/status such as VmRSS."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def streamnb(*arguments, input=b"", status=0, cwd="."):
    """Returns the finished process, with the JSON lines that it printed as `records`."""
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(target=_main, args=(arguments, input, outputs, cwd, dict(os.environ)))
        process.start()
        process.join(300)
        process.kill()
        done = subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_bytes, outputs))
    assert done.returncode == status, done.stderr.decode()
    done.records = [json.loads(line) for line in done.stdout.splitlines()]
    return done


class Forked:
    """A command that goes on in the background, with the methods of `Popen` that stop and await it."""

    def __init__(self, arguments, log, environment):
        given = (list(map(str, arguments)), b"", [os.devnull, log], ".", environment)
        self._process = _FORKS.Process(target=_main, args=given)
        self._process.start()

    @property
    def pid(self):
        return self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, how):
        if self.poll() is None:
            os.kill(self.pid, how)

    def wait(self, seconds):
        self._process.join(seconds)
        assert self.poll() is not None, f"it still runs after {seconds} s"
        return self.poll()


def _main(arguments, input, outputs, cwd, environment):
    from streamnb.cli.main import main

    reading, writing = os.pipe()
    threading.Thread(target=_feed, args=(writing, input), daemon=True).start()
    appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    for number, file in enumerate([reading, *(os.open(path, appending) for path in outputs)]):
        os.dup2(file, number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:], sys.stdin = arguments, os.fdopen(0)
    main()


def _feed(pipe, input):
    with suppress(BrokenPipeError), os.fdopen(pipe, "wb") as writer:
        writer.write(input)
