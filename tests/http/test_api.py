"""Scoring, labelling and revoking over HTTP."""

import base64
import json
import random
import subprocess
from typing import get_type_hints
from urllib.request import urlopen

import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamnb.servers.http.responses import Csv
from streamnb.servers.http.routes import ROUTES
from tests import synthetic
from tests.programs import require

MAIL = b"From: a@example.org\r\nSubject: caf\xc3\xa9 prize\r\n\r\nwin a free cash prize\r\n"
AS_MAIL = {"Content-Type": "Message/RFC822; charset=utf-8"}


def test_one_record_gives_an_object_and_a_list_gives_a_list(trained):
    spam, ham = {"id": "a", "text": "win free cash prize"}, {"id": 7, "text": "lunch meeting tomorrow"}
    one = trained.post("score", spam)
    assert (one["type"], one["id"], one["label"], one["model"]) == ("verdict", "a", "spam", 400)
    assert trained.post("score", [spam]) == [one]
    assert [(v["id"], v["label"]) for v in trained.post("score", [ham, spam])] == [
        ("7", "ham"),
        ("a", "spam"),
    ]
    assert trained.post("score", []) == trained.post("labels", []) == []


def test_scoring_ignores_a_label(site):
    assert site.post("score", {"text": "hello", "label": "spam"})["type"] == "verdict"
    assert site.standing() == {}


def test_a_scored_message_is_labelled_by_id_and_forgotten_without_trace(trained):
    digest = trained.get("status")["digest"]
    score = trained.post("score", {"id": "a", "text": "lunch prize"})["score"]
    records = [{"id": "a", "label": label} for label in ("spam", "ham", "ham")] + [
        {"id": "a", "forget": True}
    ]
    receipts = [trained.post("labels", record) for record in records]
    assert [r["result"] for r in receipts] == ["learned", "relabelled", "unchanged", "forgotten"]
    assert receipts[0]["score_before"] == pytest.approx(score)
    assert trained.get("status")["digest"] == digest


def test_a_label_that_comes_first_is_applied_when_its_message_is_scored(site):
    assert site.post("labels", {"id": "a", "label": "spam"})["result"] == "parked"
    assert site.post("score", {"id": "a", "text": "win"})["feedback"][0]["result"] == "learned"


def test_a_raw_mail_is_the_same_as_its_record(trained):
    def send(route, **query):
        return trained.client.post(f"/v1/{route}", content=MAIL, headers=AS_MAIL, params=query).json()

    verdict = trained.post("score", {"raw_b64": base64.b64encode(MAIL).decode()})
    assert send("score") == verdict
    assert send("explain", id="é 1/2")["id"] == "é 1/2"
    assert send("labels", label="spam", source="ana", weight=2, auto="true")["id"] == verdict["id"]
    [taught] = (label for label in trained.service.engine.labels() if label.id == verdict["id"])
    assert (taught.label, taught.source, taught.weight, taught.auto) == ("spam", "ana", 2, True)
    assert send("labels", forget="true")["result"] == "forgotten"
    assert "neither a label nor forget" in send("labels")["error"]


def test_plain_clients_need_no_headers(site):
    body = json.dumps({"id": "a", "text": "50% off & more"})
    printed = subprocess.check_output([require("curl"), "-s", f"{site.url}/v1/score", "-d", body])
    with urlopen(f"{site.url}/v1/score", b"\xef\xbb\xbf \r\n" + body.encode()) as response:
        assert json.load(response) == json.loads(printed)
    assert site.get("message", id="a")["document"] == {"text": "50% off & more"}


