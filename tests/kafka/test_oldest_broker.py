"""Apache Kafka 2.4.1, which gives topics no ids."""

from streamnb_consumers.cluster import one_off, replica_status
from tests.kafka.broker import OldCluster
from tests.kafka.embedded import embedded_digest
from tests.kafka.foreign import Foreign, comment
from tests.kafka.pipeline import Pipeline, eventually
from tests.synthetic import labelled


def test_routing_labels_and_shortening_work_and_a_recreated_topic_is_noticed(tmp_path):
    labels = labelled(40)
    with OldCluster() as cluster, Pipeline(cluster.servers, tmp_path, replication_factor=1) as pipeline:
        foreign = Foreign(pipeline)
        foreign.create("decisions")
        feedback = (
            f'[feedback]\ntopic = "{pipeline.topic("decisions")}"\nfields = {{ id = "id", label = "label" }}'
        )
        settings = foreign.describe(source='start = "latest"', more=feedback)
        with pipeline.running(kafka=settings) as service:
            assert not service._follower.topics.labels.has_own_id
            foreign.send(comment(r["id"], r["text"]) for r in labels)
            foreign.drained()
            pipeline.send("decisions", labels[:20])
            eventually(lambda: service.status().model == 20)
            pipeline.send("feedback", labels[20:])
            eventually(lambda: service.status().digest == embedded_digest(labels))
            assert len(pipeline.records("held")) == 40
            assert one_off.shorten(pipeline.settings)["type"] == "shortened"
        with pipeline.running("b", kafka=settings) as second:
            assert second.status().digest == embedded_digest(labels)
        assert replica_status.replicas(pipeline.settings)["agree"]

        pipeline.admin.delete_topics([pipeline.topic("decisions")])
        eventually(lambda: pipeline.topic("decisions") not in pipeline.admin.list_topics())

        def created_again():
            """This release accepts that only once it has finished deleting."""
            answer = pipeline.admin.create_topics({pipeline.topic("decisions"): shape}, raise_errors=False)
            return answer["topics"][0]["error_code"] == 0

        shape = {"num_partitions": 1, "replication_factor": 1}
        eventually(created_again)
        assert "deleted and created again" in pipeline.refusal(kafka=settings)
