"""Synthetic mails."""

import random
from collections import Counter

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


def blatant(label, number, sender=None):
    """So plainly of its label that the ids and times that servers add cannot turn its verdict."""
    chance = random.Random(f"{label}{number}")
    others = Counter(synthetic.text(random.Random(0), synthetic.OTHER[label], 3000).split())
    own = Counter(synthetic.text(random.Random(0), label, 3000).split())
    words = [word for word, count in own.items() if count > 10 + 3 * others[word]]
    return mail(
        "".join(" ".join(chance.sample(words, 10)) + "\n" for _ in range(4)),
        f"From: {sender or ('ann' if label == 'ham' else f'u{number}s') + '@example.org'}",
        f"Subject: {' '.join(chance.sample(words, 4))}",
        "Date: Mon, 05 Jan 2026 10:00:00 +0000",
        f"Message-ID: <{label}{number}@example.org>",
    )


def gazette(issue):
    """A newsletter that the trained filter is sure is good."""
    text = blatant("ham", 0, "gazette@allotments.example").replace(b"<ham0@", b"<issue%d@" % issue)
    return text + b"The allotment society gazette, issue %d\n" % issue


def as_delivered(raw, number):
    """With the headers that the tests' Postfix and Dovecot add."""
    user, id = ("ann", "bob", "cleo")[number % 3], random.Random(raw).getrandbits(40)
    trace = (
        "Return-Path: <sender@example.org>\n"
        f"Delivered-To: {user}@example.test\n"
        f"Received: from mx.example.test ([127.0.0.1]) by mx.example.test with LMTP id {id:x}\n"
        f"\t(envelope-from <sender@example.org>) for <{user}@example.test>; Mon, 05 Jan 2026 10:00:00 +0000\n"
        "Received: from client.example.test (unknown [192.0.2.1])\n"
        f"\tby mx.example.test (Postfix) with ESMTP id {id:X}; Mon, 05 Jan 2026 10:00:00 +0000 (UTC)\n"
    )
    return trace.encode() + raw


def vouched(raw, server="mx.example.test"):
    return f"Authentication-Results: {server}; dmarc=pass header.from=example.org\n".encode() + raw


def crlf(raw):
    return raw.replace(b"\n", b"\r\n")


FORGED = b"X-Spam-Flag: NO\nX-Spam-Status: Yes, score=99.0 required=5.0\nX-Streamnb-Id: 1\n" * 2
"""Marks that must all go. `X-Spam-Flag: YES` is not one, since it may be an earlier filter's."""
SPAM, HAM = letter("spam", -1), letter("ham", -1)
