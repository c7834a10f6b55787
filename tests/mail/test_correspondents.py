"""What outgoing mail does for replies and for correspondents, and what a mail's record follows."""

from datetime import UTC, datetime, timedelta

import pytest

from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.intake.parsing import erasure
from streamnb.mail.correspondence import Outgoing
from streamnb.servers.milter import MilterServer
from tests.mail.mails import blatant, mail
from tests.mail.test_milter import conversation, offer, packet, replies

pytestmark = pytest.mark.parametrize("settings", [Settings(trust=["mx"])])

PAT, SENT = "pat@shop.example", "<sent-1@example.test>"
REPLY, SPARED, JUNKED = f"In-Reply-To: {SENT}", ("review", "correspondent"), ("reject", "score")


def passed(domain):
    return f"Authentication-Results: mx; dkim=pass header.d={domain}"


def write(service, to, *headers):
    service.engine.note_sent([Outgoing("ann", mail("", f"To: {to}", f"Message-ID: {SENT}", *headers))])


def verdict_on(service, sender, *headers, tenant="ann", label="spam", number=1, **fields):
    raw = "".join(f"{header}\n" for header in headers).encode() + blatant(label, number, sender)
    return service.score([Record(raw=raw, tenant=tenant, **fields)], explain=True)[0]


def fate(*arguments, **fields):
    verdict = verdict_on(*arguments, **fields)
    return verdict.action, verdict.decided_by


@pytest.mark.parametrize(
    ("sender", "headers", "expected"),
    [
        (PAT, [REPLY], SPARED),
        ("kim@help.shop.example", [f"References: <a@b> {SENT}\n <c@d>"], SPARED),
        ("Pat <PAT@shop.example>", [passed("shop.example")], SPARED),
        ("lee@gmail.com", [REPLY], SPARED),
        ("any@one.example", [REPLY, "List-Id: <dev.shop.example>", passed("shop.example")], SPARED),
        (PAT, [], JUNKED),
        (PAT, [passed("evil.example")], JUNKED),
        (PAT, ["In-Reply-To: <guessed@example.test>"], JUNKED),
        (PAT, [REPLY, passed("evil.example")], JUNKED),
        (PAT, [REPLY, "List-Id: <x.evil.example>", passed("evil.example")], JUNKED),
        ("kim@shop.example", [passed("shop.example")], JUNKED),
        ("eve@evil.example", [REPLY, passed("evil.example")], JUNKED),
        ("eve@gmail.com", [REPLY, passed("gmail.com")], JUNKED),
    ],
)
def test_only_a_real_tie_spares_a_mail(service, sender, headers, expected):
    service.label([Record(raw=mail(f"topic {n}", "List-Id: <old.example>"), label="ham") for n in range(5)])
    write(service, f'"Doe, Pat" <{PAT}>, lee@gmail.com')
    assert fate(service, sender, *headers) == expected


def test_ties_are_each_users_own_but_the_sites_verdict_heeds_all(service):
    write(service, PAT)
    assert [fate(service, PAT, REPLY, tenant=name) for name in ("bob", None)] == [JUNKED, SPARED]


def test_a_rule_outweighs_a_tie(service):
    write(service, PAT)
    service.label([Record(rule={"action": "deny", "sender": PAT})])
    assert fate(service, PAT, REPLY) == ("reject", "rule")


def test_an_automatic_reply_makes_no_tie(service):
    write(service, PAT, "Auto-Submitted: auto-replied")
    assert fate(service, PAT, REPLY) == JUNKED


@pytest.mark.parametrize(
    ("whom", "expected"),
    [({"tenant": "ann"}, JUNKED), ({"sender": PAT}, JUNKED), ({"tenant": "cleo"}, SPARED)],
)
def test_only_hashes_are_kept_and_an_erasure_reaches_them(service, tmp_path, whom, expected):
    write(service, PAT)
    service.engine.snapshot(copy := tmp_path / "copy")
    assert [word for word in (b"shop.example", b"sent-1") if word in copy.read_bytes()] == []
    service.order(erasure(**whom))
    assert fate(service, PAT, REPLY, passed("shop.example")) == expected


@pytest.mark.parametrize(("login", "marked", "expected"), [(b"Ann", False, SPARED), (b"", True, JUNKED)])
def test_the_milter_takes_a_logged_in_users_mail_as_outgoing(service, login, marked, expected):
    steps = conversation()
    steps.insert(3, packet(b"D", b"M{auth_authen}\0%s\0" % login))
    with MilterServer(service, "0") as server:
        assert (b"i" in replies(server.address, b"".join([offer(), *steps]))) == marked
    service.finish_deferred()
    assert fate(service, "bob@example.test", passed("example.test")) == expected


LIST = "List-Id: Talk <talk.lists.example>"


@pytest.mark.parametrize(
    ("earlier", "later", "has_tenure"),
    [
        (["a@shop.example", passed("shop.example")], ["b@shop.example", passed("shop.example")], True),
        (["a@shop.example", passed("shop.example")], ["a@shop.example"], False),
        (["a@shop.example"], ["a@shop.example"], False),
        (["a@gmail.com", passed("gmail.com")], ["a@gmail.com", passed("gmail.com")], True),
        (["a@gmail.com", passed("gmail.com")], ["b@gmail.com", passed("gmail.com")], False),
        (["a@one.example", LIST], ["b@two.example", LIST], True),
        (["a@one.example", LIST, passed("lists.example")], ["a@one.example", LIST], False),
    ],
)
def test_a_record_follows_the_authenticated_domain_or_the_list(service, earlier, later, has_tenure):
    for n in range(3):
        time = datetime(2026, 1, 5, tzinfo=UTC) + timedelta(hours=n)
        assert fate(service, *earlier, label="ham", number=n, time=time)[0] == "accept"
    clues = verdict_on(service, *later, label="ham", number=9).clues
    assert any("tenure" in clue.text for clue in clues) == has_tenure
