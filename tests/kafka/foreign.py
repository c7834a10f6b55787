"""A pipeline that was there before streamnb: its topics and schema, written to with Confluent's client."""

import json

from confluent_kafka import Producer

from streamnb_consumers.client.admin import Admin
from streamnb_consumers.cluster.topics import described
from tests.kafka.pipeline import eventually

ROUTES = {"accept": "clean", "review": "held", "reject": "spam"}
FIELDS = 'id = "event"\ntext = "payload.body"\n'


def comment(id, text, **more):
    return json.dumps({"event": id, "payload": {"body": text}, **more}).encode()


def as_sent(record, added=0):
    """What routing must leave as it is."""
    return record.key, record.value, record.timestamp, record.headers[: len(record.headers) - added]


def compacted(records):
    """What is left of a topic's records once it is compacted."""
    return {key: value for key, value in {r.key: r.value for r in records}.items() if value is not None}


def route_checks(sent, routed):
    """What must hold between the records of the input and of the routes, whatever went wrong on the way."""

    def whole(record, added=0):
        *parts, headers = as_sent(record, added)
        return *parts, *headers

    given = set(map(whole, sent))
    copies = [(action, r) for action, records in routed.items() for r in records if r.value is not None]
    passed = {whole(record, added_to(record)) for _, record in copies}
    return {
        "none is missing from the routes": given <= passed,
        "key, value, timestamp and headers are unchanged": passed <= given,
        "each is on the route of its action": all(
            record.headers[-added_to(record)] == ("streamnb-action", action.encode())
            for action, record in copies
        ),
    }


def added_to(record):
    """How many of its headers are streamnb's."""
    return 3 if record.headers[-1][0] == "streamnb-revised" else 2


class Foreign:
    """Its topics are under the test's prefix only so that they are deleted with it."""

    def __init__(self, pipeline, partitions=3, kind="comments", **configs):
        self.pipeline, self.file = pipeline, pipeline.folder / "pipeline.toml"
        self.input = kind
        self.create(kind, partitions, **configs)
        self.producer = self.client()

    def client(self, **options):
        settings = {"bootstrap.servers": self.pipeline.settings.servers, "enable.idempotence": True}
        return Producer(
            {
                **settings,
                "message.max.bytes": 2**25,
                "log_level": 0,
                "queue.buffering.max.messages": 0,
                **options,
            }
        )

    def create(self, kind, partitions=1, **configs):
        name, configs = self.pipeline.topic(kind), {k.replace("_", "."): v for k, v in configs.items()}
        with Admin(self.pipeline.settings) as admin:
            admin.create(name, partitions, min(3, admin.brokers()), configs)
            admin.ends(*described(admin, [name]))

    def describe(self, fields=FIELDS, *, source="", routes=True, more=""):
        """Write the pipeline file, and return the Kafka settings that use it."""
        topic = self.pipeline.topic
        text = f'[input]\ntopic = "{topic(self.input)}"\n{source}\n[input.fields]\n{fields}\n'
        if routes:
            text += "[routes]\n" + "".join(f'{action} = "{topic(kind)}"\n' for action, kind in ROUTES.items())
        self.file.write_text(text + more)
        return self.pipeline.settings.with_pipeline(self.file)

    def send(self, records, kind=None, producer=None):
        """Each is a value, or the client's keyword arguments."""
        producer, failures = producer or self.producer, []
        common = {
            "topic": self.pipeline.topic(kind or self.input),
            "on_delivery": lambda e, _: failures.append(e),
        }
        for record in records:
            producer.produce(**common | (record if isinstance(record, dict) else {"value": record}))
        assert producer.flush(120) == 0 and not any(failures), set(map(str, failures))

    def drained(self, group="scorers"):
        eventually(lambda: self.pipeline.lag(self.input, group) == 0)

    def routed(self):
        return {action: self.pipeline.records(kind) for action, kind in ROUTES.items()}
