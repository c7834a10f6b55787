"""CPU microseconds for each message: streamnb, the floor of parsing alone, bogofilter and river.

The corpus is repeated under new ids. streamnb and bogofilter run as processes that read a file, less
the cost of a run on two messages. Each figure is the least of a few rounds, which are interleaved.
"""

import argparse
import base64
import email
import itertools
import json
import mailbox
import tempfile
from pathlib import Path

from river import feature_extraction, naive_bayes

from benchmarks.streams import STREAMNB, cost, read_corpus, timed, unlabelled, write_lines
from streamnb.intake.decoding import decode_record
from streamnb.intake.parsing import Parser


def as_mail(record):
    if "text" in record:
        return f"Content-Type: text/plain; charset=utf-8\n\n{record['text']}\n".encode()
    return base64.b64decode(record["raw_b64"])


def as_text(record):
    """What a user of river would give it: the sender, the subject and the text parts."""
    if "text" in record:
        return record["text"]
    mail = email.message_from_bytes(as_mail(record))
    parts = (part.get_payload(decode=True) for part in mail.walk() if part.get_content_maintype() == "text")
    return " ".join([str(mail["from"]), str(mail["subject"]), *(part.decode("latin-1") for part in parts)])


def streamnb(records, folder):
    inputs = {"learn": records, "score": map(unlabelled, records)}
    return [
        cost([*STREAMNB, job, "--db", folder / "db", write_lines(folder / "in.jsonl", lines)]).cpu
        for job, lines in inputs.items()
    ]


def bogofilter(records, folder):
    def run(flag, labels):
        box = mailbox.mbox(folder / flag)
        for record in records:
            if record["label"] in labels:
                box.add(as_mail(record))
        box.close()
        return cost(["bogofilter", "-C", "-d", folder, "-M", flag, "-I", folder / flag]).cpu

    return [run("-s", ["spam"]) + run("-n", ["ham"]), run("-TT", ["spam", "ham"])]


def river(records, folder):
    model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    learning = timed(lambda record: model.learn_one(as_text(record), record["label"]), records)
    return [learning, timed(lambda record: model.predict_proba_one(as_text(record)), records)]


def floor(records, folder):
    """JSON, base64, MIME and HTML, with no model."""
    lines = [json.dumps(record).encode() for record in records]
    parse = Parser(multiclass=False).message
    return 2 * [timed(lambda line: parse(decode_record(line)), lines)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--messages", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    once = read_corpus(arguments.corpus)
    many = [{**r, "id": str(n)} for n, r in zip(range(arguments.messages), itertools.cycle(once))]
    two = list({record["label"]: record for record in once}.values())
    systems = {streamnb: many, floor: once, bogofilter: many, river: once}
    runs = {(system, size): [] for system in systems for size in ("two", "all")}
    for _, (system, size) in itertools.product(range(arguments.rounds), runs):
        with tempfile.TemporaryDirectory() as folder:
            runs[system, size].append(system(two if size == "two" else systems[system], Path(folder)))
    for system, records in systems.items():
        start_up, whole = (map(min, zip(*runs[system, size], strict=True)) for size in ("two", "all"))
        learn, score = (round(1e6 * (w - s) / len(records), 1) for w, s in zip(whole, start_up, strict=True))
        print(json.dumps({"system": system.__name__, "learn_us": learn, "score_us": score}))


if __name__ == "__main__":
    main()
