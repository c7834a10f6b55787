"""The benchmark of faults, with each fault once."""

import json

from benchmarks import kafka_faults, kafka_rig


def test_nothing_is_lost_or_doubled_and_all_digests_agree(tmp_path):
    faults = len(kafka_rig.FAULTS)
    result = kafka_faults.run(tmp_path, seed=1, messages=7000, labels=1400, faults=faults, routes=True)
    assert all(result["checks"].values()), json.dumps(result)
