"""A shadow beside the live scorers, compare, and the names of configurations."""

import signal
import time
from contextlib import contextmanager
from dataclasses import asdict
from math import inf
from types import SimpleNamespace

import pytest

from streamnb.data.settings import ModelSettings, Settings
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb_consumers.cluster import one_off, replica_status
from streamnb_consumers.replica.configuration import Configuration
from streamnb_consumers.shadow.backlog import Backlog
from streamnb_consumers.shadow.shadow_service import ShadowService
from tests.command import streamnb
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.foreign import ROUTES, Foreign, comment
from tests.kafka.pipeline import MEMORY, eventually
from tests.synthetic import labelled, unlabelled


@contextmanager
def shadow(pipeline, name, start, kafka=None, model=None, **settings):
    with (
        Engine(
            pipeline.folder / f"{name}.db", Settings(**settings), model=model or {"memory": MEMORY}
        ) as engine,
        ShadowService(engine, kafka or pipeline.settings, name, start) as service,
    ):
        eventually(lambda: service.error or not service.problem(), what=service.problem)
        yield service
        assert service.error is None


def by_id(verdicts):
    return {v["id"]: v for v in verdicts if v["type"] == "verdict"}


def test_a_replay_of_the_past_knows_what_live_knew_and_compare_says_who_was_right(bare):
    foreign = Foreign(bare)
    settings = foreign.describe()
    with bare.running(kafka=settings) as live:
        live.label(as_records(labelled(40, seed=1, prefix="taught")))
        records = labelled(120)
        for number, some in enumerate((records[:40], records[40:80], records[80:])):
            if number == 1:
                begin = time.time()
                time.sleep(0.01)  # timestamps are in whole milliseconds
            foreign.send({"value": comment(r["id"], r["text"]), "key": r["id"]} for r in some)
            foreign.drained()
            live.label(as_records([{"id": r["id"], "label": r["label"]} for r in some[:30]]))
        kinds = ("verdicts", "feedback", "labels", "dead-letters", *ROUTES.values())
        foreign.send([b"bad"])
        foreign.drained()
        digest = live.status().digest
    before = {kind: len(bare.records(kind)) for kind in kinds}

    thresholds = ("--accept-below", 0.9, "--reject-above", 0.9, "--memory", MEMORY)
    served = bare.serve("s", "--pipeline", foreign.file, "--shadow", "s", "--start", begin, *thresholds)
    foreign.drained("shadow.s")
    eventually(lambda: served.status().digest == digest)
    assert served.stop(signal.SIGTERM) == 0
    assert {kind: len(bare.records(kind)) for kind in kinds} == before
    old, new = by_id(bare.watch().poll()), by_id(bare.watch("shadow.s").poll())
    assert new.keys() == {r["id"] for r in records[40:]}
    assert all((v["model"], v["score"]) == (old[id]["model"], old[id]["score"]) for id, v in new.items())
    assert all(v["version"] == old[id]["version"] and v["decided_by"] for id, v in new.items())

    [found] = streamnb("compare", *bare.options, "--shadow", "s").records
    differing = [r for r in records[40:] if old[r["id"]]["action"] != new[r["id"]]["action"]]
    judged = [r for r in differing if r in records[40:70] + records[80:110]]
    right = sum(new[r["id"]]["action"] == {"spam": "reject", "ham": "accept"}[r["label"]] for r in judged)
    assert (found["messages"], found["labelled"], found["already_learned"]) == (80, 60, 0)
    assert found["disagreements"] == len(differing) and right > 0
    assert (found["new"]["right"], found["old"]["right"]) == (right, len(judged) - right)
    assert (
        found["new"]["name"] == f"s ({new['m40']['config']})" and new["m40"]["config"] != old["m40"]["config"]
    )


