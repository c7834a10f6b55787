"""kill -9 at random moments of learning."""

import json
import random
import signal
import subprocess
import threading
import time
from contextlib import suppress

from streamnb import Filter
from tests import synthetic
from tests.command import STREAMNB, lines, streamnb
from tests.kafka.pipeline import eventually


def stream():
    """New labels, with corrections and forgets that follow far enough behind to cross checkpoints."""
    labels = synthetic.labelled(6000)
    records = []
    for n, record in enumerate(labels):
        records.append(record)
        if n >= 1500 and n % 5 == 0:
            old = labels[n - 1500]
            change = {"forget": True} if n % 10 else {"label": synthetic.OTHER[old["label"]]}
            records.append({"id": old["id"], **change})
    return records


def feed(child, records):
    with suppress(BrokenPipeError), child.stdin:
        for start in range(0, len(records), 25):
            child.stdin.write(lines(records[start : start + 25]))
            child.stdin.flush()
            time.sleep(0.03)


def checkpoint_of(db):
    with Filter(db, readonly=True) as reader:
        return reader.status().checkpoint


def test_no_acknowledged_label_is_lost_and_the_digest_is_that_of_an_unbroken_run(db):
    records = stream()
    with Filter(None, memory=8) as unbroken:
        positions = [receipt.model for receipt in unbroken.run(records)]
        expected = unbroken.status().digest
    assert positions == list(range(1, len(records) + 1))

    chance = random.Random(9)
    command = [*STREAMNB, "run", "--db", db, "--memory", "8", "--checkpoint-labels", "100", "-"]
    acknowledged = 0
    checkpoints = set()
    for turn in range(8):
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            feeder = threading.Thread(target=feed, args=(child, records[acknowledged:][:900]))
            feeder.start()
            receipts = [child.stdout.readline() for _ in range(chance.randint(1, 800))]
            if turn == 7:  # so that recovery starts from two checkpoints, however slowly they are written
                eventually(lambda: checkpoint_of(db) not in checkpoints)
            time.sleep(chance.random() * 0.02)
            child.send_signal(signal.SIGKILL)
            receipts += child.stdout.readlines()
            feeder.join()
        acknowledged += sum(
            line.endswith(b"\n") and json.loads(line)["type"] == "receipt" for line in receipts
        )
        with Filter(db, readonly=True) as recovered:
            assert recovered.verify().ok
            assert recovered.status().model >= acknowledged
            checkpoints.add(recovered.status().checkpoint)
    assert 0 < acknowledged < len(records)
    assert len(checkpoints) > 1

    streamnb("run", "--db", db, "-", input=lines(records[acknowledged:]))
    [status] = streamnb("status", "--db", db).records
    assert (status["digest"], status["model"]) == (expected, len(records))
