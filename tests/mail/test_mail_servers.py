"""The guide's recipes in a real Exim, Postfix and Dovecot, which can deliver to a scratch folder only."""

import email
import imaplib
import os
import pwd
import shlex
import shutil
import smtplib
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from streamnb.records import Record
from streamnb.text.mail import mail_id
from tests.kafka.broker import free_ports
from tests.kafka.pipeline import eventually
from tests.mail.guide import delivered, recipe, running
from tests.mail.mails import HAM, SPAM, crlf, nested
from tests.programs import require

# None of the three handles mail as root.
USER = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}


@pytest.fixture
def folder():
    """Unlike `tmp_path`, other users can enter it. They can write in its `home`."""
    with tempfile.TemporaryDirectory(prefix="streamnb-mail-") as name:
        Path(name).chmod(0o755)
        Path(name, "home").mkdir()
        os.chown(Path(name, "home"), USER.pw_uid, USER.pw_gid)
        yield Path(name)


@contextmanager
def exim(folder, spamd, smtp, refusing=False):
    acl = recipe("/etc/exim4/streamnb.acl")
    (folder / "exim.conf").write_text(f"""
primary_hostname = mx.example.test
exim_user = {USER.pw_uid}
exim_group = {USER.pw_gid}
exim_path = {require("exim4")}
spool_directory = {folder}/home/spool
log_file_path = {folder}/home/%s.log
local_interfaces = 127.0.0.1.{smtp}
keep_environment =
tls_advertise_hosts =
host_lookup =
acl_smtp_rcpt = accept domains = example.test
acl_smtp_data = data
{recipe("/etc/exim4/conf.d/main/50_streamnb", spamd)}
begin acl
data:
{"deny".join(acl.rsplit("warn", 1)) if refusing else acl}
accept
begin routers
everyone:
  driver = accept
  transport = inbox
begin transports
inbox:
  driver = appendfile
  directory = {folder}/home/Maildir
  maildir_format
  user = {USER.pw_uid}
  group = {USER.pw_gid}
""")
    with running(require("exim4"), "-C", folder / "exim.conf", "-bdf", **AS_USER):
        yield


@contextmanager
def postfix(folder, spamd, smtp, refusing=False):
    if os.getuid() != 0:
        pytest.skip("Postfix starts only as root")
    milter = folder / "queue/spamass/spamass.sock"
    milter.parent.mkdir(parents=True)
    (folder / "etc").mkdir()
    (folder / "etc/main.cf").write_text(f"""
compatibility_level = 3.6
myhostname = mx.example.test
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file_prefixes = {folder}
maillog_file = {folder}/postfix.log
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
alias_maps =
smtpd_peername_lookup = no
smtpd_relay_restrictions = reject_unauth_destination
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.test
virtual_mailbox_base = {folder}/home
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:{USER.pw_uid}
virtual_gid_maps = static:{USER.pw_gid}
{recipe("/etc/postfix/main.cf")}""")
    (folder / "etc/master.cf").write_text(f"""
127.0.0.1:{smtp} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
error unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
""")
    options = recipe("/etc/default/spamass-milter", spamd).split('"')[1].split()
    control = [require("postfix"), "-c", folder / "etc"]
    with ExitStack() as started:
        options = ["-r", "5", *options] if refusing else options
        process = started.enter_context(running(require("spamass-milter"), "-p", milter, *options))
        started.callback(process.kill)  # it takes seconds to notice a gentler signal
        eventually(milter.exists)
        shutil.chown(milter, "postfix")
        subprocess.run([*control, "start"], check=True)
        started.callback(subprocess.run, [*control, "stop"], check=True)
        yield


def send(port, raw):
    def connected():
        with suppress(ConnectionRefusedError):
            return smtplib.SMTP("127.0.0.1", port, "client.example.test", timeout=60)

    with eventually(connected, 20) as client:
        client.sendmail("ann@example.org", "bob@example.test", crlf(raw))


