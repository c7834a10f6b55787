"""What a document holds of a mail's headers, charsets and MIME structure."""

import base64
import quopri
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from streamnb.data.document import FIELD_CHARS, LINE_CHARS, Document
from streamnb.mail.parser import mail_id, parse_mail
from tests.mail.mails import HAM, crlf, html, mail, multipart

PDF = mail("JVBERi0=", 'Content-Type: application/pdf; name="bill.pdf"', "Content-Transfer-Encoding: base64")


def test_a_plain_mail():
    raw = mail(
        "Hello\nthere\n", "FROM: Ann <a@example.org>", "Subject: Lunch\n\tat one", "X-Mailer:  Mutt\n 2"
    )
    assert parse_mail(raw) == Document(
        "Hello\nthere", "Lunch at one", "Ann <a@example.org>", "x-mailer: Mutt 2"
    )


@pytest.mark.parametrize("encoding", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(
    ("text", "codec", "declared"),
    [
        ("無料のプレゼント", "utf-8", "UTF-8"),
        ("無料のプレゼント", "iso2022_jp", "ISO-2022-JP"),
        ("①無料", "cp932", "Shift_JIS"),
        ("免費獎品", "gbk", "GB2312"),
        ("똠 무료", "cp949", "ks_c_5601-1987"),
        ("бесплатный приз", "koi8_r", '"KOI8-R"'),
        ("безкоштовний їжак", "koi8_u", "koi8-u"),
        ("бесплатный приз", "cp1251", "x-cp1251"),
        ("бесплатный приз", "mac_cyrillic", "x-mac-ukrainian"),
        ("รางวัลฟรี", "cp874", "dos-874"),
        ("פרס חינם", "iso8859_8", "iso-8859-8-i"),
        ("免費獎品", "big5", "x-x-big5"),
        ("€5 “free”", "cp1252", "iso-8859-1"),
        ("prix à gagner", "utf_7", "utf-7"),
        ("prix à gagner", "utf_16", "utf-16"),
        ("prix à gagner", "utf-8", "us-ascii"),
        ("prix à gagner", "cp1252", "no-such-charset"),
        ("prix à gagner", "utf-8", "zlib"),
        ("free-prize", "utf-8", "punycode"),
    ],
)
def test_every_charset_gives_the_same_text(text, codec, declared, encoding):
    wrap = {"8bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}[encoding]
    headers = f"Content-Type: text/plain; charset={declared}", f"Content-Transfer-Encoding: {encoding}"
    assert parse_mail(mail(wrap(text.encode(codec)), *headers)).text == text


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("KOI8-T", "ғалаба"),
        ("cp720", "جائزة"),
        ("cp737", "δώρο"),
        ("cp874", "รางวัล"),
        ("mac-croatian", "čaša"),
    ],
)
def test_a_charset_that_only_python_knows_is_read(label, text):
    assert parse_mail(mail(text.encode(label), f"Content-Type: text/plain; charset={label}")).text == text


@pytest.mark.parametrize(
    ("kind", "start", "codec"),
    [
        ("text/html", '<meta charset="windows-1251">', "cp1251"),
        ("text/html", "<META http-equiv=Content-Type content='text/html; charset=KOI8-R'>", "koi8_r"),
        ("text/html", '<?xml version="1.0" encoding="koi8-r"?>', "koi8_r"),
        ("text/html", "<!-- <meta charset=gbk> --><meta charset=koi8-r>", "koi8_r"),
        ("text/html; charset=koi8-r", "<meta charset=gbk>", "koi8_r"),
        ("text/plain; charset*=us-ascii''koi8-r", "", "koi8_r"),
        ("text/plain; charset*0=koi; charset*1=8-r", "", "koi8_r"),
        ("text/plain; charset=koi8-r", "\ufeff", "utf-16-be"),
    ],
)
def test_each_place_that_names_a_charset(kind, start, codec):
    assert parse_mail(mail(f"{start}приз".encode(codec), f"Content-Type: {kind}")).text == "приз"


