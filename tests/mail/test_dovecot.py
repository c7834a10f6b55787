"""The Dovecot recipe in the real program."""

import imaplib
import shlex
import subprocess

import pytest

from streamnb.mail.parsing import mail_id
from tests.mail.guide import AS_USER, USER, delivered, recipe
from tests.mail.mails import HAM, SPAM, newsletter
from tests.programs import require


@pytest.fixture
def spamd(serve):
    """The port of a server with the options that the Dovecot recipe asks for."""
    return serve(tell_reports=True, user_tenant=True).address.rpartition(":")[2]


@pytest.fixture
def dovecot(folder, spamd):
    """Gives the command that runs one of Dovecot's programs for a user, with no daemon and no port."""
    require("dovecot"), require("spamc")
    scripts = folder / "streamnb"
    scripts.mkdir()
    for name in ("teach", "teach.sieve", "file-spam.sieve"):
        (scripts / name).write_text(recipe(f"/etc/dovecot/streamnb/{name}", spamd))
    (scripts / "teach").chmod(0o755)
    (folder / "dovecot.conf").write_text(f"""
base_dir = {folder}/home/run
log_path = {folder}/home/dovecot.log
stats_writer_socket_path =
ssl = no
hostname = mx.example.test
postmaster_address = postmaster@example.test
sendmail_path = /bin/false
mail_location = maildir:{folder}/home/%u
protocol lda {{
  mail_plugins = sieve
}}
{recipe("/etc/dovecot/conf.d/95-streamnb.conf").replace("/etc/dovecot", str(folder))}""")
    subprocess.run([require("sievec"), "-c", folder / "dovecot.conf", scripts], check=True)
    drop = [require("setpriv"), f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]
    prefix = [*(drop if AS_USER else []), "env", "-i", f"HOME={folder}/home"]
    config = ["-c", str(folder / "dovecot.conf")]
    return lambda program, user="ann": [*prefix, f"USER={user}", f"/usr/lib/dovecot/{program}", *config]


def move(imap, source, target):
    assert imap.select(source) == ("OK", [b"1"])
    assert imap.uid("MOVE", "1:*", target)[0] == "OK"


def test_moving_mail_teaches_and_deleting_it_does_not(dovecot, taught):
    for raw in (HAM, b"X-Spam-Flag: YES\n" + SPAM):
        subprocess.run(dovecot("dovecot-lda"), input=raw, check=True)
    with imaplib.IMAP4_stream(shlex.join(dovecot("imap"))) as imap:
        imap.create("Trash"), imap.create("Archive")
        move(imap, "Junk", "Trash")
        assert taught() == []
        move(imap, "INBOX", "Junk")
        assert taught() == [(mail_id(HAM), "spam", "ann")]
        move(imap, "Junk", "Archive")
        assert taught() == [(mail_id(HAM), "ham", "ann")]


def test_one_users_junk_move_changes_only_that_users_mail(dovecot, spamd, folder, service):
    def deliver(raw):
        for user in ("ann", "bob"):
            scan = [require("spamc"), "-x", "-d", "127.0.0.1", "-p", spamd, "-u", user]
            subprocess.run([*scan, "-e", *dovecot("dovecot-lda", user)], input=raw, check=True)

    deliver(newsletter(1))
    with imaplib.IMAP4_stream(shlex.join(dovecot("imap"))) as imap:
        imap.create("Junk")
        move(imap, "INBOX", "Junk")
    given = [(row.source, row.tenant, row.report) for row in service.engine.labels() if row.tenant]
    assert given == [("ann", "ann", True)]

    deliver(newsletter(2))
    boxes = ("ann", "ann/.Junk", "bob", "bob/.Junk")
    second = {box: [raw for raw in delivered(folder / "home" / box) if b"issue 2" in raw] for box in boxes}
    assert [box for box in boxes if second[box]] == ["ann/.Junk", "bob"]
    assert b"X-Streamnb-Action: accept" in second["bob"][0]
