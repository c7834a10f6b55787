"""Mutate mails at random and check what must always hold.

`NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.mail.fuzz ROUNDS [SEED]` also catches
any access outside an array.
"""

import random
import sys

import msgspec

from streamnb.text.document import FIELD_CHARS, HEAD_CHARS, LINE_CHARS, TAIL_CHARS
from streamnb.text.mail import mail_id, parse_mail
from streamnb.text.marks import mark
from tests.mail.mails import HAM, crlf, html, mail, multipart, nested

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
    multipart("alternative", mail("a=C3=\n=A9", "Content-Transfer-Encoding: quoted-printable"), PAGE, FILE),
    mail(b"Subject: =?utf-8?b?w6k=?= =?koi8-r?q?=C1?=\n" + PAGE, "Content-Type: message/rfc822"),
    mail("+AOk-+2AA-", "From: =?utf-7?q?+2AA-?=", "Content-Type: text/html; charset=utf-7"),
    mail(b"\x1b$BL5\x1b(B", "Subject: \x1b$BL5", "Content-Type: text/plain; charset=iso-2022-jp"),
]
PIECES = [
    *(bytes([byte]) for byte in b"\0\n\r\t <>&\"'=/:;{}%\x1b\x80\xc3\xff"),
    *b"<!-- --> </ <a <b> &# &#x &amp =? ?= --cut <style> </style <title> <td>".split(),
    *b"style= href=// 9999999999".split(),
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
    raw = chance.choice(SEEDS)
    for _ in range(chance.randint(1, 8)):
        at, other = chance.randint(0, len(raw)), chance.choice(SEEDS)
        piece = chance.choice([*chance.sample(PIECES, 4), chance.randbytes(3), other[at : at + 40], b""])
        skipped = chance.choice([0, 0, 0, 0, 1, 1, 9, 9, len(raw)])
        raw = raw[:at] + piece * chance.choice([1] * 12 + [2, 1100]) + raw[at + skipped :]
    return raw


def check(raw):
    document = parse_mail(raw)
    msgspec.json.encode(document)
    assert len(document.text) <= HEAD_CHARS + TAIL_CHARS + 1
    assert max(len(document.subject), len(document.sender)) <= LINE_CHARS
    fields = (document.headers, document.markup, document.links, document.attachments, document.hidden)
    assert max(map(len, fields)) <= FIELD_CHARS
    assert parse_mail(crlf(raw)) == document
    assert mail_id(crlf(raw)) == mail_id(raw)

    head, body = mark(raw, ["X-Spam-Status: No"])
    assert raw.endswith(body)
    assert b"\nx-spam-flag:" not in head.lower()
    assert mail_id(head + body) == mail_id(raw)
    assert parse_mail(head + body).same_message(document)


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
