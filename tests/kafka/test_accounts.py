"""Every replica knows the accounts, and has the same audit trail."""

import httpx
import pytest
from msgspec.structs import replace

from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError
from streamnb.intake.accounts import addition, removal
from streamnb.ledger.entries import Actor, Rebuild
from streamnb.review.trail import events
from streamnb.servers.http import HttpServer
from streamnb_consumers.cluster import one_off
from streamnb_consumers.log import log_records, publishing
from tests.command import streamnb
from tests.http.running import Site
from tests.http.test_accounts import status_of
from tests.kafka.pipeline import MEMORY, eventually


def site_of(pipeline, service, token=None):
    url = f"http://{pipeline.enter_context(HttpServer(service, '0')).address}"
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return Site(
        service, url, pipeline.enter_context(httpx.Client(base_url=url, headers=headers, timeout=120))
    )


def test_accounts_and_the_trail_reach_every_replica_and_outlast_a_shortening(pipeline):
    def user(*arguments, **options):
        return streamnb("user", *arguments, *pipeline.options, **options)

    labeler, scorer = pipeline.replica("l", "labeler"), pipeline.replica("s", "scorer")
    [app] = user("add", "app", "--role", "scorer").records
    [ana] = user("add", "ana", "--role", "moderator", "--tenant", "club").records
    assert b"already" in user("add", "ana", "--role", "admin", status=2).stderr
    assert [account["name"] for account in user("list").records] == ["ana", "app"]
    as_app, as_ana = site_of(pipeline, scorer, app["token"]), site_of(pipeline, scorer, ana["token"])
    eventually(lambda: status_of(as_ana.url, ana["token"]) == 200 and status_of(as_ana.url) == 401)

    as_app.post("score", [{"id": tenant, "tenant": tenant, "text": "hi"} for tenant in ("club", "other")])
    as_app.post("labels", {"id": "other", "label": "spam", "report": True, "source": "other"})
    own, foreign = as_ana.post(
        "labels", [{"id": id, "label": "ham", "source": "bob"} for id in ("club", "other")]
    )
    assert (own["result"], "no such message" in foreign["error"]) == ("learned", True)
    assert [(x.source, x.tenant, x.relayed) for x in scorer.engine.labels()] == [
        ("other", "other", True),
        ("ana", "club", False),
    ]
    pipeline.send("feedback", [{"rule": {"action": "deny", "sender": "eve"}}, {"text": "hi", "label": "ham"}])
    eventually(lambda: scorer.status().model == 4)
    streamnb("erase", "--tenant", "other", *pipeline.options)
    user("remove", "ana")
    eventually(lambda: status_of(as_ana.url, ana["token"]) == 401)

    one_off.shorten(pipeline.settings)
    late = site_of(pipeline, pipeline.replica("late", "scorer"))
    assert [status_of(late.url, token) for token in (None, ana["token"], app["token"])] == [401, 401, 200]
    trail = events(labeler.engine, 99)
    assert events(scorer.engine, 99) == events(late.service.engine, 99) == trail
    assert [(event.by.partition(":")[0], event.action, event.tenant) for event in trail[::-1]] == [
        *[("local", "account", None)] * 2,
        ("app", "report", None),
        ("ana", "label", "club"),
        ("kafka", "rule", None),
        ("local", "erase", None),
        ("local", "account", None),
    ]
    written = b"".join(
        record.value for kind in ("labels", "feedback", "verdicts") for record in pipeline.records(kind)
    )
    assert app["token"].encode() not in written


def test_a_replica_that_may_not_know_the_accounts_only_scores(pipeline):
    service = pipeline.replica()
    site = site_of(pipeline, service)
    service._follower.stop()
    service._follower.thread.join()
    service._follower.caught_up.clear()
    assert site.post("score", {"text": "hi"})["type"] == "verdict"
    assert site.client.get("/v1/search").status_code == 503
    with HttpServer(service, "0.0.0.0:0", score_token="s") as server:
        url = f"http://127.0.0.1:{server.address.rpartition(':')[2]}"
        assert (status_of(url), status_of(url, "a new token")) == (401, 503)
        service._follower.caught_up.set()
        assert (status_of(url), status_of(url, "a new token")) == (401, 401)


def test_publishing_a_file_takes_its_accounts_along(bare):
    [ana] = streamnb("user", "add", "ana", "--role", "admin", "--db", db := bare.folder / "own.db").records
    with Engine(db, model={"memory": MEMORY}) as engine:
        publishing.publish(engine, bare.settings)
    with pytest.raises(StreamnbError, match="given accounts"):
        bare.replica("own")
    url = site_of(bare, bare.replica()).url
    assert (status_of(url), status_of(url, ana["token"])) == (401, 200)


def test_a_published_file_whose_accounts_were_all_removed_stays_closed(bare):
    with Engine(bare.folder / "own.db", model={"memory": MEMORY}) as engine:
        for change in (addition("ana", "admin", ())[0], removal("ana")):
            engine.order(change)
        publishing.publish(engine, bare.settings)
    assert status_of(site_of(bare, bare.replica()).url) == 401


def test_what_does_not_fit_a_record_is_refused_and_stops_no_labeler(pipeline, monkeypatch):
    service = pipeline.replica()
    service.order(change := addition("ana", "scorer", [str(n) * 500 for n in range(9)])[0])
    monkeypatch.setattr(log_records, "MAX_BYTES", 4000)
    for order in (replace(change, token_hash="x"), Rebuild(by=Actor("a", 0, tenants=["x" * 4000]))):
        with pytest.raises(StreamnbError, match=r"hash of its token|too large"):
            one_off.order(pipeline.settings, order)
    with pytest.raises(StreamnbError, match="--db"):
        one_off.accounts(pipeline.settings)