def test_a_bad_record_is_answered_in_its_place_and_the_rest_are_learned(site):
    records = [
        {"id": "a", "text": 5, "label": "spam"},
        {"id": "b", "text": "win", "label": "spam"},
        None,
        {"id": "c", "text": "hi", "label": "spma"},
        {"id": "d", "text": "hi", "label": "ham"},
    ]
    answers = [(answer["type"], answer["id"]) for answer in site.post("labels", records)]
    assert answers == [("error", "a"), ("receipt", "b"), ("error", None), ("error", "c"), ("receipt", "d")]
    assert site.standing().keys() == {"b", "d"}


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("score", b"", "send a JSON record"),
        ("score", MAIL, "message/rfc822"),
        ("score", b'{"text": ', "truncated"),
        ("score", b'[{"text": "a"}', "truncated"),
        ("score", b'{"text": "caf\xe9"}', "UTF-8"),
        ("score", b'{"id": "a"}', "no text"),
        ("score", b"[" * 400_000, "nested too deeply"),
        ("score?explian=true", b'{"text": "a"}', "explian"),
        ("score?explain=true&explain=false", b'{"text": "a"}', "twice"),
        ("score?id=%ff", b'{"text": "a"}', "UTF-8"),
        ("labels", b'{"text": "a", "label": "spma"}', "spma"),
        ("labels?source=ana", b'{"text": "a", "label": "spam"}', "put it in the record"),
        ("revoke", b'{"source": "default", "dryrun": true}', "dryrun"),
        ("revoke?dry_run=true", b'{"source": "default"}', "dry_run"),
        ("revoke", b'{"source": "default", "ids": []}', "ids"),
        ("revoke", b'{"source": "default", "since": "yesterday"}', "since"),
        ("revoke", b'{"source": "default", "ids": ["a", "b"], "dry_run": true}', "one id"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(site, path, body, cause):
    site.post("labels", {"id": "a", "text": "win", "label": "spam"})
    response = site.client.post(f"/v1/{path}", content=body)
    assert (response.status_code, response.json()["type"]) == (400, "error")
    assert cause in response.json()["error"]
    assert site.get("status")["model"] == 1


def test_unknown_routes_and_methods_get_json_errors(site):
    assert site.client.get("/v1/nothing").status_code == 404
    wrong = site.client.get("/v1/revoke")
    assert (wrong.status_code, wrong.headers["allow"], wrong.json()["type"]) == (405, "POST", "error")


def test_an_explanation_names_its_teachers_and_leaves_no_trace(trained):
    text = "the orchid greenhouse raffle closes on thursday evening"
    trained.post("labels", {"id": "t", "text": text, "label": "spam", "source": "ana"})
    verdict = trained.post("explain", {"id": "new", "text": f"{text} soon"})
    assert sum(clue["contribution"] for clue in verdict["clues"]) == pytest.approx(verdict["score"])
    assert (verdict["teachers"][0]["id"], verdict["teachers"][0]["source"]) == ("t", "ana")
    assert trained.client.get("/v1/message?id=new").status_code == 404
    scored = trained.post("score", {"text": f"{text} soon"}, explain=True)
    assert scored["clues"] == verdict["clues"]
    assert "teachers" not in scored


@pytest.mark.parametrize("spam_share", [0.4, 0, 1])
def test_a_poisoner_stands_out_and_revoking_it_gives_back_the_model(trained, spam_share):
    def errors():
        verdicts = trained.post("score", held_out)
        return sum(v["label"] != record["label"] for v, record in zip(verdicts, held_out, strict=True))

    held_out = synthetic.labelled(500, seed=1, prefix="h")
    trained.post("labels", synthetic.labelled(200, seed=3, prefix="g", source="honest"))
    clean, digest = errors(), trained.get("status")["digest"]
    poison = synthetic.labelled(500, seed=2, spam_share=spam_share, prefix="p", source="mallory")
    trained.post("labels", [record | {"label": synthetic.OTHER[record["label"]]} for record in poison])
    assert errors() > clean + 50

    first, *others = trained.get("sources")["sources"]
    assert (first["source"], first["labels"], first["stands_out"]) == ("mallory", 500, True)
    assert [source["stands_out"] for source in others] == [False, False]
    preview = trained.post("revoke", {"source": "mallory", "dry_run": True})
    assert (preview["removed"], len(trained.standing())) == (500, 1100)
    assert len(preview["changes"]) > 50
    assert trained.post("revoke", {"source": "mallory"})["removed"] == 500
    assert errors() == clean
    assert trained.post("rebuild")["digest"] == digest


def test_revoking_some_ids_or_from_a_time_restores_what_stood_before(site):
    site.post("labels", [{"id": id, "text": id, "label": "ham", "source": "ana"} for id in "abc"])
    site.post("labels", [{"id": id, "label": "spam", "source": "bob"} for id in "abc"])
    assert site.post("revoke", {"source": "bob", "since": "2999-01-01T00:00:00Z"})["removed"] == 0
    done = site.post("revoke", {"source": "bob", "ids": ["a", "c"], "since": "2000-01-01T00:00:00+02:00"})
    assert (done["removed"], done["restored"], done["model"]) == (2, 2, site.get("status")["model"])
    assert site.standing() == {"a": ("ham", "ana"), "b": ("spam", "bob"), "c": ("ham", "ana")}


def test_metrics_count_verdicts_and_keep_a_hostile_label_as_text(serve):
    site, label = serve(model={"multiclass": True}), 'a"} 1\nforged{x="'
    site.post("labels", {"text": "hi", "label": label})
    site.post("score", [{"text": str(random.Random(n).random())} for n in range(3)])
    families = text_string_to_metric_families(site.client.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["streamnb_verdicts_total", "review"] == 3
    assert samples["streamnb_labels", label] == 1


def test_an_untrained_server_is_ready_and_a_stopping_one_is_not(site):
    assert site.client.get("/readyz").status_code == 200
    site.service.stopping.set()
    assert [site.client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


def test_the_openapi_document_has_every_route_and_its_examples_work(serve):
    site = serve(token="secret")
    document = site.client.get("/openapi.json").json()
    assert list(document["paths"]) == list(dict.fromkeys(route.path for route in ROUTES))
    for path, method in ((route.path, route.method.lower()) for route in ROUTES):
        operation = document["paths"][path][method]
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
        query = {parameter["name"]: "m1" for parameter in operation["parameters"] if parameter["required"]}
        response = site.client.request(method, path, json=body, params=query)
        assert response.status_code == 200, path
        assert response.headers["content-type"].split(";")[0] in operation["responses"]["200"]["content"]


def test_the_openapi_document_describes_every_field_and_its_answers_have_the_routes_types(site):
    document = site.client.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    fields = {(name, field): its for name in schemas for field, its in schemas[name]["properties"].items()}
    assert [name for name, its in fields.items() if "description" not in its] == []
    for route in ROUTES:
        [answer] = document["paths"][route.path][route.method.lower()]["responses"]["200"]["content"].values()
        if (kind := get_type_hints(route.handler)["return"]) not in (bytes, Csv):
            typed = msgspec.convert(answer["example"], kind)
            assert json.loads(msgspec.json.encode(typed)) == answer["example"], route.path


def test_a_raw_mail_takes_its_context_from_the_query_and_can_be_erased(site):
    context = {"id": "x", "tenant": "ann", "time": "1970-01-01T00:00:01Z"}
    site.client.post("/v1/score", params=context, content=MAIL, headers=AS_MAIL)
    site.post("labels", {"id": "x", "label": "spam", "report": True})
    [label] = site.service.engine.labels()
    assert (label.tenant, label.sent, label.report) == ("ann", 1000, True)
    assert site.client.post("/v1/erase", json={"tenant": "ann", "sender": "x"}).status_code == 400
    assert site.post("erase", {"tenant": "ann"}) == {
        "type": "erasure",
        "labels": 1,
        "messages": 1,
        "model": 2,
    }
    assert site.client.get("/v1/message", params={"id": "x"}).status_code == 404
