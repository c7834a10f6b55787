"""The stated limits, costly shapes below them, and damage at random."""

import json
import shutil
import subprocess
import sys

import pytest
from numba.extending import is_jitted

from streamnb import Filter
from streamnb.data.records import MAX_MESSAGE_BYTES
from streamnb.errors import InputError
from streamnb.mail.headers import MAX_HEADER_BYTES
from streamnb.mail.mime import DEPTH, MAX_DEPTH, MAX_PARTS
from streamnb.mail.parser import MAX_MAIL_BYTES, parse_mail
from streamnb.mail.work_limit import WORK
from tests.command import STREAMNB
from tests.mail.fuzz import fuzz
from tests.mail.mails import HAM, html, mail, multipart, nested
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
        (nested, MAX_DEPTH, "32 levels"),
        (with_parts, MAX_PARTS, "5,000 MIME parts"),
        (with_header, MAX_HEADER_BYTES, "1 MiB"),
    ],
)
def test_each_limit_is_exact_and_named(build, limit, words):
    within = parse_mail(build(limit))
    assert (within.text, within.limit) == ("the core", "")
    assert words in parse_mail(build(limit + 1)).limit


def test_the_limit_of_size_is_exact():
    assert parse_mail(with_size(MAX_MAIL_BYTES)).text == "the core"
    with pytest.raises(InputError, match="limit of 64 MiB"):
        parse_mail(with_size(MAX_MAIL_BYTES + 1))


def test_the_parts_around_one_that_is_too_deep_are_read():
    assert parse_mail(multipart("mixed", mail("above"), nested(40), mail("below"))).text == "above\nbelow"


def test_the_parts_of_a_mail_share_one_budget():
    def page(n):
        return html("".join(f'<b style="color:#{n:03x}{i:03x}"></b>' for i in range(500)) + f"page{n}")

    assert parse_mail(page(0)).limit == ""
    document = parse_mail(multipart("mixed", *map(page, range(20))))
    assert (document.limit, document.text.split()[0]) == (WORK, "page0")


def test_a_limit_shows_in_the_verdict_and_survives_storage_and_export(trained_file, db):
    shutil.copy(trained_file, db)
    raw = multipart("mixed", HAM, nested(40))
    with Filter(db) as spam_filter:
        assert spam_filter.score(multipart("mixed", HAM)).action == "accept"
        spam_filter.learn(raw, "ham", id="deep")
    exported = subprocess.run([*STREAMNB, "export", "--db", db], capture_output=True, check=True).stdout
    [stored] = (row["parsed_mail"] for row in map(json.loads, exported.splitlines()) if row["id"] == "deep")
    with Filter(db) as spam_filter:
        for verdict in spam_filter.run([{"raw_b64": raw}, {"parsed_mail": stored}]):
            assert (verdict.action, verdict.limit) == ("review", DEPTH)


def test_records_take_the_largest_mail():
    assert MAX_MESSAGE_BYTES == MAX_MAIL_BYTES


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is read from /proc")
def test_costly_shapes_finish_under_a_memory_cap():
    """At this size, a cost that grew with the square would not finish."""
    command = [sys.executable, "-m", "tests.mail.shapes", "2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    limits = dict(line.split("\t")[::2] for line in done.stdout.splitlines())
    assert list(limits) == list(SHAPES)
    assert all(limit for name, limit in limits.items() if name.startswith("too "))
    assert limits["words"] == limits["attachment"] == ""


def test_damaged_mail_keeps_every_invariant():
    fuzz(2000)


def test_every_kernel_that_reads_mail_checks_its_bounds():
    modules = [module for name, module in sys.modules.items() if name.startswith("streamnb.mail.")]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    assert kernels
    assert all(kernel.targetoptions["boundscheck"] for kernel in kernels)
