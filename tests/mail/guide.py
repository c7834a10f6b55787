"""The recipes of the mail guide, and a place to run them."""

import email
import os
import pwd
import re
import smtplib
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from streamnb.data.records import Record
from streamnb.mail.marks import mark
from streamnb.mail.parser import mail_id
from tests.kafka.pipeline import eventually
from tests.mail.mails import FORGED, HAM, SPAM, crlf, nested

ROOT = Path(__file__).parents[2]
# No mail server handles mail as root.
USER = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}


def recipe(path, spamd=None, milter=None):
    """The block that names this file in its first comment, pointed at the test's own ports."""
    pages = "".join(page.read_text() for page in ROOT.glob("docs/mail*.md"))
    blocks = re.findall(r"^```\w*\n(.*?)^```", pages, re.M | re.S)
    [block] = [block for block in blocks if f"# {path}" in block.splitlines()[:2]]
    return re.sub("783[01]", lambda port: str(spamd if port[0] == "7830" else milter), block)


def options_in(text):
    """The variables of an environment file."""
    return {name: value.strip('"') for name, value in re.findall(r"^(\w+)=(.*)", text, re.M)}


@contextmanager
def shared_folder(parent=None):
    """Unlike `tmp_path`, other users can enter it. They can write in its `home`."""
    with tempfile.TemporaryDirectory(prefix="streamnb-mail-", dir=parent) as name:
        Path(name).chmod(0o755)
        Path(name, "home").mkdir()
        os.chown(Path(name, "home"), USER.pw_uid, USER.pw_gid)
        yield Path(name)


@contextmanager
def reserved_port():
    """A port that refuses connections until a server binds it too. The system gives it to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Site:
    """A mail server on a port, which delivers all mail to one Maildir."""

    def __init__(self, folder, port):
        self.maildir, self.port = folder / "home/Maildir", port

    def connect(self, port=None):
        def connected():
            with suppress(ConnectionRefusedError):
                return smtplib.SMTP("127.0.0.1", port or self.port, "client.example.test", timeout=120)

        return eventually(connected)

    def connect_as_stranger(self):
        """Postfix takes this client for one from elsewhere, and tells its milters so."""
        client = self.connect()
        assert client.docmd("XCLIENT", "ADDR=192.0.2.1 NAME=[UNAVAILABLE]")[0] == 220
        return client

    def receive(self, raw, to=("bob@example.test",), client=None):
        """Send a mail, and return it as it is delivered."""
        if client is None:
            with self.connect() as client:
                return self.receive(raw, to, client)
        client.sendmail("sender@example.org", to, crlf(raw))
        eventually(lambda: len(list(self.maildir.glob("new/*"))) == len(to))
        copy = delivered(self.maildir)[0]
        for path in self.maildir.glob("new/*"):
            path.unlink()
        assert copy.endswith(raw.partition(b"\n\n")[2])
        return copy


def check_marks(site, service):
    """What every recipe for a mail server must do."""
    spam = site.receive(b"X-Spam-Status: No\n" + SPAM + b"From here\n.a dot\n")
    ham, deep = site.receive(FORGED + HAM), site.receive(FORGED + nested(40))
    flagged = site.receive(b"X-Spam-Flag: YES\n" + FORGED + HAM)
    assert b"STREAMNB_LIMIT" in deep
    assert b"score=99.0" not in deep
    assert b"X-Streamnb-Id: 1\n" not in ham
    # Marked again at delivery, a mail loses streamnb's own flag and keeps an earlier filter's.
    assert [b"X-Spam-Flag" in mark(copy, {})[0] for copy in (spam, flagged)] == [False, True]
    for copy, flags, word in ((spam, ["YES"], "Yes,"), (ham, None, "No,"), (flagged, ["YES"], "No,")):
        message = email.message_from_bytes(copy)
        [status] = message.get_all("X-Spam-Status")
        assert (message.get_all("X-Spam-Flag"), status.split()[0]) == (flags, word)
        assert status.split()[-2:] == ["decided-by=score", f"id={mail_id(copy)}"]
    for copy in (spam, ham):
        assert service.label([Record(id=mail_id(copy), label="ham")])[0].result == "learned"


def remembered(service, raw):
    with service.engine.query(current=True) as tables:
        return next(iter(tables.recent.of(mail_id(raw), None)), None)


def delivered(maildir):
    return [path.read_bytes() for path in Path(maildir).glob("new/*")]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
