"""Authentication-Results in the forms that real programs write, and forged. All domains are made up."""

import shutil

import pytest

from streamnb import Filter
from streamnb.data.records import Record
from streamnb.intake.parsing import Parser
from streamnb.mail.authentication import checked_by
from tests.command import STREAMNB, streamnb
from tests.mail.mails import HAM, crlf
from tests.mail.serving import served

MX = "mx.example.test"
RECEIVED = f"Received: from client.example.test by {MX}"
DKIM = "dkim=pass header.d=shop.example"
SPF = "spf=pass smtp.mailfrom=shop.example"
NO_DMARC = "dmarc=none (p=none dis=none) header.from=shop.example"
MICROSOFT = (
    "spf={0} (sender IP is 192.0.2.1)\n smtp.mailfrom=shop.example; dkim=none (message not signed)\n"
    " header.d=none;dmarc=none action=none header.from=shop.example;compauth={0}\n reason=100"
)


def vouches(*headers, trust=MX, domain="shop.example"):
    """Each header but `RECEIVED` is the value of an Authentication-Results."""
    lines = (line if line == RECEIVED else f"Authentication-Results: {line}" for line in headers)
    raw = "\n".join([*lines, f"From: news@{domain}", "", "Hello"]).encode("latin-1")
    checked = checked_by({trust}, raw)
    assert checked == checked_by({trust}, crlf(raw))
    return bool(checked and checked.vouches(domain) and not checked.forged)


