"""A real Postfix, which can deliver to a scratch folder only."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.mail.guide import USER, Site, reserved_port
from tests.programs import require


@contextmanager
def postfix(folder, main, master=""):
    """`main` is added to its main.cf, and `master` to its master.cf."""
    if os.getuid() != 0:
        pytest.skip("Postfix starts only as root")
    control = [require("postfix"), "-c", folder / "etc"]
    with reserved_port() as smtp:
        _configure(folder, smtp, main, master)
        subprocess.run([*control, "start"], check=True)
        try:
            yield Site(folder, smtp)
        finally:
            subprocess.run([*control, "abort"], check=True)


def _configure(folder, smtp, main, master):
    (folder / "queue").mkdir(exist_ok=True)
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
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
smtpd_relay_restrictions = reject_unauth_destination
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.test
virtual_mailbox_base = {folder}/home
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:{USER.pw_uid}
virtual_gid_maps = static:{USER.pw_gid}
message_size_limit = 0
virtual_mailbox_limit = 0
in_flow_delay = 0
smtpd_authorized_xclient_hosts = 127.0.0.1
smtpd_client_event_limit_exceptions = static:all
{main}""")
    (folder / "etc/master.cf").write_text(f"""
127.0.0.1:{smtp} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
error unix - - n - - error
retry unix - - n - - error
virtual unix - n n - - virtual
lmtp unix - - n - - lmtp
scache unix - - n - 1 scache
anvil unix - - n - 1 anvil
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
{master}""")
    for name in ("main.cf", "master.cf"):
        os.utime(folder / "etc" / name, (0, 0))  # Postfix waits while a file looks as if it is being edited
