"""Mails of any size whose shape is costly to parse.

`python -m tests.mail.shapes MIB` parses each under a cap on memory, and prints its CPU time and
the limit that it reached.
"""

import base64
import resource
import sys
import time
from pathlib import Path

from streamnb.mail.parser import mail_id, parse_mail, warm_up
from tests.mail.mails import html, mail, multipart

ROOM = 6
"""The cap, in multiples of the size, on what a parse may add to the process; and 128 MiB for tables."""


def repeated(start, unit):
    return lambda size: start + unit * ((size - len(start)) // len(unit))


def numbered(start, unit, end=b""):
    return lambda size: start + b"".join(unit % n for n in range(size // len(unit % size))) + end


def deep(size):
    start = b"".join(b"Content-Type: multipart/mixed; boundary=b%d.\n\n--b%d.\n" % (n, n) for n in range(32))
    return repeated(start + b"\n", b"\n--b")(size)


def styled(size):
    page = html("".join(f'<p class="a b" style="color:#{n:03x};font:1px a">x' for n in range(1000)))
    return multipart(
        "mixed", *(page.replace(b"px a", b"px %d" % n) for n in range(size // (len(page) + 4000)))
    )


def forwarded(size):
    raw = b"\n" + b"a=\n" * (size // 300)
    while len(raw) < size // 2:
        raw = mail(
            base64.encodebytes(raw), "Content-Type: message/rfc822", "Content-Transfer-Encoding: base64"
        )
    return raw


PAGE, PARTS = html(""), b"Content-Type: multipart/mixed; boundary=b\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
WRAPPED = b"--b\nContent-Type: message/rfc822\n" + BASE64
SHAPES = {
    "words": repeated(b"\n", "word 💰\r\n".encode()),
    "attachment": repeated(b"Content-Type: application/pdf\n" + BASE64, b"QUJD" * 19 + b"\r\n"),
    "padded base64": repeated(BASE64, b"QQ=="),
    "carriage returns": repeated(b"\n", b"\r"),
    "quoted From": repeated(b"\n", b"\n>From "),
    "quotes": repeated(b"\n>From \n", b">"),
    "nested tags": repeated(PAGE, b"<div>"),
    "nested tables": repeated(PAGE, b"<table><td>"),
    "misnested tags": repeated(PAGE, b"<a><div><b></a>"),
    "quoted lines": repeated(PAGE + b"<blockquote>", b"<p>x"),
    "stray end tags": repeated(PAGE + b"<b>" * 1000, b"</i>"),
    "open comments": repeated(PAGE, b"<!--"),
    "attributes": repeated(PAGE + b"<a ", b"href=//a id=b "),
    "distinct attributes": numbered(PAGE + b"<a", b" a%d", b">"),
    "entities": repeated(PAGE, b"&CounterClockwiseContourIntegra"),
    "style sheets": repeated(PARTS, b"--b\n" + html("<style>" + "a,b,.c{color:red}" * 4000 + "\n")),
    "selectors": repeated(PAGE + b"<style>" + b"b:has(b) b~b{top:0}" * 5000 + b"</style>", b"<b>x"),
    "variables": repeated(PAGE + b"<style>*{--a:var(--a)var(--a);top:var(--a)}</style>", b"<b>x</b>"),
    "brackets": repeated(PAGE + b"<p style=top:", b"calc("),
    "nested rules": repeated(PAGE + b"<p><style>", b"&,&{top:0;"),
    "reopened tags": repeated(PAGE + b"".join(b"<p><b color=%d>" % n for n in range(700)), b"<p>x"),
    "redirectors": repeated(PAGE + b"<a href=//a.example/", b"?u=http%253A//a.example&"),
    "invitation": repeated(b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR\n", b'NOTE;a=":\n'),
    "quoted forward": repeated(b"Subject: Fwd: a\n\n", b"> a: b\n> > > >\n>\n"),
    "parameters": repeated(PARTS, b"--b\nContent-Type: a/b" + b" (a=" * 2000 + b"\n\n"),
    "distinct styles": styled,
    "near boundaries": repeated(PARTS, b"--b-\n"),
    "deep near boundaries": deep,
    "wrapped forwards": forwarded,
    "many forwards": repeated(PARTS, WRAPPED + b"CgoK" * 50_000 + b"\n"),
    "encoded words": repeated(PARTS, b"--b\nContent-Type: a/b; name=" + b"=?a?b?QQ?=" * 1400 + b"\n\n"),
    "part headers": repeated(PARTS, b"--b\n" + b"x:\n" * 300_000 + b"\n"),
    "too many parts": repeated(PARTS, b"--b\n"),
    "too deep": repeated(b"", b"Content-Type: message/rfc822\n\n"),
    "too long a header": repeated(b"Subject: ", b"a"),
}


def main(size):
    warm_up()
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    for name, shape in SHAPES.items():
        raw = shape(size)
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + ROOM * size + 2**27, hard))
        begun, limit = time.process_time(), parse_mail(raw).limit
        mail_id(raw)
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        print(f"{name}\t{time.process_time() - begun:.2f}\t{limit}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) * 2**20)
