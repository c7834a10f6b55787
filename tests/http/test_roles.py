"""Every route of the OpenAPI document, with each role and a foreign tenant."""

import json
from itertools import product

import pytest

from streamnb.data.settings import Settings
from tests import synthetic
from tests.traffic.copies import ADVERT, copies

OWN, FOREIGN = "club", "zebra-room"
"""All else that is not the club's has `zebra` in it too: ids, texts, senders and sources."""
NEAR = f"zebra {ADVERT.partition(' at ')[2]}"

ACCOUNTS = {
    "admin": ("admin",),
    "moderator": ("moderator",),
    "club-moderator": ("moderator", OWN),
    "clubs-moderator": ("moderator", OWN, "annex"),
    "scorer": ("scorer",),
    "club-scorer": ("scorer", OWN),
}
OVERSEERS = {"admin", "moderator"}
REVIEWERS = OVERSEERS | {"club-moderator", "clubs-moderator"}
SCORERS = {"admin", "scorer", "club-scorer"}
_ROUTES_FOR = (
    ({"admin"}, "erase rebuild users add_user remove_user audit export_audit"),
    (OVERSEERS, "sources source"),
    (REVIEWERS, "queue desk message draft explain search like tenants reports reporter dashboard"),
    (REVIEWERS, "rules rule preview_rule revoke"),
    (SCORERS, "score"),
    (OVERSEERS | SCORERS, "revisions status metrics"),
    (set(ACCOUNTS), "labels me healthz readyz"),
)
ALLOWED = {route: names for names, routes in _ROUTES_FOR for route in routes.split()}
"""A route that is missing here fails the walk."""


@pytest.fixture
def shared(serve):
    """The club and others have copies of one wave, messages under one id, reports, rules and revisions."""
    site = serve(Settings(hold_waves=True), token="main-secret")
    site.post("labels", synthetic.labelled(200, prefix="zebra-archive", source="zebra-import"))
    theirs = {"tenant": FOREIGN, "sender": "zebra@zebra.example"}
    site.post("score", copies(7, f"{ADVERT} zebra", "zebra", tenant=FOREIGN) + copies(3, tenant=OWN))
    site.post(
        "score",
        [{"id": "same", "text": f"{ADVERT} zebra", **theirs}, {"id": "same", "text": "hi", "tenant": OWN}],
    )
    site.post(
        "score",
        [{"id": "theirs", "text": "zebra notes", **theirs}, {"id": "nobodys", "text": NEAR}],
    )
    report = {"label": "spam", "report": True}
    site.post(
        "labels",
        [
            {"id": "theirs", "tenant": FOREIGN, "source": FOREIGN, **report},
            {"id": "zebra1", "tenant": FOREIGN, "source": "user:both", **report},
            {"id": "copy1", "tenant": OWN, "source": "user:both", **report},
            {"id": "zebra-taught", "tenant": FOREIGN, "text": NEAR, "label": "ham", "source": "zebra-mod"},
            {"id": "nobodys", "text": NEAR, "label": "ham", "source": "zebra-mod"},
            {"rule": {"action": "deny", "sender": "eve@mail.example", "tenant": FOREIGN}},
        ],
    )
    assert FOREIGN in json.dumps(site.get("revisions"))
    return site


def requests_for(operation):
    """Its example, and then the same about each tenant and message, as far as it has a place for them."""
    example = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
    takes = {parameter["name"] for parameter in operation["parameters"]} if example is None else set()
    for tenant, id in product((OWN, None, FOREIGN), ("copy0", "same", "theirs", "nobodys", "zebra0")):
        query = {"tenant": tenant, "id": id, "source": "user:both", "teachers": True, "matches": True}
        query = {name: value for name, value in query.items() if name in takes and value is not None}
        about = {"id": id, "tenant": tenant}
        bodies = {
            "score": [{"id": "new", "tenant": tenant, "text": ADVERT}],
            "explain": [about | {"text": ADVERT}],
            "draft": [about | {"text": ADVERT}],
            "labels": [
                about | {"label": "spam", "report": True, "source": "user:7"},
                about | {"label": "ham"},
                about | {"label": "ham", "text": ADVERT},
                about | {"forget": True},
                about | {"deleted": True},
                {"rule": {"action": "allow", "sender": "x", "tenant": tenant}},
            ],
            "desk": [{"desk": "d", "tenant": tenant, "claim": [id]}],
            "rule": [{"action": "remove", "sender": "eve@mail.example", "tenant": tenant}],
            "preview_rule": [{"action": "deny", "domain": "mail.example", "tenant": tenant}],
            "revoke": [
                {"source": "zebra-mod", "undo_key": "k", "tenant": tenant},
                {"source": "zebra-mod", "ids": ["zebra-taught"], "tenant": tenant},
                {"source": "zebra-mod", "tenant": tenant},
                {"source": "zebra-mod", "tenant": tenant, "dry_run": True},
            ],
        }
        for body in bodies.get(operation["operationId"], [example]):
            yield query, body


def operations(site):
    paths = site.client.get("/openapi.json").json()["paths"]
    return [(method, path, operation) for path in paths for method, operation in paths[path].items()]


def of_others(site):
    engine = site.service.engine
    with engine.query(current=True) as tables:
        messages = [(seen.id, seen.version) for seen in tables.recent.where("tenant IS NOT ?", OWN)]
    labels = [(x.id, x.label, x.source) for x in engine.labels(reserve=True) if x.tenant != OWN]
    return messages, labels, [r.rule for r in engine.rules() if r.rule.tenant != OWN], dict(engine.awaited)