PARTS = "--abcd\nContent-Transfer-Encoding: base64\n\nbHVuY2ggdG9kYXk=\n--abcd--\n"


@pytest.mark.parametrize(
    "raw",
    [
        mail(PARTS, 'Content-Type: multipart/mixed; boundary*0="ab"; boundary*1="cd"'),
        mail(PARTS, "Content-Type: multipart/mixed; boundary*=us-ascii''ab%63d"),
        mail(PARTS, 'Content-Type: multipart/mixed; a="; boundary=x"; boundary="abcd"; boundary=y'),
        mail(PARTS, 'Content-Type: Multipart/Mixed;\n\tBoundary="abcd "'),
        mail(PARTS.replace("abcd", 'a"b'), r'Content-Type: multipart/mixed; boundary="a\"b"'),
        mail(PARTS.replace("d\n", "d \t\n"), "Content-Type: multipart/mixed; boundary=abcd"),
        mail("lun=\nch=20today", "Content-Transfer-Encoding: Quoted-Printable"),
        mail("begin 644 a\n+;'5N8V@@=&]D87D \n \nend\n", "Content-Transfer-Encoding: x-uuencode"),
    ],
)
def test_mime_syntax_is_read_as_the_standard_library_reads_it(raw):
    shown = message_from_bytes(raw, policy=policy.default).get_body().get_content()
    assert parse_mail(raw).text == shown == "lunch today"


@pytest.mark.parametrize(
    "raw",
    [
        mail("lun= \t\nch today", "Content-Transfer-Encoding: quoted-printable"),
        mail("lun \nch today", "Content-Type: text/plain; format=flowed; delsp=yes"),
        mail(PARTS, "Content-Type: multipart/mixed (a comment); boundary=abcd (another)"),
        mail(PARTS, "Content-Type: multipart/mixed charset=utf-8 boundary=abcd"),
    ],
)
def test_syntax_that_mail_programs_accept(raw):
    assert parse_mail(raw).text == "lunch today"


def test_an_invitation_is_read_once_beside_the_alternative_that_is_shown():
    event = (
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:77\nSUMMARY;LANGUAGE=en:You won\n"
        'DESCRIPTION;ALTREP="cid:a":Claim\\, today\\nyour pri\n ze\nEND:VEVENT\nEND:VCALENDAR'
    )
    shown = multipart(
        "alternative", html("Invited"), mail(event, "Content-Type: text/calendar"), boundary="in"
    )
    raw = multipart("mixed", shown, mail(event, "Content-Type: application/ics; name=invite.ics"))
    assert parse_mail(raw).text == "Invited\nYou won\nClaim, today\nyour prize"


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("text/html; name=a.html", "<b>prize</b>"),
        ("application/octet-stream; name=a.HTM", "<b>prize</b>"),
        ("image/svg+xml", "<svg><text>prize</text></svg>"),
        ("text/plain; name=a.txt", "prize"),
        ("text/vcard", "BEGIN:VCARD\nVERSION:3.0\nNOTE:prize\nEND:VCARD"),
    ],
)
def test_an_attached_text_is_read_after_the_body(kind, content):
    file = mail(content, f"Content-Type: {kind}", "Content-Disposition: attachment")
    assert parse_mail(multipart("mixed", file, mail("see the file"))).text == "see the file\nprize"


def test_long_parts_do_not_push_out_a_short_one_between_them():
    padding = mail("agenda " * 5000)
    assert "the prize" in parse_mail(multipart("mixed", padding, mail("the prize"), padding + b"end")).text


def word(data, charset="UTF-8"):
    return f"=?{charset}?B?{base64.b64encode(data).decode()}?="


