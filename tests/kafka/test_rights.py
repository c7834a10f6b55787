"""The manual's table of rights, tried by users who have a row's rights and no others."""

import json
import re
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from confluent_kafka import Consumer, KafkaError
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from tests.command import lines, streamnb
from tests.kafka.broker import Cluster
from tests.kafka.foreign import Foreign, comment, compacted
from tests.kafka.pipeline import MEMORY, Pipeline, eventually
from tests.synthetic import labelled

PASSWORD = "synthetic-pa55"
GOOD, DOUBTFUL = "thanks for lunch and dinner at home with mum", "quorx zimble"

# By user and name. P is the prefix, and a name that ends in a dot stands for all under it.
TOPIC_RIGHTS = {
    "serve": {
        "P.": "read write describe_configs",
        "P.labels": "delete create",
        **{f"P.{own}": "create" for own in ("feedback", "verdicts", "index", "dead-letters")},
        "comments": "read describe_configs",
        "decisions": "read describe_configs",
        "clean": "write describe_configs read create",  # missing, so compacted as its input is
        "held": "write describe_configs read",  # compacted
        "spam": "write describe_configs",
    },
    "reader": {"P.verdicts": "read"},
    "watcher": {"P.": "describe", "P.verdicts": "read"},
    "inspector": {"P.": "describe", "P.dead-letters": "read"},
    "sender": {"P.": "describe", "P.feedback": "write"},
    "operator": {"P.": "describe", "P.feedback": "write", "P.verdicts": "read"},
    "monitor": {"P.": "describe"},
}
GROUP_RIGHTS = {
    "serve": {"P.": "read", "moderation": "read"},
    "reader": {"readers": "read"},
    "monitor": {"P.": "describe"},
}
SECURE = {
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_PLAINTEXT",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.secure.plain.sasl.jaas.config": (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        + " ".join(f'user_{user}="{PASSWORD}"' for user in TOPIC_RIGHTS)
        + ";"
    ),
}