@pytest.mark.parametrize("shortened", [False, True])
def test_a_shadow_may_have_another_model_and_teaches_nothing_and_never_goes_live(pipeline, shortened):
    live = pipeline.replica()
    live.label(as_records(taught := labelled(50)))
    if shortened:
        one_off.shorten(pipeline.settings)
    pipeline.send("messages", [{"id": "before", "text": "hello"}])
    with shadow(pipeline, "nb", "latest", model={"model": "multinomial"}) as service:
        pipeline.send("messages", [{"id": "after", "text": "win"}, more := labelled(1, prefix="more")[0]])
        [verdict] = pipeline.watch("shadow.nb").wait("verdict")
        assert verdict["id"] == "after" and verdict["model"] >= 50
        eventually(lambda: service.status().digest == embedded_digest([*taught, more], model="multinomial"))
        with pytest.raises(InputError, match="shadow"):
            service.label(as_records(taught[:1]))

        def reported():
            found = replica_status.replicas(pipeline.settings)
            positions = [replica["model"] for replica in found["replicas"]]
            return positions == [live.status().model] * 2 and found

        found = eventually(reported)
    assert found["agree"] and len({replica["digest"] for replica in found["replicas"]}) == 2
    [own] = [replica for replica in found["replicas"] if replica["role"] == "shadow"]
    assert (own["shadow"], own["options"], own["config"]) == ("nb", "--model multinomial", verdict["config"])
    assert len(pipeline.records("feedback")) == 2 + shortened
    assert "is a shadow's" in pipeline.refusal("nb", model={"memory": 64})


def test_scorers_with_other_thresholds_do_not_agree_and_their_verdicts_say_whose_they_are(pipeline):
    first = pipeline.replica("a", "scorer")
    with pipeline.running("b", "scorer", reject_above=0.9):
        eventually(lambda: len(replica_status.replicas(pipeline.settings)["replicas"]) == 2)
        found = replica_status.replicas(pipeline.settings)
        assert (found["agree"], found["differ"]) == (False, ["configurations"])
        options = {replica["options"]: replica["config"] for replica in found["replicas"]}
        assert options.keys() == {"--memory 4", "--reject-above 0.9 --memory 4"}
    assert replica_status.replicas(pipeline.settings)["agree"]
    pipeline.send("messages", unlabelled(labelled(1)))
    assert pipeline.watch().wait("verdict")[0]["config"] == options["--memory 4"]
    assert first.score(as_records([{"text": "hi"}]))[0].config == options["--memory 4"]


def test_a_replica_that_was_refused_is_not_listed(pipeline):
    live = pipeline.replica()
    live.label(as_records(labelled(5)))
    assert "memory = 4" in pipeline.refusal("large", model={"memory": 8})
    names = eventually(lambda: [r["name"] for r in replica_status.replicas(pipeline.settings)["replicas"]])
    assert names == [live.status().kafka["replica"]]


def test_the_backlog_waits_for_the_slowest_partition_and_ignores_a_clock_that_is_ahead():
    backlog, times = Backlog(), {0: [1, 10**15, 5, 9], 1: [2, 6]}
    backlog.add([SimpleNamespace(partition=at, timestamp=t) for at in times for t in times[at]], 100)

    def take(before, unfinished):
        return [record.timestamp for record in backlog.take(before, unfinished)]

    assert (backlog.first(), take(inf, {2}), take(5, {0, 1})) == (1, [], [1, 2])
    assert (take(inf, {1}), take(inf, ())) == ([10**15, 5, 6], [9])


def test_every_setting_that_can_change_a_verdict_changes_the_name_of_the_configuration():
    others = {
        "label_rate",
        "remember",
        "remember_days",
        "hash_text",
        "park_hours",
        "checkpoint_seconds",
        "checkpoint_labels",
    }
    changed = {"base_rate": 0.5, "trust": ["mx.example.org"], "top": 2, "reviews_per_day": 200}
    changed["spam_header"] = "X-Spam: Yes"
    names = {Configuration.of(Settings(), ModelSettings(), None).name}
    for name, default in asdict(Settings()).items():
        if name not in others:
            value = changed.get(name) or (True if default is False else default / 2)
            found = Configuration.of(Settings(**{name: value}), ModelSettings(), None)
            assert found.name not in names and found.options.startswith(f"--{name.replace('_', '-')}")
            names.add(found.name)