@pytest.mark.parametrize(
    "subject",
    [
        "Re: 無料です",
        "Re: " + "\n ".join(word("無料です".encode()[i : i + 4]) for i in (0, 4, 8)),
        "Re: " + " ".join(word(part.encode("iso2022_jp"), "iso-2022-jp") for part in ("無", "料", "です")),
        "=?us-ascii*en?q?Re:_?= " + word("無料です".encode("gbk"), "gb2312"),
    ],
)
def test_encoded_subjects(subject):
    assert parse_mail(mail("", f"Subject: {subject}")).subject == "Re: 無料です"


def test_a_raw_subject_is_in_the_charset_of_the_body():
    raw = "Subject: приз\nContent-Type: text/plain; charset=koi8-r\n\n".encode("koi8_r")
    assert parse_mail(raw).subject == "приз"


@pytest.mark.parametrize(
    "body", ["d2luIGEgcHJpemU", "d2lu!IGE\n*gcHJpemU=", "d2luIA==\nYSBwcml6ZQ==", "d2luIGEgcHJpemUgQ"]
)
def test_damaged_base64_is_read(body):
    assert parse_mail(mail(body, "Content-Transfer-Encoding: BASE64 ")).text == "win a prize"


def test_the_html_alternative_is_the_one_read():
    decoy, shown = mail("innocent"), multipart("related", html("<b>prize</b>"), PDF, boundary="cut2")
    for parts in ((decoy, shown), (shown, decoy)):
        document = parse_mail(multipart("alternative", *parts))
        assert (document.text, document.attachments) == ("prize", "application/pdf bill.pdf")
    assert parse_mail(multipart("alternative", decoy, html(""))).text == "innocent"


@pytest.mark.parametrize("encoding", ["7bit", "base64"])
def test_a_forwarded_mail_is_read(encoding):
    inner = b"Subject: You won\n" + html("<p>claim it")
    inner = base64.encodebytes(crlf(inner)) if encoding == "base64" else inner
    part = mail(inner, "Content-Type: message/rfc822", f"Content-Transfer-Encoding: {encoding}")
    assert parse_mail(multipart("mixed", mail("see this"), part)).text == "see this\nYou won\nclaim it"


def test_the_parts_of_a_digest_are_mails():
    assert parse_mail(multipart("digest", mail(mail("body", "Subject: one", "To: x")))).text == "one\nbody"


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b"", ""),
        (b"just some words", "just some words"),
        (b"Subject: no body", ""),
        (b"To: a\nnot a header\nCc: b\n\nbody", "not a header\nbody"),
        (mail("words", "Content-Type: multipart/mixed"), "words"),
        (mail("words", "Content-Type: multipart/mixed; boundary=never"), "words"),
        (
            mail("--b \n\none\n--bb\n--b\n\ncut of", "Content-Type: multipart/mixed; BOUNDARY = b"),
            "one\n--bb\ncut of",
        ),
        (
            mail("before\n--b\nno headers\n--b--\nafter", "Content-Type: multipart/x; boundary=b"),
            "no headers",
        ),
        (mail("words", "Content-Type: nonsense"), "words"),
        (mail("words", "Content-Transfer-Encoding: 7bit (not base64)"), "words"),
        (mail("words", "Content-Disposition: attachment"), "words"),
    ],
)
def test_damaged_structure_loses_no_text(raw, text):
    assert parse_mail(raw).text == text


def test_a_body_of_one_link_image_or_pdf_leaves_something_to_learn():
    assert parse_mail(html('<a href="https://win.example/x"></a>')).links == "win.example"
    image = multipart("related", html('<img src="cid:1">'), mail("R0lG", "Content-Type: image/gif"))
    assert (parse_mail(image).markup, parse_mail(image).attachments) == ('img src="cid:1"', "image/gif")
    assert (parse_mail(PDF).text, parse_mail(PDF).attachments) == ("", "application/pdf bill.pdf")


@pytest.mark.parametrize("name", ["a b;c.png", "счёт за январь " * 3 + ".exe"])
def test_file_names_as_the_standard_library_writes_them(name):
    message = EmailMessage()
    message.set_content("see attached")
    message.add_attachment(b"not shown", "image", "png", filename=name)
    document = parse_mail(message.as_bytes())
    assert (document.text, document.attachments) == ("see attached", f"image/png {name}")


