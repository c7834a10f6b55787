"""`streamnb serve` as a process of its own, with its log."""

import json
import socket
from contextlib import contextmanager
from pathlib import Path

from tests.command import memory_of
from tests.kafka.pipeline import eventually
from tests.mail.guide import running


class Served:
    def __init__(self, process, log):
        self.process, self.log = process, log
        [self.facts] = eventually(lambda: self.lines("serving") or process.poll(), 600, log.read_text)

    def lines(self, start=""):
        """The complete log lines whose message starts like this."""
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if line["message"].startswith(start)]

    def port(self, server):
        return int(self.facts[server].rpartition(":")[2])

    def connect(self, server):
        return socket.create_connection(("127.0.0.1", self.port(server)), timeout=120)

    def memory(self, field):
        return memory_of(self.process.pid, field)

    def reset_peak(self):
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")


@contextmanager
def served(command, log, **options):
    with log.open("wb") as errors, running(*command, stderr=errors, **options) as process:
        yield Served(process, log)
