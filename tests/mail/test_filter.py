"""The filter command never loses a mail, alone or under procmail and maildrop."""

import email
import os
import subprocess
import sys
from pathlib import Path

import pytest

from streamnb import Filter
from streamnb.data.records import Record
from tests.command import STREAMNB
from tests.mail.guide import delivered, recipe
from tests.mail.mails import HAM, SPAM, nested, vouched
from tests.programs import require


def run_filter(db, raw, *options, stdout=subprocess.PIPE):
    command = [*STREAMNB, "filter", "--db", db, *options]
    return subprocess.run(command, input=raw, stdout=stdout, stderr=subprocess.PIPE, timeout=300)


def test_it_marks_a_mail_beside_a_running_writer(service, db):
    done = run_filter(db, b"X-Spam-Status: No, forged\n" + SPAM)
    message = email.message_from_bytes(done.stdout)
    with Filter(db, readonly=True) as same:
        assert float(message["X-Streamnb-Score"]) == round(same.score(SPAM).score, 2)
    assert (done.returncode, message["X-Spam-Flag"], len(message.get_all("X-Spam-Status"))) == (0, "YES", 1)
    assert done.stdout.endswith(SPAM)


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda: nested(40), "MIME nesting depth of 32 levels"),
        (lambda: HAM.ljust(65 * 2**20), "mail size of 64 MiB"),
    ],
    ids=["deep", "large"],
)
def test_a_mail_past_a_limit_is_marked_and_goes_on_whole(trained_file, build, limit):
    raw = build()
    done = run_filter(trained_file, b"X-Spam-Status: No, forged\n" + raw)
    assert (done.returncode, done.stdout.endswith(raw)) == (0, True)
    marks = email.message_from_bytes(done.stdout[: -len(raw)])
    assert (marks["X-Streamnb-Limit"], marks["X-Streamnb-Action"] == "accept") == (limit, False)
    assert len(marks.get_all("X-Spam-Status")) == 1


def test_a_tenants_rule_and_a_trusted_server_decide_and_the_rule_is_named(service, db):
    service.label([Record(rule={"action": "allow", "domain": "example.org", "tenant": "ann"})])
    done = run_filter(db, vouched(SPAM), "--tenant", "ann", "--trust", "mx.example.test")
    marks = email.message_from_bytes(done.stdout)
    assert (marks["X-Spam-Flag"], marks["X-Streamnb-Rule"]) == (None, "allow,domain:example.org,tenant:ann")
    assert marks["X-Spam-Status"].startswith("No, score=-99.9 ")


def test_a_trial_under_autopilot(trained_file):
    theirs = b"X-Spam-Status: No, score=1.0\n"
    done = run_filter(trained_file, theirs + SPAM, "--trial", "--autopilot", "--reject-above", "1")
    added = email.message_from_bytes(done.stdout.removesuffix(theirs + SPAM))
    assert added.keys() == ["X-Streamnb-Id", "X-Streamnb-Action", "X-Streamnb-Decided-By", "X-Streamnb-Score"]
    assert added["X-Streamnb-Action"] == "reject"


def test_a_damaged_database_is_a_temporary_failure(db):
    db.write_bytes(b"not a database" * 500)
    done = run_filter(db, SPAM)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (75, SPAM, 1)


def test_a_failed_write_is_a_temporary_failure(trained_file):
    reader, writer = os.pipe()
    os.close(reader)
    done = run_filter(trained_file, SPAM, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (75, b"streamnb: the mail could not be copied: Broken pipe\n")


@pytest.mark.parametrize(("program", "name"), [("procmail", ".procmailrc"), ("maildrop", ".mailfilter")])
def test_the_delivery_recipes(program, name, trained_file, tmp_path):
    inbox, junk, rules = tmp_path / "Maildir", tmp_path / "Maildir/.Junk", tmp_path / name
    for folder in (inbox, junk):
        for part in ("cur", "new", "tmp"):
            (folder / part).mkdir(parents=True)
    setting = f'HOME="{tmp_path}"\nDEFAULT="{inbox}/"\nPATH="{Path(sys.executable).parent}:/usr/bin:/bin"\n'
    rules.write_text(f'SHELL="/bin/sh"\n{setting}{recipe(f"~/{name}")}')
    rules.chmod(0o600)

    def deliver(raw):
        subprocess.run([require(program), rules], input=raw, check=True, timeout=300)

    deliver(HAM)  # while there is no database
    (tmp_path / "mail.db").write_bytes(trained_file.read_bytes())
    deliver(SPAM)
    [unmarked], [spam] = delivered(inbox), delivered(junk)
    assert unmarked.rstrip() == HAM.rstrip()
    assert SPAM in spam