def test_a_long_file_name_keeps_its_extension():
    raw = mail("", f"Content-Type: application/x-msdownload; name={'a' * 500}.exe")
    assert parse_mail(raw).attachments.endswith("aaa.exe")


@pytest.mark.parametrize("filler", [" ", "\n", " \t\n", "\u00a0", "\u200c\u00a0", "\u034f", "\u3000"])
def test_blank_padding_cannot_push_the_text_out(filler):
    padding = filler * 20_000
    text = parse_mail(mail(f"a{padding}the prize{padding}z")).text
    assert "the prize" in text
    assert len(text) <= len("a the prize z")


def test_relay_headers_do_not_crowd_out_the_rest():
    relays = [f"Received: from relay{n}.example {'by some.other.example ' * 30}" for n in range(30)]
    signature = "DKIM-Signature: d=example.org; b=" + "\n ".join(["Ab9/" * 17] * 6) + "; s=one"
    document = parse_mail(mail("", signature, *relays, "X-Mailer: Bulk 9", f"Subject: {'long ' * 500}"))
    assert len(document.headers) <= FIELD_CHARS
    assert len(document.subject) == LINE_CHARS
    assert document.headers.startswith("dkim-signature: d=example.org; b= ; s=one\n")
    assert document.headers.endswith("x-mailer: Bulk 9")


MARKS = (
    b"From ann@example.org Mon Jan  5 10:00:00 2026\nX-Envelope-From: <ann@example.org>\n"
    b"x-spam-status: Yes,\n\tscore=9\nX-Rspamd-Score: 9\nX-Bogosity: Spam\nStatus: RO\nX-Status: A\n"
    b"X-Keywords: Junk\nX-UID: 7\nX-Streamnb-Id: 0\nX-Mozilla-Status: 0001\nContent-Length: 5\n"
)


def test_marks_and_line_ends_do_not_reach_the_document():
    for variant in (
        MARKS + HAM,
        crlf(MARKS + HAM),
        crlf(crlf(HAM)),
        HAM.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + HAM,
    ):
        assert parse_mail(variant) == parse_mail(HAM)
    assert parse_mail(b"X-Statusline: 1\n" + HAM).headers.startswith("x-statusline: 1")


def test_the_id_survives_delivery():
    raw = HAM + b"From here on\n"
    delivered = b"Return-Path: <a@example.org>\nDelivered-To: bob\nReceived: from a\n\tby b\n" + raw
    variants = [
        delivered,
        crlf(delivered),
        MARKS + raw.replace(b"\nFrom ", b"\n>From ") + b"\n",
        raw.replace(b"\n\n", b"\nX-Spam-Status: No\n\n", 1),
        raw.replace(b"Subject: ", b"Subject:\n\t"),
    ]
    assert {mail_id(variant) for variant in variants} == {mail_id(raw)}


def test_a_borrowed_message_id_gives_another_id():
    changed = [
        HAM + b"more",
        *(HAM.replace(name, name + b"x") for name in (b"From: ", b"Subject: ", b"ID: ")),
    ]
    assert len({mail_id(raw) for raw in (HAM, *changed)}) == 5


def test_the_id_is_frozen():
    assert mail_id(b"From: a@example.org\nSubject: hi\n\nhello\n") == "c64c22279f8f6a6ff1852c88"


@pytest.mark.parametrize(
    "headers", [["X-Note: a" + "я" * 200], [f"X-{n:03}: a{'字' * 5}" for n in range(200)]]
)
def test_a_header_is_not_cut_inside_a_character(headers):
    listed = parse_mail(mail("text", "X-Town: Köln", *headers)).headers
    assert "x-town: Köln\n" in listed
    assert listed.splitlines()[-1].partition(" ")[2].strip("aя字") == ""
