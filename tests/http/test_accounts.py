"""Accounts: their tokens, the proxy that may name them, and whose word a label is."""

import hashlib

import httpx
import pytest

from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.servers.http import HttpServer
from streamnb.servers.local.server import serving_locally
from streamnb.service.embedded import Service
from tests import synthetic
from tests.command import streamnb
from tests.engine.test_erase import on_disk
from tests.http.running import TOKENS, ids

REPORT = {"label": "spam", "report": True, "source": "user:7"}
MAIL = {"parsed_mail": {"text": "our offers", "headers": "from: shop@example.org\n"}}


def status_of(url, token=None, **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.get(f"{url}/v1/me", headers=headers, trust_env=False, verify=False).status_code


def test_the_commands_work_on_a_file_and_through_its_server(db):
    def user(*arguments, **options):
        return streamnb("user", *arguments, "--db", db, **options)

    [root] = user("add", "root", "--role", "admin").records
    with (
        Engine(db, model={"memory": 1}) as engine,
        Service(engine) as service,
        serving_locally(service, db),
        HttpServer(service, "0") as server,
    ):
        url = f"http://{server.address}"
        [ana] = user("add", "Ana", "--role", "moderator", "--tenant", "b", "--tenant", "a").records
        assert [status_of(url, token) for token in (None, "guess", root["token"], ana["token"])] == [
            401,
            401,
            200,
            200,
        ]
        assert user("list").records == [{k: v for k, v in one.items() if k != "token"} for one in (ana, root)]
        assert (ana["role"], ana["tenants"]) == ("moderator", ["a", "b"])
        assert b"an account Ana already" in user("add", "ana", "--role", "admin", status=2).stderr

        for name in ("ana", "root"):
            user("remove", name)
        assert [status_of(url, token) for token in (None, root["token"], ana["token"])] == [401] * 3
    assert ana["token"].encode() not in on_disk(db)
    assert b"no account ana" in user("remove", "ana", status=2).stderr
    assert user("list").records == []


@pytest.mark.parametrize(
    ("account", "cause"),
    [
        *(
            ({"name": name}, "1 to 100 letters")
            for name in ("", "token:main", "two words", "-a", "a" * 101, "a\n")
        ),
        ({"name": "default"}, "another name"),
        ({"role": "owner"}, "role"),
        ({"role": "admin", "tenants": ["a"]}, "all tenants"),
        ({"tenants": [""]}, "tenant must have"),
        ({"tenants": list(map(str, range(501)))}, "up to 500"),
        ({"tenant": "a"}, "unknown field"),
    ],
)
def test_a_bad_account_is_refused_and_locks_nobody_out(site, account, cause):
    response = site.client.post("/v1/users", json={"name": "ana", "role": "moderator"} | account)
    assert (response.status_code, cause in response.json()["error"]) == (400, True)
    assert site.get("users")["accounts"] == []


def test_the_present_tokens_keep_their_rights_beside_accounts(serve):
    site = serve(**TOKENS)
    ana = site.post("users", {"name": "ana", "role": "moderator"})
    site.post("labels", {"id": "m", "text": "hi", "label": "ham", "source": "bob", "tenant": "club"})
    assert (site.standing(), status_of(site.url, ana["token"])) == ({"m": ("ham", "bob")}, 200)
    scoring = site.client.get("/v1/status", headers={"Authorization": "Bearer score-secret"}).json()
    assert ("tenants" in scoring, "tenants" in site.get("status")) == (False, True)


def test_an_account_is_enough_to_listen_beyond_loopback(site):
    with pytest.raises(InputError, match="user add"):
        HttpServer(site.service, "0.0.0.0:0").__enter__()
    ana = site.account("ana", "moderator")
    with HttpServer(site.service, "0.0.0.0:0") as server:
        url = f"http://127.0.0.1:{server.address.rpartition(':')[2]}"
        assert (status_of(url), status_of(url, ana.token)) == (401, 200)


def test_a_trusted_proxy_names_the_account(serve):
    site = serve(trusted_proxies=["127.0.0.0/8"], user_header="Remote-User")
    assert status_of(site.url) == 401
    app = site.account("app", "scorer")
    site.account("zoë@example.org", "moderator", "club")
    named = {"Remote-User": "ZOË@example.org".encode(), "Authorization": "Bearer the-proxys-own"}
    me = site.client.get("/v1/me", headers=named).json()
    assert (me["name"], me["role"], me["tenants"]) == ("zoë@example.org", "moderator", ["club"])
    assert status_of(site.url, app.token) == 200
    assert status_of(site.url, app.token, **{"Remote-User": "stranger"}) == 403
    assert status_of(site.url, **{"X-Forwarded-User": "app"}) == 401
    assert site.client.get("/v1/me", headers=[("Remote-User", "app")] * 2).status_code == 403
    assert site.client.get("/v1/me", headers=named | {"Origin": "https://other.example"}).status_code == 403


@pytest.mark.parametrize("proxies", [[], ["192.0.2.1", "::1"]])
def test_nobody_else_can_name_one(serve, proxies):
    site = serve(trusted_proxies=proxies)
    site.account("root", "admin")
    assert status_of(site.url, **{"X-Forwarded-User": "root", "X-Forwarded-For": "192.0.2.1"}) == 401


@pytest.mark.parametrize("source", [None, "bob", "review", "review:bob", "manual:bob", 7])
def test_a_moderators_labels_and_rules_bear_the_accounts_name(site, source):
    ana = site.account("ana", "moderator")
    ana.post("labels", {"id": "m", "text": "hi", "label": "ham", "source": source, "undo_key": "k"})
    ana.post("rules", {"action": "deny", "sender": "eve", "source": source and str(source)})
    assert (site.standing(), ana.get("rules")["rules"][0]["source"]) == ({"m": ("ham", "ana")}, "ana")
    assert ana.post("revoke", {"source": str(source), "undo_key": "k"})["removed"] == 1


def test_an_admin_may_pass_on_the_labels_of_others(site):
    root = site.account("root", "admin")
    root.post(
        "labels", [{"id": str(s), "text": "hi", "label": "ham", "source": s} for s in (None, "review", "bob")]
    )
    assert [source for _, source in site.standing().values()] == ["root", "root", "bob"]


def test_an_accounts_label_from_the_queue_counts_for_the_error_rate(site):
    offered, picked = ids(2, audit=True)
    for id in (offered, picked):
        site.saw(id, "ham", "accept")
    ana = site.account("ana", "moderator")
    ana.post(
        "labels", [{"id": offered, "label": "spam", "source": "review"}, {"id": picked, "label": "spam"}]
    )
    overall = ana.get("dashboard")["overall"]
    assert (overall["audit"]["labelled"], overall["complaints"]) == (2, 1)


def test_a_moderator_takes_back_only_their_own_labels(site):
    site.post("labels", {"id": "m", "text": "hi", "label": "spam", "source": "bob", "undo_key": "k"})
    ana = site.account("ana", "moderator")
    for asked in ({"source": "bob"}, {"source": "bob", "ids": ["m"]}, {"source": "ana"}):
        assert ana.client.post("/v1/revoke", json=asked).status_code == 403
    assert ana.post("revoke", {"source": "bob", "undo_key": "k"})["removed"] == 0
    for route, undo in (("labels", {"id": "m", "forget": True}), ("revoke", {"source": "ana", "ids": ["m"]})):
        ana.post("labels", {"id": "m", "label": "ham"})
        ana.post(route, undo)
        assert site.standing() == {"m": ("spam", "bob")}


@pytest.mark.parametrize(
    "record",
    [
        REPORT | {"report": False},
        REPORT | {"auto": True},
        REPORT | {"weight": 50},
        {"forget": True, "source": "ana"},
        {"id": None, "rule": {"action": "deny", "sender": "eve"}},
    ],
    ids=str,
)
def test_a_scorer_gives_nothing_above_a_report(site, record):
    app = site.account("app", "scorer")
    app.post("score", {"id": "m", "text": "hi"})
    response = app.client.post("/v1/labels", json=[{"id": "m"} | REPORT, {"id": "m"} | record])
    assert (response.status_code, site.standing(), site.service.engine.rules()) == (403, {}, [])


def test_a_scorer_names_the_user_and_passes_for_nobody_else(site):
    site.account("ana", "moderator")
    app = site.account("app", "scorer")
    names = (None, "7", "Ana", "review:ana", "manual")
    answers = app.post("labels", [REPORT | {"id": str(n), "text": "hi", "source": n} for n in names])
    assert "name the user" in answers[0]["error"]
    sources = [source for _, source in site.standing().values()]
    assert sources == ["7", "user:Ana", "user:review:ana", "user:manual"]
    assert (
        app.post("labels", {"id": "7", "forget": True, "report": True, "source": "7"})["result"]
        == "forgotten"
    )


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("content", [{"text": "good game"}, MAIL], ids=["text", "mail"])
def test_a_scorer_speaks_for_no_owner_even_after_an_export(trained, spam_filter, content, early):
    app, message = trained.account("app", "scorer"), {"id": "x", "tenant": "chess", **content}
    steps = [("score", message), ("labels", REPORT | {"id": "x", "source": "chess"})]
    for step in reversed(steps) if early else steps:
        app.post(*step)
    assert app.post("score", message)["decided_by"] != "label"
    [*_, exported] = streamnb("export", "--db", trained.service.engine.path).records
    assert spam_filter.run([exported, message])[1].decided_by != "label"
    assert (
        spam_filter.run([exported | {"relayed": None, "id": "y"}, message | {"id": "y"}])[1].decided_by
        == "label"
    )


def test_a_scorer_cannot_turn_a_label_onto_another_text(site):
    ana, app = site.account("ana", "moderator"), site.account("app", "scorer")
    advert, good = "claim your free prize today at the casino", "see you at lunch"
    seen = app.post("score", {"id": "m", "text": advert})["version"]
    assert "another text" in app.post("labels", [REPORT | {"id": "m", "text": good}])[0]["error"]
    app.post("labels", REPORT | {"id": "m", "text": good, "version": seen})
    app.post("labels", REPORT | {"id": "m", "text": f"{advert} !", "source": "user:8"})
    app.post("score", {"id": "m", "text": good})
    assert "give the version" in ana.post("labels", [{"id": "m", "label": "spam"}])[0]["error"]
    ana.post("labels", {"id": "m", "label": "spam", "version": seen})
    assert {label.document.text for label in site.service.engine.labels(reserve=True)} == {advert}

    app.post("labels", REPORT | {"id": "reported", "text": advert})
    app.post("score", {"id": "reported", "text": good})
    assert "give the version" in ana.post("labels", [{"id": "reported", "label": "spam"}])[0]["error"]


def test_nor_by_deleting_it_or_by_waiting_for_a_label(site):
    ana, app = site.account("ana", "moderator"), site.account("app", "scorer")
    app.post("score", {"id": "m", "tenant": "x", "text": "claim your prize"})
    app.post("labels", {"id": "m", "tenant": "x", "deleted": True})
    app.post("score", {"id": "m", "tenant": "y", "text": "see you at lunch"})
    deleted, unknown = ana.post("labels", [{"id": id, "label": "spam"} for id in ("m", "unknown")])
    app.post("score", {"id": "unknown", "text": "see you at lunch"})
    assert ("give the version" in deleted["error"], unknown["result"], site.standing()) == (
        True,
        "refused",
        {},
    )


def test_a_scorer_reads_the_revisions_of_tenants_by_hash_or_by_the_name_that_it_knows(trained):
    ham = synthetic.labelled(1, seed=9, spam_share=0)[0]["text"]
    trained.post("score", [{"id": "x", "tenant": tenant, "text": ham} for tenant in ("a", "b", "a2")])
    trained.post("labels", [{"id": "x", "tenant": tenant, "label": "spam"} for tenant in ("a", "b", "a2")])
    app, of_b = trained.account("app", "scorer"), trained.account("b", "scorer", "b")
    hashes = {hashlib.sha256(name).hexdigest() for name in (b"a", b"b", b"a2")}
    assert {(r.get("tenant"), r["tenant_hash"]) for r in app.get("revisions")["revisions"]} == {
        (None, h) for h in hashes
    }
    for page in (app.get("revisions", tenant="b"), of_b.get("revisions")):
        assert ([r["tenant"] for r in page["revisions"]], page["cursor"], page["missed"]) == (["b"], 3, 0)
    assert of_b.post("score", {"text": "hi"})["tenant"] == "b"
