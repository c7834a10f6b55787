"""The Dovecot recipes in the real program, in both versions. The mails are synthetic."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from streamnb.data.records import Record
from streamnb.mail.parser import mail_id
from streamnb.servers.spamd import SpamdServer
from tests.mail.dovecot import ANN, BOB, CLEO, GERMAN_FOLDERS, VERSIONS, dovecot
from tests.mail.guide import recipe, reserved_port
from tests.mail.mails import blatant, gazette, nested

HAM, SPAM = blatant("ham", -1), blatant("spam", -1)
OWN_SETTINGS = {
    "2.3": """
mail_plugins = quota
protocol imap {
  mail_plugins = $mail_plugins imap_quota imap_sieve
}
protocol lmtp {
  mail_plugins = $mail_plugins sieve
  plugin {
    sieve_before2 = /etc/dovecot/own/second.sieve
  }
}
plugin {
  quota = maildir
  sieve_plugins = sieve_extprograms sieve_imapsieve
  sieve_extensions = +vnd.dovecot.filter
  sieve_global_extensions = +vnd.dovecot.pipe +editheader
  sieve_pipe_bin_dir = /etc/dovecot/own/pipes
  sieve_filter_bin_dir = /etc/dovecot/own/filters
  sieve_before = /etc/dovecot/own/first.sieve
  imapsieve_mailbox1_name = Werbung
  imapsieve_mailbox1_causes = COPY
  imapsieve_mailbox1_before = file:/etc/dovecot/own/moved.sieve
}
""",
    "2.4": """
