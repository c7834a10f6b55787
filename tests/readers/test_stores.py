"""What mail stores hold beside mail, and what they say of it. All samples are synthetic."""

import plistlib
import random

import pytest

ENVELOPE = b"From - Mon Mar  3 10:00:00 2025\n"
GOOD = b"From: ann@example.org\nSubject: lunch\n\nX-Status: D\n"
OTHER = b"From: bob@example.org\nSubject: prize\n\nwin\n"
ENCRYPTED = b"CRYPTED\x03\x07\x02" + random.Random(1).randbytes(3000)
JUNK = [
    b"X-Gmail-Labels: Spam,Unread",
    b"X-Gmail-Labels: Opened,Category Updates,\n Trash",
    b"X-Gmail-Labels: =?UTF-8?Q?Ge=C3=B6ffnet,Papierkorb?=",
    b"X-Mozilla-Keys: $label1 junk      ",
    b"X-Keywords: $Forwarded $Junk",
    b"x-keywords: work,\\Trash",
    b"X-Evolution: 0000002a-0090",
]
DELETED = [b"X-Mozilla-Status: 0009", b"X-Mozilla-Status2: 00200000", b"X-Status: AD", b"Status: ROD"]
HARMLESS = [
    b"X-Gmail-Labels: Inbox,Not spam,Spam research",
    b"X-Gmail-Labels: =?klingon?Q?Inbox?=",
    b"X-Mozilla-Status: 0007",
    b"X-Mozilla-Status: unknown",
    b"X-Mozilla-Keys: nonjunk",
    b"X-Keywords: $NotJunk",
    b"Status: RO",
    b"Status: Delivered",
    b"X-Spam-Flag: YES",
]


@pytest.fixture
def mails(records):
    return lambda *paths, **options: [r.get("raw_b64") or r["error"] for r in records(*paths, **options)]


def mbox(*raws):
    return b"".join(ENVELOPE + raw + b"\n" for raw in raws)


def emlx(raw, flags=1):
    return b"%-10d\n%s%s" % (len(raw), raw, plistlib.dumps({"flags": flags}))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("header", JUNK + DELETED + HARMLESS)
def test_marks_in_headers(write, mails, caplog, header, line_end):
    good, marked = (raw.replace(b"\n", line_end) for raw in (GOOD, header + b"\n" + OTHER))
    path = write("all.mbox", mbox(GOOD, header + b"\n" + OTHER).replace(b"\n", line_end))
    assert mails(path, label="ham") == ([good, marked] if header in HARMLESS else [good])
    assert ("message 2: skipped" in caplog.text) == (header not in HARMLESS)
    assert mails(path, label="spam") == ([good] if header in DELETED else [good, marked])
    assert mails(path) == [good, marked]


@pytest.mark.parametrize(
    "options", [{"label": "HAM"}, {"label": "0"}, {"label": "ok", "label_map": {"ok": "ham"}}]
)
def test_ham_by_another_name(write, mails, options):
    assert mails(write("a.eml", JUNK[0] + b"\n" + OTHER), **options) == []


def test_many_omissions_are_counted(write, mails, caplog):
    assert mails(write("box", mbox(*[JUNK[0] + b"\n" + OTHER] * 40)), label="ham") == []
    assert len(caplog.messages) == 6
    assert caplog.messages[-1].startswith("40 were skipped in all")


def test_dovecot_keywords(write, mails, tmp_path, caplog):
    write("box/dovecot-keywords", "0 NonJunk\n1 $Junk\n")
    write("box/cur/1.host:2,Sa", GOOD)
    write("box/cur/2.host:2,Sb", OTHER)
    assert mails(tmp_path / "box", label="ham") == [GOOD]
    assert "2.host:2,Sb: skipped" in caplog.text
    assert mails(tmp_path / "box", label="spam") == [GOOD, OTHER]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Junk", mbox(OTHER)),
        ("Trash.sbd/Old", mbox(OTHER)),
        ("[Gmail].Spam/cur/1", OTHER),
        ("Deleted Items/2024/1.eml", OTHER),
        ("Deleted Messages.mbox/Data/Messages/1.emlx", emlx(OTHER)),
    ],
)
def test_junk_below_a_folder_is_not_ham_unless_it_is_named(write, mails, tmp_path, caplog, name, content):
    write("Mail/A spam talk/spam.eml", GOOD)
    write(f"Mail/{name}", content)
    assert mails(tmp_path / "Mail", label="ham") == [GOOD]
    assert f"{name}: skipped" in caplog.text
    assert mails(tmp_path / "Mail", label="spam") == [GOOD, OTHER]
    assert mails(tmp_path / "Mail" / name.split("/")[0], label="ham") == [OTHER]


def test_the_counters_of_an_imap_server_are_no_mail(write, mails):
    counters = b"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\nX-IMAP: 12 0000000003\n\nnote\n"
    assert mails(write("box", mbox(counters, GOOD))) == [GOOD]


@pytest.mark.parametrize("name", ["1.emlx", "1.partial.emlx", "1"])
def test_emlx(write, mails, name):
    assert mails(write(name, emlx(GOOD))) == [GOOD]


def test_an_emlx_whose_line_ends_were_converted(write, mails):
    assert mails(write("1.emlx", emlx(GOOD).replace(b"\n", b"\r\n"))) == [GOOD.replace(b"\n", b"\r\n")]


def test_an_apple_mailbox(write, mails, tmp_path):
    for n, flags in enumerate([1 << 25 | 1, 1 << 24, 1 << 1]):
        write(f"INBOX.mbox/Data/Messages/{n}.emlx", emlx(OTHER if n else GOOD, flags))
    write("INBOX.mbox/Data/Attachments/1/2/list.csv", "text\nnot a message\n")
    assert mails(tmp_path / "INBOX.mbox", label="ham") == [GOOD]
    assert mails(tmp_path / "INBOX.mbox", label="spam") == [GOOD, OTHER]


@pytest.mark.parametrize("content", [emlx(GOOD)[:30], b"5\n" + GOOD, GOOD])
def test_an_emlx_of_the_wrong_length_is_refused(write, mails, content):
    [failure] = mails(write("1.emlx", content))
    assert "not the length of its mail" in failure


@pytest.mark.parametrize("name", ["box/cur/2.host:2,S", "box/2.eml"])
@pytest.mark.parametrize(
    "content",
    [
        ENCRYPTED,
        b"a:" + ENCRYPTED,
        b"Dovecot-LZ4\r*\x9b\xc5\0\1\0\0" + OTHER.replace(b"From", b"\nFrom"),
        b"-----BEGIN PGP MESSAGE-----\nVersion: 2\n\nhQEMA\n",
        b"\0" * 4096,
        b"3 V1275660208 N25022\n",
    ],
    ids=range(6),
)
def test_what_is_not_mail_is_skipped(write, mails, tmp_path, caplog, name, content):
    write(name.replace("2", "1", 1), GOOD)
    write(name, content)
    assert mails(tmp_path / "box", label="spam") == [GOOD]
    assert f"{name}: skipped, as it is not mail" in caplog.text


@pytest.mark.parametrize("format", ["eml", "mbox"])
def test_a_named_file_of_binary_data_is_a_failure(write, mails, format):
    [failure] = mails(write("a", ENCRYPTED), format=format)
    assert "binary data, not mail" in failure


def test_binary_data_in_a_mail_does_not_hide_it(write, mails, tmp_path):
    raw = b"From: \1\2\3\4\5\6\n\n" + ENCRYPTED
    assert mails(write("a.eml", raw)) == mails(write("box/cur/1", raw)) == mails(tmp_path / "box") == [raw]
