"""One process of the service asks the machine reviewer. All messages are synthetic."""

from contextlib import ExitStack

from streamnb.review import reviewer
from tests.kafka.pipeline import agree, eventually, metric
from tests.reviewer.endpoint import Endpoint
from tests.synthetic import labelled, unlabelled


def test_the_labeler_in_charge_asks_and_its_standby_goes_on_with_the_same_budget(pipeline, monkeypatch):
    monkeypatch.setattr(reviewer, "_PAUSE_SECONDS", 0.1)
    verdicts, messages = pipeline.watch(), unlabelled(labelled(10))
    with Endpoint() as endpoint, ExitStack() as running:
        first = running.enter_context(pipeline.running("first", "labeler"))
        eventually(first.in_charge)
        scorer, second = pipeline.replica("scorer", "scorer"), pipeline.replica("second", "labeler")
        eventually(lambda: pipeline.members("labelers") == 2)  # both may ask while the charge changes hands
        eventually(lambda: first.in_charge() != second.in_charge())
        for service in (first, second, scorer):
            service.start_reviewer(endpoint.chat(), 5)
        pipeline.send("messages", messages[:3])
        verdicts.wait("revision", 3, decided_by="reviewer")
        agree(first, second, scorer)
        assert sorted(endpoint.texts) == sorted(message["text"] for message in messages[:3])

        running.close()
        eventually(second.in_charge)
        pipeline.send("messages", messages[3:])
        verdicts.wait("revision", 5, decided_by="reviewer")
        assert metric(second, "reviewer_calls_left") == 0
        assert len(endpoint.texts) == len(set(endpoint.texts)) == 5