def receive(folder, port, raw):
    """The mail as it is delivered."""
    before = set(delivered(folder / "home/Maildir"))
    send(port, raw)
    [copy] = eventually(lambda: set(delivered(folder / "home/Maildir")) - before, 30)
    assert copy.endswith(raw.partition(b"\n\n")[2])
    return copy


@pytest.mark.parametrize("server", [exim, postfix])
def test_spam_is_marked_and_ham_is_not(server, folder, port, service):
    [smtp] = free_ports(1)
    forged = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=99.0 required=5.0\nX-Streamnb-Id: 1\n" * 2
    with server(folder, port, smtp):
        spam = receive(folder, smtp, b"X-Spam-Status: No\n" + SPAM + b"From here\n.a dot\n")
        ham = receive(folder, smtp, forged + HAM)
        unjudged = receive(folder, smtp, forged + nested(40))
    assert b"X-Spam" not in unjudged
    assert b"X-Streamnb-Id: 1" not in ham
    for copy, flags, word in ((spam, ["YES"], "Yes,"), (ham, None, "No,")):
        message = email.message_from_bytes(copy)
        [status] = message.get_all("X-Spam-Status")
        assert (message.get_all("X-Spam-Flag"), status.split()[0]) == (flags, word)
        assert status.split()[-1] == f"id={mail_id(copy)}"
        assert service.label([Record(id=mail_id(copy), label="ham")])[0].result == "learned"


@pytest.mark.parametrize("server", [exim, postfix])
def test_spam_can_be_refused(server, folder, port):
    [smtp] = free_ports(1)
    with server(folder, port, smtp, refusing=True):
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            send(smtp, SPAM)
        assert b"X-Spam-Status: No" in receive(folder, smtp, HAM)


@pytest.mark.parametrize("server", [exim, postfix])
def test_mail_is_delivered_while_the_filter_is_down(server, folder):
    [smtp] = free_ports(1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with server(folder, closed.getsockname()[1], smtp):
            assert b"X-Spam" not in receive(folder, smtp, SPAM)


@pytest.fixture
def dovecot(folder, port):
    """Run one of Dovecot's programs for the user ann, with no daemon and no port."""
    require("dovecot"), require("spamc")
    scripts = folder / "streamnb"
    scripts.mkdir()
    for name in ("teach", "teach.sieve", "file-spam.sieve"):
        (scripts / name).write_text(recipe(f"/etc/dovecot/streamnb/{name}", port))
    (scripts / "teach").chmod(0o755)
    (folder / "dovecot.conf").write_text(f"""
base_dir = {folder}/home/run
log_path = {folder}/home/dovecot.log
stats_writer_socket_path =
ssl = no
hostname = mx.example.test
postmaster_address = postmaster@example.test
sendmail_path = /bin/false
mail_location = maildir:{folder}/home/Maildir
protocol lda {{
  mail_plugins = sieve
}}
{recipe("/etc/dovecot/conf.d/95-streamnb.conf").replace("/etc/dovecot", str(folder))}""")
    subprocess.run([require("sievec"), "-c", folder / "dovecot.conf", scripts], check=True)
    drop = [require("setpriv"), f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]
    prefix = [*(drop if AS_USER else []), "env", "-i", "USER=ann", f"HOME={folder}/home"]
    return lambda program: [*prefix, f"/usr/lib/dovecot/{program}", "-c", str(folder / "dovecot.conf")]


def test_moving_mail_teaches_and_deleting_it_does_not(dovecot, taught):
    for raw in (HAM, b"X-Spam-Flag: YES\n" + SPAM):
        subprocess.run(dovecot("dovecot-lda"), input=raw, check=True)
    with imaplib.IMAP4_stream(shlex.join(dovecot("imap"))) as imap:

        def move(source, target):
            assert imap.select(source) == ("OK", [b"1"])
            assert imap.uid("MOVE", "1:*", target)[0] == "OK"

        imap.create("Trash"), imap.create("Archive")
        move("Junk", "Trash")
        assert taught() == []
        move("INBOX", "Junk")
        assert taught() == [(mail_id(HAM), "spam", "ann")]
        move("Junk", "Archive")
        assert taught() == [(mail_id(HAM), "ham", "ann")]
