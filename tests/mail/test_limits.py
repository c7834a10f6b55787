"""The stated limits, costly shapes below them, and damage at random."""

import os
import subprocess
import sys

import pytest

from streamnb.errors import InputError
from streamnb.records import MAX_MESSAGE_BYTES
from streamnb.text.headers import MAX_HEADER_BYTES
from streamnb.text.mail import MAX_MAIL_BYTES, parse_mail
from streamnb.text.mime import MAX_DEPTH, MAX_PARTS
from tests.mail.fuzz import fuzz
from tests.mail.mails import mail, multipart, nested
from tests.mail.shapes import SHAPES


def with_parts(count):
    return multipart("mixed", *[mail("")] * (count - 2), mail("the core"))


def with_header(length):
    return mail("the core", "X-Long: ".ljust(length - 1, "-"))


def with_size(size):
    return b"\nthe core".rjust(size, b"\n")


@pytest.mark.parametrize(
    ("build", "limit", "words"),
    [
        (nested, MAX_DEPTH, "limit of 32 levels"),
        (with_parts, MAX_PARTS, "limit of 5,000 MIME parts"),
        (with_header, MAX_HEADER_BYTES, "limit of 1 MiB"),
        (with_size, MAX_MAIL_BYTES, "limit of 64 MiB"),
    ],
)
def test_each_limit_is_exact(build, limit, words):
    assert parse_mail(build(limit)).text == "the core"
    with pytest.raises(InputError, match=words):
        parse_mail(build(limit + 1))


def test_records_take_the_largest_mail():
    assert MAX_MESSAGE_BYTES == MAX_MAIL_BYTES


def python(*arguments, **environment):
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is read from /proc")
def test_costly_shapes_finish_under_a_memory_cap():
    """At this size, a cost that grew with the square would not finish."""
    outcomes = dict(line.split("\t")[:2] for line in python("tests.mail.shapes", "4").splitlines())
    assert outcomes == {name: "refused" if name.startswith("too ") else "parsed" for name in SHAPES}


def test_damaged_mail_keeps_every_invariant():
    fuzz(3000)


def test_kernels_stay_inside_their_arrays(tmp_path):
    python("tests.mail.fuzz", "3000", "1", NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))
