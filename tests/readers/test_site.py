"""`learn --site`, on mailboxes of synthetic mail."""

import gzip
import os
from itertools import count, islice
from pathlib import Path

import pytest

from streamnb.cli.learn import _site_lines
from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.readers.importing import Import
from streamnb.readers.site.quotas import quotas
from streamnb.readers.site.site_reader import Site
from streamnb.readers.summary import LeftOut, Mailbox
from streamnb.servers.local.server import serving_locally
from streamnb.service.embedded import Service
from tests.command import streamnb
from tests.mail.mails import letter, mail

SMALL = {"memory": 1}
_numbers = count()


def ham(many=1):
    return [letter("ham", next(_numbers)) for _ in range(many)]


def spam(many=1):
    return [letter("spam", next(_numbers)) for _ in range(many)]


def maildir(path, mails=(), flags="S"):
    """Each mail is newer than all that were delivered before it. Returns their files."""
    for part in ("cur", "new", "tmp"):
        (path / part).mkdir(parents=True, exist_ok=True)
    files = []
    for raw in mails:
        files.append(file := path / "cur" / f"{10**9 - (time := next(_numbers))}.host:2,{flags}")
        file.write_bytes(raw)
        os.utime(file, (time, time))
    return files


def mbox(path, mails):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(b"From a@example.org Mon Jan  5 10:00:00 2026\n%s\n" % raw for raw in mails))


def site_of(*paths):
    return Site(list(map(str, paths)), lambda mails, share: None)


def records_of(site, window=1000):
    return [record for batch in site.batches(window, lambda mails: None) for record in batch.records]


def given(*paths):
    """The ham, spam and sent of each tenant."""
    records = records_of(site := site_of(*paths))
    assert not [record for record in records if isinstance(record, Failure)]
    return {one.tenant: (one.ham, one.spam, one.sent) for one in site.mailboxes}


@pytest.mark.parametrize(
    ("store", "tenant", "paths"),
    [
        ("home/ann/Maildir", "ann", ["home", "home/ann", "home/ann/Maildir"]),
        ("home/ann.smith/mail", "ann.smith", ["home", "home/ann.smith"]),
        ("var/vmail/ann.smith/Maildir", "ann.smith", ["var/vmail"]),
        ("var/vmail/example.org/Ann", "ann@example.org", ["var/vmail", "var/vmail/example.org/Ann"]),
        ("var/vmail/example.org/ann/Maildir", "ann@example.org", ["var/vmail", "var/vmail/example.org"]),
        ("var/vmail/example.org/mail", "mail@example.org", ["var/vmail", "var/vmail/example.org"]),
        ("var/vmail/example.org/spam", "spam@example.org", ["var/vmail"]),
        ("var/vmail/ann@example.org", "ann@example.org", ["var/vmail"]),
        ("srv/mail/example.org/ann@example.org/Maildir", "ann@example.org", ["srv/mail"]),
        ("var/mail/vhosts/example.org/ann", "ann@example.org", ["var/mail"]),
        ("home/vmail/example.org/ann", "ann@example.org", ["home"]),
    ],
)
def test_the_tenant_is_the_login_whichever_path_is_given(tmp_path, store, tenant, paths):
    maildir(tmp_path / store, ham(2))
    maildir(tmp_path / store / ".Junk", spam())
    for path in paths:
        assert given(tmp_path / path) == {tenant: (2, 1, 0)}
    assert given(*(tmp_path / path for path in paths)) == {tenant: (2, 1, 0)}


@pytest.mark.parametrize("spell", [lambda name: f".INBOX.{name}", lambda name: name.replace(".", "/")])
def test_folders_and_flags_decide_what_a_mail_becomes(tmp_path, spell):
    store = tmp_path / "ann" / "Maildir"
    for name in ("Archive.2024", "SPAM", "Spam.Ham", "Orders.Bulk", "Gesendet", "Trash.Junk", "Entw&APw-rfe"):
        maildir(store / spell(name), ham())
    maildir(store, [b"X-Keywords: $Junk\nStatus: D\n" + ham()[0]])  # the sender wrote these
    for flags in ("Sa", "Sb", "STb"):
        maildir(store, ham(), flags)
    (store / "dovecot-keywords").write_text("0 $NotJunk\n1 $Junk\n")
    records = records_of(site := site_of(tmp_path))
    assert site.mailboxes == [Mailbox("ann", ham=3, spam=2, sent=1)]
    assert site.left_out == LeftOut(trash_or_drafts=4, deleted=1)
    assert {(r.tenant, r.source, r.report) for r in records} == {("ann", "ann", True)}


