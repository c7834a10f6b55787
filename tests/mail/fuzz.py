"""Mutate mails at random and check what must always hold.

`python -m tests.mail.fuzz ROUNDS [SEED]` runs longer than the test does. The kernels check their bounds,
so an access outside an array shows as an `IndexError`.
"""

import random
import re
import sys

import msgspec

from streamnb.data.document import FIELD_CHARS, LINE_CHARS, TEXT_CHARS
from streamnb.mail.marks import mark
from streamnb.mail.parser import mail_id, parse_mail
from tests.mail.mails import HAM, crlf, html, mail, multipart, nested
from tests.mail.pages import generated

PAGE = html(
    "<!DOCTYPE html><title>T</title><style>.a,p#b{color:#fff;font:1px a}@media x{b{opacity:0}}</style>"
    "<body bgcolor=red><table><tr><td class=a>é&nbsp;&#x41;<a href='http://a.example/'>l</a><!-- c -->"
    '<p id=b style="color:rgba(1,2,3,.5);font-size:50%">無\u200b</table><script>1<2</script>'
)
FILE = mail("QUJD", "Content-Type: a/b; name*0*=utf-8''%C3%A9; name*1=x", "Content-Transfer-Encoding: base64")
SEEDS = [
    HAM,
    PAGE,
    PAGE,
    nested(3),
    html(
        "<base href=//b.example><style media=screen>@layer a{:root{--c:hsl(0 0% 99%)}}p:nth-child(2n+1 of"
        " .a),b:not(:has(>i))~[a^='b']{color:var(--c,oklch(1 0 0));top:calc(1em*-99);&>b{scale:0}}"
        "@supports (top:0) and (not (a:b)){@media (1px<=width),(aspect-ratio:1/2){*{clip-path:inset(50%)}}}"
        "</style><svg><text/></svg><form><details><b><p class=a>x</b><a href='/?u=https%3A//c.example'>y"
    ),
    mail(
        'BEGIN:VEVENT\nSUMMARY;A="b":c\\n\n d\nORGANIZER;CN=e:f\nX-ALT-DESC:<b>g',
        "Content-Type: text/calendar",
    ),
    mail("begin 644 a\n#86)C\nend", "Content-Transfer-Encoding: x-uuencode"),
    mail("see\n> From: a@b.example\n> Date: c\n> Subject: d\n\n> e www.f.example", "Subject: Fwd: d"),
    multipart("mixed", mail(" 3.5 BAYES_99"), mail(PAGE, "Content-Type: message/rfc822; x-spam-type=a")),
    multipart("alternative", mail("a=C3=\n=A9", "Content-Transfer-Encoding: quoted-printable"), PAGE, FILE),
    mail(b"Subject: =?utf-8?b?w6k=?= =?koi8-r?q?=C1?=\n" + PAGE, "Content-Type: message/rfc822"),
    mail("+AOk-+2AA-", "From: =?utf-7?q?+2AA-?=", "Content-Type: text/html; charset=utf-7"),
    mail(b"\x1b$BL5\x1b(B", "Subject: \x1b$BL5", "Content-Type: text/plain; charset=iso-2022-jp"),
]
PIECES = [
    *(bytes([byte]) for byte in b"\0\n\r\t <>&\"'=/:;{}%\x1b\x80\xc3\xff"),
    *b"<!-- --> </ <a <b> &# &#x &amp =? ?= --cut <style> </style <title> <td>".split(),
    *b"style= href=// 9999999999 ( ) [ , \\ * - 0 1e999 /* var( rgb( none !important".split(),
    *b"<table> </table> <tr> <p> </p> </b> <li> <svg> <template> </form> <select> <textarea>".split(),
    *(
        b"\n\n",
        b"\r\n",
        b"\nFrom ",
        b"\n>From ",
        b"\nX-Spam-Flag: YES\n",
        b"\n ",
        b"\xf0\x9f\x92\xb0",
        b"A" * 39,
    ),
]


def mutant(chance):
    raw = chance.choice(SEEDS) if chance.random() < 0.8 else html(generated(chance.randrange(10**6)))
    for _ in range(chance.randint(1, 8)):
        at, other = chance.randint(0, len(raw)), chance.choice(SEEDS)
        piece = chance.choice([*chance.sample(PIECES, 4), chance.randbytes(3), other[at : at + 40], b""])
        skipped = chance.choice([0, 0, 0, 0, 1, 1, 9, 9, len(raw)])
        raw = raw[:at] + piece * chance.choice([1] * 12 + [2, 1100]) + raw[at + skipped :]
    return raw


def check(raw):
    document = parse_mail(raw)
    msgspec.json.encode(document)
    assert len(document.text) <= TEXT_CHARS
    assert max(len(document.subject), len(document.sender)) <= LINE_CHARS
    fields = (document.headers, document.markup, document.links, document.attachments, document.hidden)
    assert max(map(len, (*fields, document.recipients))) <= FIELD_CHARS
    # The budget grows with a mail's size, so a copy may stop elsewhere.
    assert document.limit or parse_mail(crlf(raw)) == document
    assert mail_id(crlf(raw)) == mail_id(raw)

    head, start = mark(raw, {"X-Spam-Status": "No"})
    body = raw[start:]
    assert raw.endswith(body)
    assert not re.search(rb"\nx-spam-flag:(?![ \t]*yes\b)", head.lower())  # an earlier filter's YES stays
    assert mail_id(head + body) == mail_id(raw)
    assert document.limit or parse_mail(head + body).same_message(document)


def fuzz(rounds, seed=0):
    chance = random.Random(seed)
    for _ in range(rounds):
        raw = mutant(chance)
        try:
            check(raw)
        except Exception as error:
            error.add_note(f"the mail was {raw!r}")
            raise


if __name__ == "__main__":
    fuzz(*map(int, sys.argv[1:]))