FORMS = {
    "OpenDKIM": (
        MX,
        f"{MX};\n\tdkim=pass (1024-bit key; unprotected) header.d=shop.example header.i=@shop.example"
        " header.a=rsa-sha256 header.s=s header.b=Ab/c+d12;\n\tdkim-atps=neutral",
    ),
    "OpenDMARC": (MX, f"{MX}/D9B369C01E2; dmarc=pass (p=none dis=none) header.from=shop.example"),
    "policyd-spf": (
        MX,
        f"{MX}; spf=pass (mailfrom) smtp.mailfrom=shop.example (client-ip=192.0.2.1; helo=out.example;"
        " envelope-from=news@shop.example; receiver=<UNKNOWN>)",
    ),
    "rspamd": (
        MX,
        f'{MX};\n\tdkim=fail ("headers rsa verify failed") header.d=esp.example header.s=s;\n\tspf=pass'
        f' ({MX}: domain of "b=1@shop.example" designates 192.0.2.1 as permitted sender)'
        ' smtp.mailfrom="b=1@shop.example"',
    ),
    "Exim": (
        MX,
        f"{MX};\n\tiprev=pass (out.example) smtp.remote-ip=192.0.2.1;\n\tspf=none smtp.helo=out.example;"
        "\n\tdkim=pass header.d=shop.example header.s=s header.a=rsa-sha256",
    ),
    "Gmail's DKIM": (
        "mx.google.com",
        "mx.google.com;\n       dkim=pass header.i=@esp.example header.s=a header.b=mAbMrCf+;"
        '\n       dkim=pass header.i=@shop.example header.s=b header.b="a/b=c"',
    ),
    "Gmail's SPF": (
        "mx.google.com",
        "mx.google.com;\n       spf=pass (google.com: domain of b-ann=example.test@shop.example designates"
        " 192.0.2.1 as permitted sender) smtp.mailfrom=b-ann=example.test@shop.example",
    ),
    "Microsoft 365": ("unnamed", MICROSOFT.format("pass")),
    "a comment without a space": (MX, f"{MX}; dmarc=pass(p=none)header.from=shop.example"),
    "the RFC's liberties": (MX, f'(a (b)) "{MX.upper()}" 1; DKIM/1 = Pass header.d = "Shop.Example"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_programs_pass_counts_and_nothing_else_of_it(form):
    trust, header = FORMS[form]
    assert vouches(RECEIVED, header, RECEIVED, trust=trust)
    assert not vouches(header, trust="other.example.test")
    assert not vouches(header, trust=trust, domain="out.example")
    assert not vouches(header.lower().replace("pass", "neutral"), trust=trust)


@pytest.mark.parametrize("passing", [DKIM, SPF])
def test_each_checker_may_add_its_own_header(passing):
    headers = [f"{MX}/AB12; {NO_DMARC}", "scanner.example.test; none", f"{MX}; {passing}"]
    assert vouches(*headers, RECEIVED)  # as delivered
    assert vouches(RECEIVED, *headers)  # as the milter has it
    assert not vouches(*headers, f"{MX}; dmarc=fail header.from=shop.example")


@pytest.mark.parametrize(
    ("signer", "domain", "aligned"),
    [
        ("mail.shop.example", "shop.example", True),
        ("shop.example", "news.shop.example", True),
        ("mail.shop.co.uk", "news.shop.co.uk", True),
        ("co.uk", "shop.co.uk", False),
        ("evil.co.uk", "shop.co.uk", False),
        ("evil.github.io", "shop.github.io", False),
        ("example", "shop.example", False),
        ("myshop.example", "shop.example", False),
        ("shop.example.evil.example", "shop.example", False),
    ],
)
def test_alignment_is_by_organisation(signer, domain, aligned):
    assert vouches(f"{MX}; dkim=pass header.d={signer}", domain=domain) == aligned


@pytest.mark.parametrize(
    "results",
    [
        'spf=pass smtp.mailfrom="a@shop.example"@evil.example',
        'spf=pass smtp.mailfrom="a@shop.example "@evil.example',
        "spf=pass smtp.mailfrom=shop.example\xa0@evil.example",
        f'spf=none smtp.mailfrom="\\"; {DKIM} "@evil.example',
        'dkim=pass reason="x header.d=shop.example y" header.d=evil.example',
        "dkim=pass header.i=shop.example@evil.example",
        "spf=pass smtp.helo=shop.example",
        "auth=pass smtp.mailfrom=shop.example",
        f"spf=none (a \\); {DKIM} (b))",
        f'spf=none (domain of "a); {DKIM} (b"@evil.example) smtp.mailfrom=evil.example',
        f"spf=none (helo=a); {DKIM} b) smtp.mailfrom=evil.example",
        "dkim=pass header.d=shop.example(.evil.example header.s=a)",
        "dkim=pass header.d=shop.example (.evil.example",
    ],
)
def test_the_senders_words_cannot_smuggle_a_domain(results):
    assert not vouches(f"{MX}; {results}")


@pytest.mark.parametrize("words", ['"', "(", ")", '("(")'])
def test_the_senders_words_cannot_hide_a_failure(words):
    raw = f"Authentication-Results: {MX}; spf=none smtp.helo={words}; dmarc=fail\n\n"
    assert checked_by({MX}, raw.encode()).forged


@pytest.mark.parametrize(
    ("trust", "headers"),
    [
        (MX, [f"{MX}; {NO_DMARC}", RECEIVED, f"{MX}; {SPF}"]),
        (MX, [f"{MX}; {NO_DMARC}", RECEIVED, f"{MX}/AB12; {DKIM}"]),
        (MX, [f"{MX}; {NO_DMARC}", f"{MX}; dmarc=pass header.from=shop.example"]),
        (MX, [f"{MX}/AB12; dkim=none", f"{MX}; {DKIM}"]),
        (MX, [f"{MX}.evil.example; {DKIM}", f"evil.example/{MX}; {DKIM}", DKIM]),
        ("mx.google.com", ["mx.google.com; spf=none smtp.mailfrom=shop.example", f"mx.google.com; {DKIM}"]),
        ("unnamed", [MICROSOFT.format("fail"), MICROSOFT.format("pass")]),
        ("unnamed", [f"{MX}; none", DKIM]),
        ("unnamed", [f"{MX}; none", f"unnamed; {DKIM}"]),
    ],
)
def test_a_forged_header_under_the_real_ones_does_not_count(trust, headers):
    assert not vouches(*headers, trust=trust)


@pytest.mark.parametrize(
    "before", ["Subject: a\n\n", "Subject: a\n ", "ARC-", "X-Long: " + "a" * 70_000 + "\n"]
)
def test_only_a_header_near_the_top_is_read(before):
    assert checked_by({MX}, f"{before}Authentication-Results: {MX}; {DKIM}\n\n".encode()) is None


@pytest.mark.parametrize("filler", ["(", '"', "\\", "a", "a ", "=", ";", "\n "])
def test_a_long_run_of_anything_is_read(filler):
    assert not vouches(f"{MX}; dkim=pass {filler * 20_000}")


ALLOW = ("rule", "allow", "--domain", "shop.example")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--spamd", "0"], 2),
        (["--milter", "0"], 2),
        (["--milter", "0", "--trust", MX], 0),
        (["--http", "0"], 0),
    ],
)
def test_an_allow_rule_that_could_never_hold_is_refused(trained_file, db, tmp_path, options, status):
    def check():
        done = streamnb(*ALLOW, "--db", db, status=status)
        assert (b"could never hold" in done.stderr) == bool(status)
        assert len(streamnb("rules", "--db", db).records) == (0 if status else 1)

    shutil.copy(trained_file, db)
    with served([*STREAMNB, "serve", "--db", db, *options], tmp_path / "log"):
        check()
    check()
    streamnb(*ALLOW, "--unauthenticated", "--db", db)
    streamnb("rule", "deny", "--domain", "evil.example", "--db", db)


def test_it_is_taken_once_the_file_remembers_more_than_mail(db, tmp_path):
    with served([*STREAMNB, "serve", "--db", db, "--spamd", "0"], tmp_path / "log"):
        pass
    for record, status in (({"raw_b64": HAM}, 2), ({"id": "1", "text": "a comment"}, 0)):
        with Filter(db) as spam_filter:
            spam_filter.run([record])
        streamnb(*ALLOW, "--db", db, status=status)


def test_on_arrival_only_the_topmost_header_counts():
    """No Received lies between the server's headers and the sender's yet."""
    results = "".join(f"Authentication-Results: {MX}; {result}\n" for result in ("dkim=none", SPF))
    parser, record = Parser(False, trust=[MX]), Record(raw=f"{results}From: a@shop.example\n\nhello".encode())
    assert [parser.message(record, arriving=arriving).vouched for arriving in (True, False)] == [False, True]