def test_an_inbox_in_the_spool_and_mbox_folders_at_home_are_one_mailbox(tmp_path):
    marked = [header + ham()[0] for header in (b"X-Keywords: $Junk\n", b"X-Status: D\n", b"Date: never\n")]
    mbox(tmp_path / "var/mail/ann", ham(2) + marked)
    mbox(tmp_path / "var/mail/bob.jones", ham())
    mbox(tmp_path / "var/mail/empty", [])
    for name in ("Junk", "Sent", "Trash.sbd/Work", "lists/2024"):
        mbox(tmp_path / "home/ann/mail" / name, ham())
    packed = tmp_path / "home/ann/mail/lists/2024"
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    assert given(tmp_path / "home", tmp_path / "var/mail") == {"ann": (4, 2, 1), "bob.jones": (1, 0, 0)}
    assert given(tmp_path / "home/ann/mail") == {"ann": (1, 1, 1)}
    assert given(tmp_path / "var/mail/ann") == {"ann": (3, 1, 0)}


def test_other_files_of_a_home_are_not_mail(tmp_path, caplog):
    maildir(tmp_path / "home/ann/Maildir", ham())
    for user in ("ann", "bob.jones"):
        mbox(tmp_path / "home" / user / "0001.patch", ham())
        maildir(tmp_path / "home" / user / "backup/Maildir", ham())
    assert given(tmp_path / "home") == given(*(tmp_path / "home").iterdir()) == {"ann": (1, 0, 0)}
    assert "bob.jones: skipped" in caplog.text


def test_no_link_is_followed_but_the_path_itself(tmp_path):
    [secret] = maildir(other := tmp_path / "elsewhere", ham())
    mbox(other / "box", ham())
    (other / "words").write_text("0 $Junk\n")
    maildir(store := tmp_path / "home/ann/Maildir", ham(), "a")
    maildir(store / ".Half")
    (store / ".Half/cur").rmdir()
    (tmp_path / "home/bob").mkdir()
    links = {".Junk": other, ".Half/cur": other / "cur", "cur/1": secret, "box": other / "box"}
    for name, target in (links | {"dovecot-keywords": other / "words", "../../bob/Maildir": other}).items():
        (store / name).symlink_to(target)
    (tmp_path / "home/eve").symlink_to(other)
    os.mkfifo(store / "cur/2")
    (tmp_path / "users").symlink_to(tmp_path / "home")
    assert given(tmp_path / "home") == given(tmp_path / "users") == {"ann": (1, 0, 0)}


def test_nor_is_a_link_that_replaces_a_folder_after_the_count(tmp_path):
    maildir(tmp_path / "elsewhere", ham())
    maildir(store := tmp_path / "ann")
    maildir(store / ".Work", ham())
    site = site_of(store)
    (store / ".Work").rename(tmp_path / "gone")
    (store / ".Work").symlink_to(tmp_path / "elsewhere")
    [failure] = records_of(site)
    assert "symbolic link" in failure.error


def test_what_cannot_be_read_is_reported_and_the_rest_is_read(tmp_path, monkeypatch):
    maildir(tmp_path / "ann/Maildir", [b"", *ham()])
    maildir(tmp_path / "ann/Maildir/.Sent", [b""])
    maildir(locked := tmp_path / "bob/Maildir", ham())
    (tmp_path / "cat/mdbox/mailboxes/INBOX/dbox-Mails").mkdir(parents=True)
    maildir(tmp_path / "dan\udcff", ham())
    scandir = os.scandir

    def refusing(path):
        if Path(path).is_relative_to(locked):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    records = records_of(site_of(tmp_path))
    assert [r.tenant for r in records if isinstance(r, Record)] == ["ann", "dan\ufffd"]
    errors = sorted(r.error for r in records if isinstance(r, Failure))  # each starts with its path
    for error, words in zip(errors, ("empty", "empty", "Permission denied", "doveadm backup"), strict=True):
        assert words in error


@pytest.mark.parametrize(
    ("path", "words"),
    [("ann/Maildir/.Junk", "part of a mailbox"), ("bob", "No such file"), ("ann/notes", "no mailbox")],
)
def test_a_path_that_is_no_site_is_refused(tmp_path, path, words):
    maildir(tmp_path / "ann/Maildir/.Junk", spam())
    (tmp_path / "ann/notes").mkdir()
    with pytest.raises(InputError, match=words):
        site_of(tmp_path / path)


def test_a_mailbox_gives_its_classes_evenly_mixed_and_oldest_first(tmp_path):
    hams, spams, later = ham(6), spam(2), ham()
    maildir(tmp_path / "bob", later)
    for index, raw in enumerate(hams):
        maildir(tmp_path / "ann" / (".Work" if index % 2 else ""), [raw])
    maildir(tmp_path / "ann/.Junk", spams)
    expected = [*hams[:2], spams[0], *hams[2:5], spams[1], hams[5], *later]
    assert [record.raw for record in records_of(site_of(tmp_path))] == expected


