"""The rspamd recipe in the real program, with no other check, no DNS and no map from elsewhere."""

from contextlib import suppress

import httpx
import pytest

from streamnb.servers.spamd import SpamdServer
from tests.kafka.pipeline import eventually
from tests.mail.guide import AS_USER, recipe, reserved_port, running
from tests.mail.mails import FORGED, HAM, SPAM, crlf
from tests.mail.test_spamc import client, points
from tests.programs import require


def configure(folder, port, spamd, unused):
    (folder / "suffixes.dat").write_text("org\ntest\n")  # compiling the real list takes seconds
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
actions {{ reject = 150; add_header = 6; }}
modules {{ path = "${{PLUGINSDIR}}/external_services.lua"; }}
worker "normal" {{ bind_socket = "127.0.0.1:{port}"; count = 1; }}
external_services {{
{recipe("/etc/rspamd/local.d/external_services.conf", spamd)}
}}
""")


def test_rspamd_reads_the_points(folder, service):
    with reserved_port() as port, reserved_port() as spamd, reserved_port() as unused:
        configure(folder, port, spamd, unused)

        def check(raw):
            with suppress(httpx.ConnectError):
                url = f"http://127.0.0.1:{port}/checkv2"
                return httpx.post(url, content=crlf(raw), timeout=120, trust_env=False, verify=False).json()

        places = [f"--var={name}={folder}/home" for name in ("DBDIR", "RUNDIR", "LOGDIR", "LOCAL_CONFDIR")]
        with running(require("rspamd"), "-f", "-c", folder / "rspamd.conf", *places, **AS_USER):
            with SpamdServer(service, str(spamd)) as server:
                expected = points(client(server.address), SPAM)
                spam, ham = (
                    eventually(lambda: check(b"X-Spam-Status: No, score=0\n" + SPAM)),
                    check(FORGED + HAM),
                )
            down = check(SPAM)
    assert spam["symbols"]["STREAMNB"]["options"] == ["STREAMNB_REJECT"]
    assert (spam["score"], spam["action"]) == (pytest.approx(1.2 * expected), "add header")
    assert (ham["symbols"], ham["action"]) == ({}, "no action")
    assert (list(down["symbols"]), down["action"]) == (["STREAMNB_FAIL"], "no action")
