"""Synthetic mails."""

import random

from tests import synthetic


def mail(body, *headers):
    body = body.encode() if isinstance(body, str) else body
    return "".join(f"{header}\n" for header in headers).encode() + b"\n" + body


def html(source):
    return mail(source, "Content-Type: text/html; charset=utf-8")


def multipart(subtype, *parts, boundary="cut"):
    body = b"".join(b"--%s\n%s\n" % (boundary.encode(), part) for part in parts)
    return mail(
        body + b"--%s--\n" % boundary.encode(), f'Content-Type: multipart/{subtype}; boundary="{boundary}"'
    )


def nested(depth):
    inside = mail("the core")
    for level in range(depth):
        inside = multipart("mixed", inside, boundary=f"level{level}")
    return inside


def letter(label, number=0):
    """A complete mail whose words are typical of its label."""
    chance = random.Random(f"{label}{number}")
    return mail(
        "".join(synthetic.text(chance, label, 12) + "\n" for _ in range(5)),
        f"From: {'offers' if label == 'spam' else 'ann'}@example.org",
        "To: bob@example.test",
        f"Subject: {synthetic.text(chance, label, 4)}",
        "Date: Mon, 05 Jan 2026 10:00:00 +0000",
        f"Message-ID: <{chance.getrandbits(64):x}@example.org>",
    )


def newsletter(issue):
    """Good mail to the trained filter. Its issues differ in a few words."""
    return mail(
        letter("ham", -2).partition(b"\n\n")[2] + b"The allotment society gazette, issue %d\n" % issue,
        "From: gazette@allotments.example",
        "Subject: The allotment society gazette",
        "Date: Mon, 05 Jan 2026 10:00:00 +0000",
        f"Message-ID: <issue{issue}@allotments.example>",
    )


def vouched(raw, server="mx.example.test"):
    return f"Authentication-Results: {server}; dmarc=pass header.from=example.org\n".encode() + raw


def crlf(raw):
    return raw.replace(b"\n", b"\r\n")


FORGED = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=99.0 required=5.0\nX-Streamnb-Id: 1\n" * 2
SPAM, HAM = letter("spam", -1), letter("ham", -1)
