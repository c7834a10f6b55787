"""A snapshot or a restore that is interrupted leaves nothing for good."""

import shutil
import signal
import subprocess
import sys

import pytest

from streamnb import Filter
from streamnb.storage.lock import WriterLock

INTERRUPTED = """
import os, sys
from streamnb.cli.main import main
from streamnb.storage import database_files

number = int(sys.argv.pop(1))
# At this call the copy is written, and has no name yet.
database_files._sync = lambda path: os.kill(os.getpid(), number)
main()
"""


@pytest.fixture
def backups(spam_filter, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    return folder


def interrupt(number, *arguments):
    return subprocess.run([sys.executable, "-c", INTERRUPTED, str(int(number)), *arguments]).returncode


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_terminated_restore_removes_its_partial_copy(spam_filter, backups):
    spam_filter.snapshot(backups / "monday")
    assert interrupt(signal.SIGTERM, "restore", backups / "monday", "--db", backups / "new.db") == 143
    assert names(backups) == ["monday"]


def test_the_next_copy_removes_what_a_killed_one_left_and_spares_one_under_way(spam_filter, db, backups):
    assert interrupt(signal.SIGKILL, "snapshot", backups / "monday", "--db", db) == -signal.SIGKILL
    assert names(backups) == [".monday.streamnb-partial", "monday-lock"]
    for name in ("tuesday", "busy"):
        shutil.copytree(backups / ".monday.streamnb-partial", backups / f".{name}.streamnb-partial")
    busy = WriterLock(backups / "busy")
    spam_filter.snapshot(backups / "tuesday")
    busy.release()
    assert names(backups) == [".busy.streamnb-partial", "tuesday"]
    with Filter(backups / "tuesday", readonly=True) as copy:
        assert copy.verify().ok
