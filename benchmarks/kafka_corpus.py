"""Send a labelled corpus through a real broker, and compare the model with embedded mode's.

python -m benchmarks.kafka_corpus CORPUS.jsonl[.xz]

It goes twice: as labels with their content, and as messages followed by labels with only an id.
STREAMNB_TEST_KAFKA names a broker to use instead of starting one.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.streams import read_corpus
from streamnb.data.settings import ModelSettings
from tests.kafka.broker import some_broker
from tests.kafka.embedded import embedded_digest
from tests.kafka.pipeline import Pipeline, eventually


def without(records, *fields):
    return [{name: value for name, value in record.items() if name not in fields} for record in records]


def through_kafka(servers, records, labels):
    with tempfile.TemporaryDirectory() as folder, Pipeline(servers, folder) as pipeline:
        answers = pipeline.create().watch()
        replicas = [pipeline.serve(role, "--role", role) for role in ("scorer", "labeler")]
        eventually(lambda: replicas[1].logged("labeler is active"), 300)
        begun = time.monotonic()
        pipeline.send("messages", without(records, "label"))
        verdicts = answers.wait("verdict", len(records))
        pipeline.send("feedback", labels)
        last = answers.wait("receipt", len(records))[-1]
        seconds = time.monotonic() - begun
        eventually(lambda: replicas[0].status().model == replicas[1].status().model >= last["model"])
        return {
            "without_verdict": len({r["id"] for r in records} - {verdict["id"] for verdict in verdicts}),
            "dead_letters": len(pipeline.watch("dead-letters").poll()),
            "digests": sorted({replica.status().digest for replica in replicas}),
            "seconds": round(seconds, 1),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    records = read_corpus(parser.parse_args().corpus)
    digest = embedded_digest(without(records, "label") + records, memory=ModelSettings.memory)
    with some_broker() as servers:
        runs = {
            "with_content": through_kafka(servers, records, records),
            "by_id": through_kafka(servers, records, without(records, "text", "raw_b64")),
        }
    same = all(run["digests"] == [digest] and not run["without_verdict"] for run in runs.values())
    print(json.dumps({"records": len(records), "embedded_digest": digest, **runs, "same": same}, indent=2))
    sys.exit(not same)


if __name__ == "__main__":
    main()
