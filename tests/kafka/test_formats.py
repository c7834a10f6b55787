"""The label log that each format's first release wrote must replay for ever."""

import json
from typing import get_args

import pytest

from streamnb.engine.log import Entry
from streamnb_consumers.batches import FORMAT_VERSION
from tests.kafka.formats.freeze import FOLDER, state


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_replica_replays_the_frozen_log(pipeline, version):
    pipeline.send("labels", (FOLDER / f"labels-{version}.jsonl").read_bytes().splitlines())
    expected = json.loads((FOLDER / f"labels-{version}.expected.json").read_text())
    assert expected["actions"] == {"spam": "reject", "ham": "accept"}
    assert state(pipeline.replica(role="scorer")) == expected


def test_the_latest_frozen_log_has_every_kind_of_entry():
    batches = map(json.loads, (FOLDER / f"labels-{FORMAT_VERSION}.jsonl").read_bytes().splitlines())
    kinds = {entry["type"] for batch in batches for entry in batch["entries"]}
    assert kinds == {kind.__name__.lower() for kind in get_args(Entry)}