@pytest.mark.parametrize("name", ACCOUNTS)
def test_each_route_is_for_its_roles_alone(shared, name):
    client, admitted = shared.account(name, *ACCOUNTS[name]).client, set()
    for method, path, operation in operations(shared):
        query, body = next(requests_for(operation))
        status = client.request(method, path, params=query, json=body).status_code
        assert status in (200, 403), (path, status)
        if status == 200:
            admitted.add(operation["operationId"])
    assert {operation["operationId"] for _, _, operation in operations(shared)} == set(ALLOWED)
    assert admitted == {route for route, names in ALLOWED.items() if name in names}


@pytest.mark.parametrize("name", ["club-moderator", "clubs-moderator", "club-scorer"])
def test_no_route_shows_or_changes_another_tenant(shared, name):
    client, before = shared.account(name, *ACCOUNTS[name]).client, of_others(shared)
    for method, path, operation in operations(shared):
        for query, body in requests_for(operation):
            response, asked = client.request(method, path, params=query, json=body), json.dumps([query, body])
            assert response.status_code in ({403} if FOREIGN in asked else {200, 400, 403, 404}), (
                path,
                asked,
            )
            echoed = '"zebra0"' if "zebra0" in asked else "\0"
            assert "zebra" not in response.text.replace(echoed, ""), (path, asked)
    assert of_others(shared) == before


def test_the_walk_would_see_a_leak(shared):
    """All the routes that are narrowed do show other tenants to a moderator who has them all."""
    client, showing = shared.account("ana", "moderator").client, set()
    for method, path, operation in operations(shared):
        for query, body in (
            requests_for(operation) if operation["operationId"] not in ("labels", "rule") else ()
        ):
            if "zebra" in client.request(method, path, params=query, json=body).text:
                showing.add(operation["operationId"])
    routes = "queue desk message draft explain search like tenants reports rules revisions"
    assert showing >= set(routes.split())


def test_no_route_tells_a_scorer_a_tenants_name(shared):
    client = shared.account("app", "scorer").client
    for method, path, operation in operations(shared):
        for query, body in requests_for(operation):
            if FOREIGN not in json.dumps([query, body]):
                assert FOREIGN not in client.request(method, path, params=query, json=body).text, (path, body)


def test_a_tenants_moderator_gets_no_count_of_others(shared):
    ana = shared.account("ana", "moderator", OWN)
    shared.post("review", {"desk": "d", "claim": ["zebra3"]})
    queue = ana.post("review", {"desk": "d"})
    [wave] = [item for item in queue["items"] if item["held"]]
    assert (wave["held"], wave["verdict"]["wave"]["copies"], wave["verdict"]["wave"]["senders"]) == (3, 3, 3)
    assert (queue["remembered"], queue["claimed"], queue["labels"]) == (4, 0, {"ham": 0, "spam": 1})
    assert ana.get("message", id="copy0")["verdict"]["wave"]["copies"] == 3
    assert shared.get("message", id="copy0")["verdict"]["wave"]["copies"] > 3
    assert (ana.get("tenants")["total"], ana.get("reporter", source="user:both")["reports"]) == (1, 1)
    dashboard = ana.get("dashboard")
    assert sum(step[action] for step in dashboard["volume"] for action in ("accept", "review", "reject")) == 4
    assert (dashboard["reports"], ana.get("rules", matches=True)["checked"]) == ({"spam": 1}, 4)
    assert shared.post("review", {"desk": "other", "limit": 0})["claimed"] == 1


@pytest.mark.parametrize("id", ["theirs", "nobodys"])
def test_a_foreign_id_is_answered_like_an_unknown_one(shared, id):
    client = shared.account("ana", "moderator", OWN).client

    def answers(id):
        label = client.post("/v1/labels", json={"id": id, "label": "ham"})
        read = [client.get(f"/v1/{route}", params={"id": id}) for route in ("message", "like")]
        return [(one.status_code, one.json()["error"]) for one in (label, *read)]

    assert answers(id) == answers("unknown")


def test_an_id_that_others_share_needs_no_tenant(shared):
    ana = shared.account("ana", "moderator", OWN, "annex")
    assert ana.get("message", id="same")["document"]["text"] == "hi"
    assert ana.post("labels", {"id": "same", "label": "ham"})["result"] == "learned"
    assert (OWN, "hi", "ham") in shared.taught()
    assert "give the tenant" in ana.post("labels", [{"text": "new", "label": "ham"}])[0]["error"]


def test_a_text_under_a_foreign_id_takes_nothing_of_that_message(shared):
    shared.post("labels", {"id": "early", "label": "ham", "source": "zebra-mod"})
    shared.post("score", {"id": "bare", "text": "hello all", "sender": "zebra"})
    ana, app = shared.account("ana", "moderator", OWN), shared.account("app", "scorer", OWN)
    report = {"id": "nobodys", "text": "hello all", "label": "spam", "report": True, "source": "user:7"}
    assert app.post("labels", report)["result"] == "learned"
    ana.post("labels", [{"id": id, "text": "hello all", "label": "ham"} for id in ("early", "bare")])
    assert len(found := ana.get("search", words="hello")["matches"]) == 3
    assert ("zebra" in json.dumps(found), list(shared.service.engine.awaited)) == (False, ["early"])


def test_an_undo_leaves_labels_of_the_same_name_in_other_tenants(shared):
    shared.post(
        "labels", [{"id": "same", "tenant": t, "label": "ham", "source": "ana"} for t in (OWN, FOREIGN)]
    )
    ana = shared.account("ana", "moderator", OWN, "annex")
    assert ana.post("revoke", {"source": "ana", "ids": ["same"]})["removed"] == 1
    assert [x.tenant for x in shared.service.engine.labels() if x.source == "ana"] == [FOREIGN]
