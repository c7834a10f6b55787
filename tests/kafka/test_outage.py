"""A broker that goes down and comes back."""

import signal
import threading

import pytest

from streamnb.errors import UnavailableError
from tests.kafka.broker import Cluster
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import Pipeline, eventually
from tests.synthetic import labelled


def test_with_the_broker_down_scoring_goes_on_and_the_consumers_resume(tmp_path):
    labels = labelled(101)
    with Cluster() as cluster, Pipeline(cluster.servers, tmp_path) as pipeline:
        service = pipeline.replica(kafka=pipeline.changed(label_seconds=3))
        pipeline.send("feedback", labels[:100])
        eventually(lambda: service.engine.position == 100)
        cluster.stop(how=signal.SIGTERM)

        [verdict] = service.score(as_records([{"id": "meanwhile", "text": "win a cash prize"}]))
        assert (verdict.label, verdict.model, service.problem()) == ("spam", 100, None)
        with pytest.raises(UnavailableError):
            service.label(as_records(labels[100:]))
        threads = threading.active_count()
        with pipeline.running("late", ready=False) as late:
            eventually(lambda: "cannot reach Kafka" in late.problem())
            with pytest.raises(UnavailableError, match="cannot reach Kafka"):
                late.label(as_records(labels[100:]))
        eventually(lambda: threading.active_count() <= threads)
        eventually(lambda: service.registry.get_sample_value("streamnb_kafka_up") == 0)
        late = pipeline.replica("late", "scorer", ready=False)

        cluster.start()
        cluster.wait()
        pipeline.send("messages", [{"id": "afterwards", "text": "hello"}])
        pipeline.send("feedback", [labels[100], {"id": "meanwhile", "label": "spam"}])
        pipeline.watch().wait("verdict", id="afterwards")
        eventually(
            lambda: sum(service.status().labels.values()) == 102 and not service.status().kafka["trouble"]
        )
        eventually(lambda: late.status().digest == service.status().digest)
        assert late.problem() is None and late.error is None