def grants(kind, rights, full_name):
    for user, names in rights.items():
        for name, operations in names.items():
            how = ACLResourcePatternType["PREFIXED" if name.endswith(".") else "LITERAL"]
            pattern = ResourcePattern(kind, full_name(name), how)
            for operation in operations.upper().split():
                yield ACL(f"User:{user}", "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern)


def login(user):
    return {"security_protocol": "SASL_PLAINTEXT", "sasl_username": user, "sasl_password": PASSWORD}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A trained `serve`. Its prefix ends in `.P`, so that the pipeline's topics lie outside it."""
    folder = tmp_path_factory.mktemp("rights")
    with Cluster(secure=SECURE) as cluster, Pipeline(cluster.servers, folder) as pipeline:
        topic = pipeline.topic
        acls = [
            *grants(ResourceType.TOPIC, TOPIC_RIGHTS, topic),
            *grants(ResourceType.GROUP, GROUP_RIGHTS, topic),
        ]
        assert not pipeline.admin.create_acls(acls)["failed"]
        foreign = Foreign(pipeline, 1, cleanup_policy="compact")
        foreign.create("held", cleanup_policy="compact")
        foreign.create("spam", retention_ms=-1)
        foreign.create("decisions")
        feedback = f'[feedback]\ntopic = "{topic("decisions")}"\n[feedback.fields]\nid = "id"\nlabel = "is"\n'
        foreign.describe(source=f'group = "{topic("moderation")}"', more=feedback)

        def options(user):
            (file := folder / f"{user}.toml").write_text(
                "".join(f'{name} = "{value}"\n' for name, value in login(user).items())
            )
            return ["--kafka", cluster.secure_servers, "--prefix", topic("P"), "--kafka-config", file]

        def run(user, *arguments, **more):
            return streamnb(*arguments, *options(user), **more)

        pipeline.options = options("serve")
        thresholds = ("--accept-below", 0.1, "--reject-above", 0.9)
        serve = pipeline.serve("a", "--pipeline", foreign.file, "--memory", MEMORY, *thresholds)
        eventually(lambda: topic("clean") in pipeline.admin.list_topics(), what=serve.log.read_text)
        run("sender", "send", "-", input=lines(labelled(200)))
        verdicts = pipeline.watch("P.verdicts")
        verdicts.wait("receipt", 200)
        yield SimpleNamespace(
            cluster=cluster, pipeline=pipeline, foreign=foreign, serve=serve, verdicts=verdicts, run=run
        )
        log = serve.log.read_text()  # where a right is missing, it may only warn
        assert not re.search("denied|authoriz|grant |cannot read", log, re.IGNORECASE), log
        assert serve.process.poll() is None


def test_serve_routes_releases_and_pulls(site):
    def become(**expected):
        def now():
            return {action: set(compacted(found)) for action, found in site.foreign.routed().items()}

        eventually(lambda: now() == expected, what=lambda: (now(), site.serve.log.read_text()))

    texts = {"good": GOOD, "doubtful": DOUBTFUL}
    site.foreign.send({"key": id, "value": comment(id, text)} for id, text in texts.items())
    become(accept={b"good"}, review={b"doubtful"}, reject=set())
    decisions = [{"id": "good", "is": "spam"}, {"id": "doubtful", "is": "ham"}]
    site.pipeline.send("decisions", decisions)
    become(accept={b"doubtful"}, review=set(), reject={b"good"})
    site.verdicts.wait("revision", 2)


def test_check_needs_no_more_than_serve(site):
    site.run("serve", "check", "--pipeline", site.foreign.file, "--count", 1)


def test_a_reader_of_verdicts_can_read_no_topic_with_text(site):
    @contextmanager
    def reading(kind):
        settings = {
            "bootstrap.servers": site.cluster.secure_servers,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": "reader",
            "sasl.password": PASSWORD,
            "group.id": site.pipeline.topic("readers"),
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 50,
            "log_level": 0,
        }
        with closing(Consumer(settings)) as consumer:
            consumer.subscribe([site.pipeline.topic(kind)])
            yield iter(lambda: consumer.poll(30), None)

    site.foreign.send([{"key": "r", "value": comment("r", "blurgle")}])
    with reading("P.verdicts") as records:
        answers = (json.loads(record.value()) for record in records)
        assert any((answer["type"], answer.get("id")) == ("verdict", "r") for answer in answers)
    for kind in ("P.index", "P.labels", "P.feedback", "P.dead-letters"):
        with reading(kind) as records:
            assert next(records).error().code() == KafkaError.TOPIC_AUTHORIZATION_FAILED


def test_tail_and_status(site):
    assert site.run("watcher", "tail", "--from-start", "--count", 1).records
    site.run("sender", "send", "-", input=lines([{"id": "typo", "text": "x", "label": "spma"}]))
    letters = ("tail", "--dead-letters", "--from-start", "--count", 1)
    assert site.run("inspector", *letters).records[0]["id"] == "typo"
    assert b"denied access" in site.run("watcher", *letters, status=2).stderr
    eventually(lambda: site.run("monitor", "status").records[0]["replicas"])
    assert b"denied access" in site.run("watcher", "status", status=2).stderr  # it may see no group


def test_orders_and_the_shortening_of_the_log(site):
    site.run("sender", "send", "-", input=lines(labelled(2, prefix="p", source="mallory")))
    assert site.run("operator", "revoke", "--source", "mallory").records[0]["removed"] == 2
    assert site.run("operator", "rule", "deny", "--sender", "eve").records[0]["type"] == "receipt"
    site.run("operator", "erase", "--id", "m0")
    site.run("operator", "rebuild")
    site.run("operator", "shorten")
    eventually(lambda: site.pipeline.records("P.labels")[0].offset > 0, what=site.serve.log.read_text)
    refused = site.run("watcher", "erase", "--id", "m1", status=2).stderr
    assert b"denied access" in refused and b"takes effect" not in refused


def test_an_order_whose_answer_may_not_be_read_says_that_it_takes_effect(site):
    before = len(site.verdicts.of("erasure"))
    said = site.run("sender", "erase", "--id", "m2", status=2).stderr
    assert b"takes effect" in said and b"answer could not be read" in said
    site.verdicts.wait("erasure", before + 1)
