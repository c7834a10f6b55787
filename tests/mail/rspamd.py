"""A real rspamd as a milter, with its default actions, no DNS and no map from elsewhere."""

import socket
from contextlib import contextmanager, suppress

from tests.kafka.pipeline import eventually
from tests.mail.guide import AS_USER, recipe, reserved_port, running
from tests.programs import require

_RULE = """
rspamd_config.SYNTHETIC = {
  score = 1,
  callback = function(task)
    local points = tonumber(task:get_header('X-Points') or '')
    return points ~= nil, points
  end,
}
"""


def scoring(points, raw):
    """In place of its own rules, this rspamd has one that gives a mail the points that it asks for."""
    return b"X-Points: %d\n" % points + raw


@contextmanager
def rspamd(folder):
    """Gives a function from the port of streamnb's milter to the lines for Postfix."""
    with reserved_port() as port, reserved_port() as unused:
        _configure(folder, port, unused)
        places = [f"--var={name}={folder}/home" for name in ("DBDIR", "RUNDIR", "LOGDIR", "LOCAL_CONFDIR")]

        def listening():
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                return True

        with running(require("rspamd"), "-f", "-c", folder / "rspamd.conf", *places, **AS_USER):
            eventually(listening)
            yield lambda milter: recipe("/etc/postfix/main.cf, with rspamd", milter=milter).replace(
                ":11332", f":{port}"
            )


def _configure(folder, port, unused):
    (folder / "suffixes.dat").write_text("org\ntest\n")  # compiling the real list takes seconds
    (folder / "rule.lua").write_text(_RULE)
    (folder / "rspamd.conf").write_text(f"""
options {{
  filters = "";
  url_tld = "{folder}/suffixes.dat";
  tempdir = "{folder}/home";
  hs_cache_dir = "{folder}/home";
  pidfile = "{folder}/home/rspamd.pid";
  disable_hyperscan = true;
  disable_monitoring = true;
  task_timeout = 60s;
  dns {{ nameserver = ["127.0.0.1:{unused}"]; }}
}}
lang_detection {{ languages_enable = ["en"]; }}
logging {{ type = "file"; filename = "{folder}/home/rspamd.log"; }}
lua = "{folder}/rule.lua";
.include "$CONFDIR/actions.conf"
modules {{ path = "${{PLUGINSDIR}}/milter_headers.lua"; }}
worker "rspamd_proxy" {{
  bind_socket = "127.0.0.1:{port}";
  count = 1;
  milter = yes;
  upstream "local" {{ default = yes; self_scan = yes; }}
}}
milter_headers {{
{recipe("/etc/rspamd/local.d/milter_headers.conf")}
}}
""")
