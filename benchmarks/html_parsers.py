"""What ready-made HTML5 parsers cost beside streamnb's own. It needs `pip install turbohtml`.

streamnb's figures are for all of reading a page, with styles, links and layout. A library's are for parsing
alone. It gets a costly page only up to the 400,000th `<`, which is as near as a caller can come to the
limit on elements.
"""

import argparse
import base64
import email
import multiprocessing
import resource
from pathlib import Path

import turbohtml
from selectolax.lexbor import LexborHTMLParser

from benchmarks.streams import read_corpus, timed
from streamnb.mail.bodies import TEXT_BYTES
from streamnb.mail.html.page import MAX_ELEMENTS, read_page
from streamnb.mail.parser import warm_up
from streamnb.mail.work_limit import Budget
from tests.mail.shapes import PAGE, SHAPES

COSTLY = ("nested tags", "nested tables", "misnested tags", "reopened tags", "distinct attributes")
MOST_SECONDS, MOST_BYTES = 10, 2**30


def streamnb(source):
    read_page(source, Budget(len(source)))


def turbohtml_tree(source):
    return turbohtml.parse(source, positions=False)


def turbohtml_walked(source):
    """The least that the cascade would have to take from the tree."""
    return [
        (node.parent, node.tag, node.attrs.copy())
        if type(node) is turbohtml.Element
        else (node.parent, node.text)
        for node in turbohtml_tree(source).descendants
    ]


def turbohtml_tokens(source):
    for token in turbohtml.tokenize(source):
        _ = token.tag, token.attrs, token.data


def lexbor_tree(source):
    return LexborHTMLParser(source)


def report_capped(read, source):
    """Runs in a process of its own, which the system ends if it takes too long."""
    mapped, resident = (
        int(n) * resource.getpagesize() for n in Path("/proc/self/statm").read_text().split()[:2]
    )
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MOST_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS,) * 2)
    try:
        spent = timed(read, [source])
    except Exception as error:  # Each library has its own for a lack of memory.
        print(f"{type(error).__name__} under a cap of {MOST_BYTES >> 20} MiB", flush=True)
    else:
        added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - resident
        print(f"{spent:.2f} s, {added >> 20} MiB", flush=True)


def compare_costly_pages():
    for shape in COSTLY:
        whole = SHAPES[shape](TEXT_BYTES).removeprefix(PAGE).decode()
        cut = "<".join(whole.split("<", MAX_ELEMENTS + 1)[: MAX_ELEMENTS + 1])
        for read in (streamnb, turbohtml_tree, turbohtml_tokens, lexbor_tree):
            print(shape, read.__name__, sep="\t", end="\t", flush=True)
            source = whole if read is streamnb else cut
            child = multiprocessing.get_context("fork").Process(target=report_capped, args=(read, source))
            child.start()
            child.join()
            if child.exitcode:
                print(f"ended by signal {-child.exitcode} under a cap of {MOST_SECONDS} s")


def compare_corpus(path):
    mails = (email.message_from_bytes(base64.b64decode(record["raw_b64"])) for record in read_corpus(path))
    parts = (part for mail in mails for part in mail.walk() if part.get_content_type() == "text/html")
    pages = [part.get_payload(decode=True).decode("latin-1") for part in parts]
    for read in (streamnb, turbohtml_tree, turbohtml_walked, turbohtml_tokens, lexbor_tree):
        least = min(timed(read, pages) for _ in range(5))
        print(f"{len(pages)} pages", read.__name__, f"{1e6 * least / len(pages):.0f} µs each", sep="\t")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    arguments = parser.parse_args()
    warm_up()
    compare_costly_pages()
    compare_corpus(arguments.corpus)


if __name__ == "__main__":
    main()
