"""A real Dovecot, 2.3 or 2.4, on loopback and in a scratch folder. Its users are Ann, Bob and Cleo."""

import email
import imaplib
import os
import re
import shutil
import smtplib
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.kafka.pipeline import eventually
from tests.mail.guide import ROOT, USER, recipe, reserved_port, running, shared_folder
from tests.mail.mails import crlf
from tests.programs import require

VERSIONS = ["2.3", "2.4"]
ROOT_2_4 = "STREAMNB_TEST_DOVECOT_ROOT"
"""The variable that names a folder to chroot into, with Dovecot 2.4, its IMAP, LMTP and Sieve, and spamc."""
USERS = ANN, BOB, CLEO = "ann@example.test", "bob@example.test", "cleo@example.test"
PASSWORD = "synthetic"

_COMMON = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/home/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
hostname = mx.example.test
postmaster_address = postmaster@example.test
sendmail_path = /bin/false
mail_fsync = never
mail_uid = {user.pw_uid}
mail_gid = {user.pw_gid}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp}
  }}
}}
service auth {{
  inet_listener sasl {{
    port = {sasl}
  }}
}}
namespace inbox {{
  inbox = yes
}}
"""
_OWN = {
    "2.3": """
mail_home = {folder}/home/%n
mail_location = maildir:~/Maildir
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}
""",
    "2.4": """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
mail_home = {folder}/home/%{{user | username}}
mail_driver = maildir
mail_path = ~/Maildir
passwd_file_path = {folder}/users
passdb passwd-file {{
}}
userdb passwd-file {{
}}
""",
}
GERMAN_FOLDERS = """
namespace inbox {
  mailbox Werbung {
    special_use = \\Junk
    auto = create
  }
  mailbox Papierkorb {
    special_use = \\Trash
    auto = create
  }
}
"""


def _root_of(version):
    if os.getuid() != 0:
        pytest.skip("Dovecot starts only as root")
    if version == "2.4" and os.environ.get(ROOT_2_4):
        return Path(os.environ[ROOT_2_4])
    require("spamc")
    if not subprocess.check_output([require("dovecot"), "--version"], text=True).startswith(version):
        pytest.skip(
            f"Dovecot {version} is not installed" + f", and {ROOT_2_4} is not set" * (version == "2.4")
        )
    return None


@contextmanager
def dovecot(version, spamd, settings="", files=None):
    """It starts with a site's own `settings` and `files`, and then gets the recipe for that port of spamd."""
    root = _root_of(version)
    with ExitStack() as started:
        folder = started.enter_context(shared_folder(root and root / "tmp"))
        if root:  # so that it has one path, inside the root and outside
            outside = Path("/tmp", folder.name)
            outside.symlink_to(folder)
            started.callback(outside.unlink)
            folder = outside
        ports = {name: started.enter_context(reserved_port()) for name in ("imap", "lmtp", "sasl")}
        server = Dovecot(folder, ports)
        conf = (_OWN[version] + _COMMON).format(folder=folder, user=USER, **ports) + settings
        server.write("dovecot.conf", conf)
        server.write("users", "".join(f"{user}:{{PLAIN}}{PASSWORD}::::::\n" for user in USERS))
        for name, text in (files or {}).items():
            server.write(name, text)
        for name in ("dovecot", "doveadm", "doveconf", "sievec", "/usr/lib/dovecot/dovecot-lda"):
            program = (
                f"env PATH=/usr/sbin:/usr/bin {require('chroot')} {root} {name}" if root else require(name)
            )
            server.write(
                f"bin/{Path(name).name}", f'#!/bin/sh\nexec {program} -c {folder}/dovecot.conf "$@"\n'
            )
        shutil.copytree(ROOT / "examples/mail", folder / "examples/mail")
        for program in folder.glob("examples/mail/dovecot/programs/*"):
            program.write_text(program.read_text().replace("7830", str(spamd)))

        started.enter_context(running(folder / "bin/dovecot", "-F"))
        eventually(lambda: "starting up" in server.log(), what=server.log)
        server.reloading(recipe("Add streamnb to Dovecot"))
        yield server


class Dovecot:
    def __init__(self, folder, ports):
        self.folder, self.ports = folder, ports
        self.environment = os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}"}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("/etc/dovecot", str(self.folder)))
        path.chmod(0o755 if text.startswith("#!") else 0o644)

    def shell(self, commands):
        command = ["sh", "-ec", commands.replace("/etc/dovecot", str(self.folder))]
        return subprocess.check_output(command, cwd=self.folder, env=self.environment, umask=0o022, text=True)

    def reloading(self, commands):
        before = self.log().count("reloading configuration")
        self.shell(commands)
        eventually(lambda: self.log().count("reloading configuration") > before, what=self.log)

    def log(self):
        with suppress(FileNotFoundError):
            return (self.folder / "home/dovecot.log").read_text()
        return ""

    def retract(self, db):
        """One run of the job that the recipe gives to cron."""
        _, _, job = recipe("/etc/cron.d/streamnb").partition("* * * * * root ")
        for path, ours in {
            "/opt/streamnb/bin/python": sys.executable,
            "/opt/streamnb/": f"{ROOT}/examples/mail/",
            "/var/lib/streamnb/mail.db": db,
            "/var/lib/streamnb-": f"{self.folder}/",
            "/run/streamnb-": f"{self.folder}/",
        }.items():
            job = job.replace(path, str(ours))
        self.shell(job)

    def errors(self):
        return re.findall(r".*(?:Error|Fatal|Panic): .*", self.log())

    def deliver(self, raw, *users):
        with smtplib.LMTP("127.0.0.1", self.ports["lmtp"], "mx.example.test", timeout=120) as client:
            client.sendmail("sender@example.org", users, crlf(raw))
            for _ in users[1:]:
                assert client.getreply()[0] == 250

    @contextmanager
    def imap(self, user):
        with imaplib.IMAP4("127.0.0.1", self.ports["imap"], timeout=120) as client:
            client.login(user, PASSWORD)
            yield client

    def move(self, user, raw, source, target):
        with self.imap(user) as client:
            client.create(target)
            assert client.uid("MOVE", _uid(client, source, raw), target)[0] == "OK"

    def read(self, user, raw):
        with self.imap(user) as client:
            assert client.uid("STORE", _uid(client, "INBOX", raw), "+FLAGS", "\\Seen")[0] == "OK"

    def flags(self, user, raw):
        with self.imap(user) as client:
            return set(imaplib.ParseFlags(client.uid("FETCH", _uid(client, "INBOX", raw), "FLAGS")[1][0]))

    def copies(self, user, raw):
        """The folder and the bytes of each copy that the user has of this mail."""
        maildir, found = self.folder / "home" / user.partition("@")[0] / "Maildir", []
        for path in (*maildir.glob("**/new/*"), *maildir.glob("**/cur/*")):
            if (copy := path.read_bytes()).endswith(raw.partition(b"\n\n")[2]) and _name(copy) == _name(raw):
                found.append(("INBOX" if path.parents[1] == maildir else path.parents[1].name[1:], copy))
        return found

    def where(self, user, raw):
        return sorted(folder for folder, _ in self.copies(user, raw))

    def marks(self, user, raw):
        [(_, copy)] = self.copies(user, raw)
        return email.message_from_bytes(copy.partition(b"\n\n")[0])


def _name(raw):
    return re.search(rb"^Message-ID: (.*)", raw, re.M)[1].decode()


def _uid(client, folder, raw):
    assert client.select(folder)[0] == "OK"
    [uid] = client.uid("SEARCH", "HEADER", "Message-ID", _name(raw))[1][0].split()
    return uid
