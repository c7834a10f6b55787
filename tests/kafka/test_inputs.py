"""Topics with several kinds of event, and several topics."""

import json

from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb_consumers.shadow.shadow_service import ShadowService
from tests.command import streamnb
from tests.kafka.embedded import as_records
from tests.kafka.foreign import FIELDS, ROUTES, Foreign, comment
from tests.kafka.moderation import trained
from tests.kafka.pipeline import MEMORY, eventually, metric
from tests.kafka.test_route_revisions import DOUBTFUL, GOOD, SPAM, THRESHOLDS, values


def test_other_events_and_tombstones_pass_on_in_order(bare):
    foreign = Foreign(bare, 1)
    service = trained(bare, kafka=foreign.describe(FIELDS + '[input.only]\nkind = "post"'), **THRESHOLDS)
    like = b'{"kind": "like"}'
    sent = [comment("a", GOOD, kind="post"), like, None, comment("b", SPAM, kind="post"), like]
    foreign.send({"value": value, "key": "ann"} for value in sent)
    foreign.drained()
    clean = bare.records("clean")
    assert [record.value for record in clean] == [*sent[:3], like] and values(bare, "spam", 1) == [sent[3]]
    assert [record.headers[-1][1] for record in clean[1:]] == [b"not selected", b"tombstone", b"not selected"]
    assert metric(service, "passed_records_total") == 3 and not bare.records("dead-letters")
    assert [verdict["id"] for verdict in bare.watch().of("verdict")] in (["a", "b"], ["b", "a"])


def test_a_mistyped_path_in_only_fails_the_check_and_is_logged_as_an_error(bare, caplog):
    foreign = Foreign(bare, 1)
    foreign.send([b'{"joined": "ann"}', *(comment(str(n), SPAM, kind="post") for n in range(3))])
    foreign.describe(FIELDS + '[input.only]\nkind = "post"')
    streamnb("check", "--pipeline", foreign.file, *bare.options)
    settings = foreign.describe(FIELDS + '[input.only]\nknid = "post"')
    problem = f"no record of {bare.topic('comments')} has a value at knid"
    failed = streamnb("check", "--pipeline", foreign.file, *bare.options, status=2)
    assert failed.stderr.decode().count(problem) == 1
    bare.replica(kafka=settings)
    foreign.drained()
    assert [record.levelname for record in caplog.records if problem in record.getMessage()] == ["ERROR"]


def two_inputs(bare, foreign):
    topic = bare.topic
    foreign.create("reviews", 2, cleanup_policy="compact")
    routes = "".join(f'{action} = "{topic(kind)}"\n' for action, kind in ROUTES.items())
    foreign.file.write_text(f"""
        [[input]]
        topic = "{topic("reviews")}"
        fields = {{ id = [{{ always = "review" }}, "$key"], text = "says" }}
        routes = {{ accept = "{topic("good-reviews")}", review = "{topic("other-reviews")}", reject = false }}

        [[input]]
        topic = "{topic("comments")}"
        fields = {{ id = "event", text = "payload.body" }}

        [routes]
        {routes}
    """)
    return bare.settings.with_pipeline(foreign.file)


def test_two_inputs_share_a_model_and_the_first_goes_on_where_it_was_when_alone(bare):
    foreign = Foreign(bare)
    with bare.running(kafka=foreign.describe()):
        foreign.send([comment("early", GOOD)])
        foreign.drained()
    service = trained(bare, kafka=two_inputs(bare, foreign), **THRESHOLDS)
    advert = f"{DOUBTFUL} blurgle frotz wibble at zork.example"
    reviews = [json.dumps({"says": text, "unread": "x" * 2000}).encode() for text in (advert, GOOD)]
    foreign.send(({"key": str(n), "value": value} for n, value in enumerate(reviews)), "reviews")
    foreign.send([copy := comment("0", advert)])
    verdicts = bare.watch()
    assert sorted(v["id"] for v in verdicts.wait("verdict", 4)) == ["0", "early", "review:0", "review:1"]

    service.label(as_records([{"id": id, "label": "spam"} for id in ("review:0", "review:1")]))
    assert copy in values(bare, "spam", 1)
    verdicts.wait("revision", id="review:1")
    assert [r.value for r in bare.records("good-reviews") if r.key == b"1"] == [reviews[1], None]
    assert len(verdicts.of("verdict", id="early")) == 1


def test_a_shadow_replays_both_inputs_with_the_labels_that_each_verdict_had(bare):
    foreign = Foreign(bare)
    settings, verdicts = two_inputs(bare, foreign), []
    live = bare.replica(kafka=settings)
    for n in range(3):
        foreign.send([comment(n, GOOD)])
        foreign.send([{"key": str(n), "value": json.dumps({"says": SPAM})}], "reviews")
        verdicts = bare.watch().wait("verdict", 2 * n + 2)
        live.label(as_records([{"id": n, "label": "ham"}]))
    with (
        Engine(bare.folder / "s.db", Settings(), model={"memory": MEMORY}) as engine,
        ShadowService(engine, settings, "s", "earliest"),
    ):
        eventually(lambda: bare.topic("shadow.s") in bare.admin.list_topics())
        shadowed = bare.watch("shadow.s").wait("verdict", 6)
    assert {v["id"]: v["model"] for v in shadowed} == {v["id"]: v["model"] for v in verdicts}
