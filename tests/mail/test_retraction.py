"""examples/mail/retract.py with a real doveadm. The mails are synthetic."""

import json
import sys

import pytest

from examples.mail import retract
from streamnb.data.records import Record
from streamnb.mail.parser import mail_id
from tests.kafka.pipeline import eventually
from tests.mail.dovecot import ANN, BOB, GERMAN_FOLDERS, VERSIONS, dovecot
from tests.mail.mails import blatant

HAM = blatant("ham", -1)


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def trained_file(site_file):
    return site_file


@pytest.fixture
def folders():
    return GERMAN_FOLDERS


@pytest.fixture
def site(version, serve, folders):
    spamd = serve(tell_reports=True, user_tenant=True).address.rpartition(":")[2]
    with dovecot(version, spamd, folders) as made:
        yield made


@pytest.fixture
def run(site, db, monkeypatch):
    """Gives the exit status."""
    monkeypatch.setenv("PATH", site.environment["PATH"])
    monkeypatch.setattr(sys, "argv", ["retract", "--db", str(db), "--state", str(site.folder / "state.json")])
    return retract.main


@pytest.fixture
def revise(service):
    """Make or remove a tenant's rule against a sender, and wait for the revision."""

    def rule(tenant, sender="ann@example.org", action="deny"):
        cursor = service.engine.revisions(0, 10_000).cursor
        service.label([Record(rule={"action": action, "sender": sender, "tenant": tenant})])
        eventually(lambda: service.engine.revisions(cursor, 100).revisions)

    return rule


def test_it_moves_the_revised_mail_and_no_other(site, run, revise, service, monkeypatch):
    monkeypatch.setattr(retract, "IDS_AT_ONCE", 2)
    senders = ["trial", "rescued", "namesake", "spam0", "spam1", "spam2"]
    senders = {name: f"{name}@example.org" for name in senders}
    in_the_trial, rescued, namesake, *spams = (blatant("ham", *pair) for pair in enumerate(senders.values()))
    namesake = namesake.replace(b"<ham2@", b"<ham3@")
    strangers = ["*", "?ob@example.test", "-A", "gone@example.test", "a b; $(false)"]
    for raw in (in_the_trial, rescued, namesake, *spams):
        site.deliver(raw, ANN, BOB)
    service.score([Record(raw=spams[0], tenant=name) for name in strangers])
    service.score([Record(id=mail_id(spams[0])[:8], text="a part of an id", sender="eve", tenant=BOB)])

    revise(ANN, senders["trial"])
    assert run() == 0
    for name in strangers:
        revise(name, senders["spam0"])
    revise(BOB, "eve")
    for name in ("rescued", "spam0", "spam1", "spam2"):
        revise(ANN, senders[name])
    revise(ANN, senders["rescued"], "remove")
    labels = list(service.engine.labels())
    assert run() == 0
    assert [site.where(ANN, raw) for raw in spams] == [["Werbung"]] * 3
    assert [site.where(ANN, raw) for raw in (in_the_trial, rescued, namesake)] == [["INBOX"]] * 3
    assert site.where(BOB, spams[0]) == ["INBOX"]
    assert list(service.engine.labels()) == labels


@pytest.mark.parametrize("folders", [""], ids=["no-junk-folder"])
def test_a_move_that_fails_is_made_later_and_holds_up_nobody(site, run, revise, capsys):
    site.deliver(HAM, ANN, BOB)
    assert run() == 0
    working = (site.folder / "bin/doveadm").read_text()
    site.write("bin/doveadm", "#!/bin/sh\nexit 75\n")
    revise(ANN), revise(BOB)
    assert run() == 75
    site.write("bin/doveadm", working.replace("\n", f'\ncase "$*" in *{ANN}*) exit 75;; esac\n', 1))
    assert run() == 75
    assert [site.where(user, HAM) for user in (ANN, BOB)] == [["INBOX"], ["Junk"]]
    assert capsys.readouterr().err.count(f"The next run tries {ANN} again") == 2
    site.write("bin/doveadm", working)
    assert run() == 0
    assert site.where(ANN, HAM) == ["Junk"]
    assert json.loads((site.folder / "state.json").read_text())["due"] == {}