mail_plugins = quota
protocol imap {
  mail_plugins {
    imap_quota = yes
    imap_sieve = yes
  }
}
protocol lmtp {
  mail_plugins {
    sieve = yes
  }
}
quota user {
}
sieve_plugins = sieve_extprograms sieve_imapsieve
sieve_extensions {
  vnd.dovecot.filter = yes
}
sieve_global_extensions = vnd.dovecot.pipe editheader
sieve_pipe_bin_dir = /etc/dovecot/own/pipes
sieve_filter_bin_dir = /etc/dovecot/own/filters
sieve_script personal {
  path = ~/sieve
  active_path = ~/.dovecot.sieve
}
sieve_script first {
  type = before
  path = /etc/dovecot/own/first.sieve
}
sieve_script second {
  type = before
  path = /etc/dovecot/own/second.sieve
}
mailbox Werbung {
  sieve_script moved {
    type = before
    cause = copy
    path = /etc/dovecot/own/moved.sieve
  }
}
""",
}
OWN_FILES = {
    "own/first.sieve": """require ["editheader", "fileinto", "mailbox"];
        addheader "X-Own" "first";
        if allof (header :is "X-Spam-Flag" "YES", exists "X-Old-Rule") { fileinto :create "Old"; }""",
    "own/second.sieve": 'require "editheader"; addheader "X-Own" "second";',
    "own/moved.sieve": 'require ["copy", "vnd.dovecot.pipe"]; pipe :copy "note";',
    "own/pipes/note": '#!/bin/sh\ncat > "/etc/dovecot/home/moved by $USER"\n',
    "own/filters/stamp": "#!/bin/sh\nprintf 'X-Own: user\\r\\n'; cat\n",
}


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def trained_file(site_file):
    return site_file


@pytest.fixture(scope="module")
def spamd_port():
    with reserved_port() as port:
        yield port


@pytest.fixture
def spamd(service, spamd_port):
    """Start a server with the options that the recipe asks for, and these, until the test ends."""
    with ExitStack() as started:
        yield lambda **options: started.enter_context(
            SpamdServer(service, str(spamd_port), tell_reports=True, user_tenant=True, **options)
        )


@pytest.fixture
def site(version, spamd_port):
    with dovecot(version, spamd_port, GERMAN_FOLDERS) as made:
        yield made
        assert made.errors() == []


def test_moving_mail_teaches_and_deleting_it_does_not(site, spamd, taught):
    spamd()
    site.deliver(HAM, ANN), site.deliver(SPAM, ANN)
    assert (site.where(ANN, HAM), site.where(ANN, SPAM)) == (["INBOX"], ["Werbung"])
    site.move(ANN, SPAM, "Werbung", "Papierkorb")
    site.move(ANN, HAM, "INBOX", "Archiv")
    with site.imap(ANN) as client:
        assert client.append("Archiv", None, None, blatant("ham", 1))[0] == "OK"
    assert taught() == []
    site.move(ANN, HAM, "Archiv", "Werbung")
    assert taught() == [(mail_id(HAM), "spam", ANN)]
    site.move(ANN, HAM, "Werbung", "Archiv")
    assert taught() == [(mail_id(HAM), "ham", ANN)]
    with site.imap(BOB) as client:
        assert client.append("Werbung", None, None, SPAM)[0] == "OK"
    assert taught()[1:] == [(mail_id(SPAM), "spam", BOB)]


def test_folders_without_a_special_use_are_known_by_name(version, spamd_port, spamd, taught):
    spamd()
    with dovecot(version, spamd_port) as site:
        site.deliver(SPAM, ANN, BOB)
        site.move(ANN, SPAM, "Junk", "Trash"), site.move(BOB, SPAM, "Junk", "INBOX")
        assert (taught(), site.errors()) == ([(mail_id(SPAM), "ham", BOB)], [])


def test_a_site_that_gives_its_users_few_extensions(version, spamd_port, spamd, taught):
    spamd()
    few = "sieve_extensions = vacation\n"
    with dovecot(version, spamd_port, few if version == "2.4" else f"plugin {{\n{few}}}\n") as site:
        site.deliver(SPAM, ANN)
        site.move(ANN, SPAM, "Junk", "INBOX")
        assert (taught(), site.errors()) == ([(mail_id(SPAM), "ham", ANN)], [])


def test_one_users_move_changes_only_that_users_mail(site, spamd, service):
    spamd()
    site.deliver(gazette(1), ANN, BOB)
    site.move(ANN, gazette(1), "INBOX", "Werbung")
    given = [(row.source, row.tenant, row.report) for row in service.engine.labels() if row.tenant]
    assert given == [(ANN, ANN, True)]
    site.deliver(gazette(2), BOB, ANN, CLEO)
    assert [site.where(user, gazette(2)) for user in (BOB, ANN, CLEO)] == [["INBOX"], ["Werbung"], ["INBOX"]]
    assert site.marks(CLEO, gazette(2)).get_all("X-Streamnb-Action") == ["accept"]


def test_dovecot_lda_does_as_lmtp_does(site, spamd):
    spamd()
    site.write("spam.eml", SPAM.decode())
    site.shell(f"dovecot-lda -d {ANN} < spam.eml")
    assert site.where(ANN, SPAM) == ["Werbung"]


@pytest.mark.parametrize(("trial", "folder"), [(False, "Werbung"), (True, "INBOX")])
def test_either_filters_mark_files_a_mail_but_not_in_a_trial(site, spamd, trial, folder):
    spamd(trial=trial)
    flagged = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9.0\n" + HAM
    for raw in (SPAM, flagged, b"X-Spam: Yes\n" + blatant("ham", 1)):
        site.deliver(raw, ANN)
        assert (site.where(ANN, raw), site.marks(ANN, raw)["X-Streamnb-Id"]) == ([folder], mail_id(raw))


def test_mail_in_doubt_gets_a_keyword_or_a_folder(site, spamd):
    spamd()
    path = "/etc/dovecot/streamnb/filing/doubt.sieve"
    doubtful = b"Message-ID: <deep@example.org>\n" + nested(40)
    folder = (
        recipe(path).replace('"imap4flags"', '["fileinto", "mailbox"]').replace("addflag", "fileinto :create")
    )
    for user, script in ((ANN, recipe(path)), (BOB, folder)):
        site.write("streamnb/filing/doubt.sieve", script)
        site.shell("sievec /etc/dovecot/streamnb/filing")
        site.deliver(doubtful, user), site.deliver(HAM, user)
        assert site.marks(user, doubtful)["X-Streamnb-Action"] == "review"
    assert [b"Doubtful" in site.flags(ANN, raw) for raw in (doubtful, HAM)] == [True, False]
    assert [site.where(BOB, raw) for raw in (doubtful, HAM)] == [["Doubtful"], ["INBOX"]]


def test_mail_is_delivered_and_moved_while_streamnb_is_down(site):
    marked = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=6.4 required=5.0 tests=STREAMNB_REJECT\n" + SPAM
    site.deliver(SPAM, ANN), site.deliver(marked, BOB)
    assert (site.where(ANN, SPAM), site.where(BOB, SPAM)) == (["INBOX"], ["Werbung"])
    site.move(ANN, SPAM, "INBOX", "Werbung")
    assert site.where(ANN, SPAM) == ["Werbung"]


def test_a_reply_that_breaks_off_costs_no_part_of_the_mail(site, spamd_port):
    with socket.create_server(("127.0.0.1", spamd_port)) as server, ThreadPoolExecutor() as threads:
        server.settimeout(120)
        delivery = threads.submit(site.deliver, SPAM, ANN)
        with server.accept()[0] as client:
            while client.recv(2**16):
                pass
            client.sendall(
                b"SPAMD/1.1 0 EX_OK\r\nContent-length: 999\r\nSpam: False ; 0 / 5\r\n\r\nX-Cut: 1\r\n"
            )
        delivery.result()
    assert site.where(ANN, SPAM) == ["INBOX"]


def test_large_mail_is_judged_and_huge_mail_is_delivered(site, spamd, taught):
    spamd()
    line = b"a line of a long attachment " * 30 + b"\n"
    large, huge = (raw + line * (size * 2**20 // len(line)) for raw, size in ((HAM, 2), (SPAM, 61)))
    site.deliver(large, ANN), site.deliver(huge, BOB)
    assert (site.marks(ANN, large)["X-Streamnb-Id"], site.marks(BOB, huge)["X-Streamnb-Id"]) == (
        mail_id(large),
        None,
    )
    site.move(ANN, large, "INBOX", "Werbung")
    assert taught() == [(mail_id(large), "spam", ANN)]


def test_a_sites_own_settings_and_scripts_stay(version, spamd_port, spamd, service, taught):
    spamd()
    with dovecot(version, spamd_port, GERMAN_FOLDERS + OWN_SETTINGS[version], OWN_FILES) as site:
        site.shell("sievec /etc/dovecot/own")
        site.deliver(blatant("ham", 1), ANN)  # which makes her home
        site.write("home/ann/.dovecot.sieve", 'require "vnd.dovecot.filter"; filter "stamp";')
        site.deliver(HAM, ANN), site.deliver(SPAM, ANN)
        assert site.marks(ANN, HAM).get_all("X-Own") == ["user", "second", "first"]
        assert (site.where(ANN, SPAM), site.marks(ANN, SPAM).get_all("X-Own")) == (
            ["Werbung"],
            ["second", "first"],
        )

        site.move(ANN, HAM, "INBOX", "Werbung")
        assert taught() == [(mail_id(HAM), "spam", ANN)]
        assert mail_id((site.folder / f"home/moved by {ANN}").read_bytes()) == mail_id(HAM)
        with site.imap(ANN) as client:
            assert client.getquotaroot("INBOX")[0] == "OK"

        # The site's rule for spam sees each recipient's own verdict, and not the milter's.
        spam = blatant("spam", 1001)
        service.label([Record(raw=spam, label="ham", tenant=BOB)])
        site.deliver(
            b"X-Spam-Flag: YES\nX-Spam-Status: Yes, tests=STREAMNB_REJECT\nX-Old-Rule: 1\n" + spam, BOB
        )
        site.deliver(b"X-Old-Rule: 1\n" + SPAM, CLEO)
        assert (site.where(BOB, spam), site.where(CLEO, SPAM)) == (["INBOX"], ["Old"])
        assert site.errors() == []

        written = (site.folder / "streamnb.conf").read_text()
        site.shell(recipe("Add streamnb to Dovecot").splitlines()[2])
        assert (site.folder / "streamnb.conf").read_text() == written
        with pytest.raises(subprocess.CalledProcessError):
            site.shell("/etc/dovecot/streamnb/configure")