def test_mbox_folders_are_merged_by_date(tmp_path):
    mails = [mail(f"day {day}\n", f"Date: {day} Jan 2026 10:00 +0000") for day in range(1, 5)]
    mbox(tmp_path / "ann/mail/a", mails[::2])
    mbox(tmp_path / "ann/mail/b", mails[1::2])
    assert [record.raw for record in records_of(site_of(tmp_path))] == mails


@pytest.mark.parametrize(
    ("mailboxes", "window", "expected"),
    [
        ([[1], [2], [500]], 1000, [[1], [2], [100]]),
        ([[0], [0], [0], [50], [600, 0, 300]], 1000, [[0], [0], [0], [50], [100, 0, 50]]),
        ([[900]], 1000, [[900]]),
        ([[100], [100], [400, 400]], 50, [[10], [10], [15, 15]]),
        ([[1], [1], [1]], 2, [[0], [1], [1]]),
        ([[], [0]], 10, [[], [0]]),
    ],
)
def test_no_mailbox_dominates(mailboxes, window, expected):
    assert quotas(mailboxes, window) == expected


def test_a_mailbox_over_the_cap_gives_the_latest_of_each_folder(tmp_path):
    mbox(tmp_path / "ann/mail/Archive", archive := ham(4))
    maildir(tmp_path / "ann/Maildir", inbox := ham(8))
    maildir(tmp_path / "ann/Maildir/.Sent", ham(5))
    records = records_of(site := site_of(tmp_path), window=3)
    assert {record.raw for record in records} == {archive[-1], *inbox[-2:]}
    assert (site.mailboxes, site.left_out) == ([Mailbox("ann", 3, 0, 5)], LeftOut(over_cap=9))


@pytest.fixture
def vmail(tmp_path):
    both = ham()
    for user in ("ann", "bob"):
        maildir(store := tmp_path / "vmail/example.org" / user, ham(20) + both)
        maildir(store / ".Junk", spam(10) + both)
        maildir(store / ".Sent", [mail("Hello", f"To: {user}@friends.example", f"Message-ID: <{user}@x>")])
    return tmp_path / "vmail"


def answered(engine, tenant):
    reply = mail("Hello again", "From: ann@friends.example", "In-Reply-To: <ann@x>")
    return engine._memory.is_correspondence(engine.parser.message(Record(raw=reply, tenant=tenant)))


def test_the_command_learns_the_same_through_a_server_and_nothing_twice(vmail, db, tmp_path):
    [summary] = streamnb("learn", "--site", "--db", db, "--memory", 1, vmail).records
    assert summary["mailboxes"][0] == {"tenant": "ann@example.org", "ham": 20, "spam": 11, "sent": 1}
    assert summary["left_out"] == {"trash_or_drafts": 0, "deleted": 0, "over_cap": 0, "copies": 2}
    with Engine(db) as engine:
        digest = engine.status().digest
        assert answered(engine, "ann@example.org")
    served = tmp_path / "served.db"
    with Engine(served, model=SMALL) as engine, serving_locally(Service(engine), served):
        for result in ("learned", "unchanged"):
            [again] = streamnb("learn", "--site", "--db", served, vmail).records
            assert (again[result], again["mailboxes"]) == (62, summary["mailboxes"])
            assert (engine.status().digest, engine.position) == (digest, 62)
        assert answered(engine, "ann@example.org")
        assert not answered(engine, "bob@example.org")


def test_an_interrupted_import_resumes_and_a_move_replaces_its_label(vmail, db, monkeypatch):
    monkeypatch.setattr("streamnb.readers.importing.LOOK_AHEAD", 1)
    with Engine(db, model=SMALL) as engine:
        first, second = site_of(vmail), site_of(vmail)
        Import(engine, first.cursor).add(*islice(first.batches(100, engine.note_sent), 1))
        summary = Import(engine, second.cursor).run(second.batches(100, engine.note_sent))
        assert (summary.resumed, summary.learned, summary.unchanged) == (31, 31, 0)
        moved = records_of(site_of(vmail))[0]
        moved.label = "spam"
        assert engine.apply(engine.parser.labels([moved]))[0].result == "relabelled"
    maildir(vmail / "example.org/ann", ham())
    assert site_of(vmail).cursor != first.cursor


def test_options_for_files_are_refused(vmail, db):
    done = streamnb("learn", "--site", "--db", db, "--label", "ham", "--tenant", "ann", vmail, status=2)
    assert b"leave out --label, --tenant" in done.stderr
    assert not db.exists()


def test_a_terminal_shows_the_largest_mailboxes():
    shown = list(_site_lines([Mailbox(f"user{n}", ham=n) for n in range(12)], LeftOut(over_cap=1234)))
    assert shown[1].split() == ["11", "0", "0", "user11"]
    assert "largest of 12" in shown[-2]
    assert "1,234 over the cap" in shown[-1]
