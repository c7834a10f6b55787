"""Labelers, and what a reader of `verdicts` makes of their revisions."""

from streamnb.review.queue import queue
from tests.kafka.embedded import as_records
from tests.kafka.foreign import comment, compacted
from tests.kafka.pipeline import eventually
from tests.synthetic import labelled

DOUBTFUL = "quorx zimble"
PADDING = {"unread": "x" * 2000}
"""Such a record travels without its text."""


def trained(pipeline, *arguments, **settings):
    service = pipeline.replica(*arguments, **settings)
    service.label(as_records(labelled(200)))
    return service


def post(foreign, id, text, key=None, **more):
    """Returns its value. The spaces would be lost if it were decoded on the way."""
    value = comment(id, text, **more) + b"  "
    foreign.send([{"value": value, "key": key or id, "headers": [("flag", None), ("raw", b"\xff")]}])
    foreign.drained()
    return value


def label(service, id, label):
    service.label(as_records([{"id": id, "label": label}]))


def views(foreign):
    """What the routes hold once they are compacted."""
    return {action: view for action, records in foreign.routed().items() if (view := compacted(records))}


def actions(watcher):
    """What a reader of the topic takes each message's action to be."""
    return {r["id"]: r["action"] for r in watcher.poll() if r["type"] in ("verdict", "revision")}


def become(watcher, records, action):
    def now():
        found = actions(watcher)
        return [found.get(record["id"]) for record in records]

    eventually(lambda: set(now()) == {action}, what=now)


def held(service):
    return [item for item in queue(service.engine, 50).items if item.verdict.wave]


def is_active(service):
    return service.status().kafka["active_labeler"]


def settled(pipeline, one, two):
    """Until the second has joined, the first may have to hand over in the middle of its revisions."""
    eventually(lambda: pipeline.members("labelers") == 2 and is_active(one) != is_active(two))


def two_labelers(pipeline, **settings):
    both = [pipeline.replica(name, "labeler", **settings) for name in ("one", "two")]
    settled(pipeline, *both)
    return both


def take_over(labelers):
    """Stop the active one, and return the other once it is active."""
    eventually(lambda: is_active(labelers[0]) != is_active(labelers[1]))
    standby, active = sorted(labelers, key=is_active)
    active.__exit__(None, None, None)
    eventually(lambda: is_active(standby))
    return standby
