"""What Kafka mode adds to /metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_DELAY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"streamnb_{name}", meaning, labels, registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"streamnb_{name}", meaning, labels, registry=registry)

        def delay(name: str, meaning: str) -> Histogram:
            return Histogram(f"streamnb_{name}", meaning, buckets=_DELAY_BUCKETS, registry=registry)

        self.up = gauge("kafka_up", "Whether the cluster answered the last check")
        self.consumer_lag = gauge("consumer_lag", "Records that the group has yet to commit", "topic")
        self.label_lag = gauge("label_lag", "Records of the label log that this replica has yet to apply")
        self.active_labeler = gauge("active_labeler", "Whether this process reads the feedback topic")
        self.shortening_failed = gauge("shortening_failed", "Whether the last try to shorten the log failed")
        self.dead_letters = counter("dead_letters", "Records that got a dead letter")
        self.stalled = gauge("kafka_stalled", "Whether a job keeps failing although the cluster answers")
        self.skipped = counter("skipped_records", "Records that expired before they were read", "topic")
        self.unrouted = counter("unrouted_records", "Records or revisions that did not reach their route")
        self.passed = counter("passed_records", "Tombstones and other events that were not for scoring")
        self.ignored_feedback = counter("ignored_feedback", "Mapped feedback records that hold no label")
        self.interruptions = counter("kafka_interruptions", "Times that a worker had to reconnect", "worker")
        self.unannounced = counter("unannounced_verdicts", "HTTP and spamd verdicts that never reached Kafka")
        self.verdict_delay = delay(
            "verdict_delay_seconds", "From the oldest message of a batch to its verdict"
        )
        self.index_delay = delay("index_delay_seconds", "From a verdict until this labeler remembers it")
        self.label_delay = delay("label_delay_seconds", "From a write to the label log to its effect here")
