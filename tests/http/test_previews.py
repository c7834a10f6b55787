"""What the page is told of an erasure, a rule, a revocation, a reporter and the day's work."""

from datetime import datetime, timedelta

import pytest

from streamnb.data.settings import Settings
from streamnb.ledger.entries import AUTOPILOT
from tests import synthetic
from tests.command import streamnb
from tests.http.running import ids

REPORT = {"label": "spam", "report": True}


@pytest.mark.parametrize(
    "by", [{"id": "a", "tenant": "club"}, {"sender": "EVE"}, {"tenant": "club"}], ids=str
)
def test_an_erasures_preview_has_its_counts_and_changes_nothing(site, by):
    site.post("score", [{"id": id, "tenant": "club", "sender": "eve", "text": f"post {id}"} for id in "ab"])
    site.post("score", {"id": "a", "tenant": "other", "text": "kept"})
    site.post("labels", [{"id": id, "tenant": "club", "label": "spam"} for id in ("a", "parked")])
    site.post("rules", {"action": "deny", "sender": "eve", "tenant": "club"})
    before, preview = site.get("status"), site.post("erase", by | {"dry_run": True})
    assert [site.get("status")[name] for name in ("digest", "remembered", "parked")] == [
        before["digest"],
        3,
        1,
    ]
    assert (preview["rules"], "post a" in preview["excerpts"], "kept" in preview["excerpts"]) == (
        int("id" not in by),
        True,
        False,
    )
    options = [word for name, value in by.items() for word in (f"--{name}", value)]
    assert streamnb("erase", *options, "--dry-run", "--db", site.service.engine.path).records == [preview]
    assert site.client.post("/v1/erase", json={"id": "a", "dry_run": True}).status_code == 400
    done = site.post("erase", by)
    assert (done["labels"], done["messages"]) == (preview["labels"], preview["messages"])


@pytest.mark.parametrize(
    ("rule", "checked", "matches", "warning"),
    [
        ({"action": "deny", "sender": "EVE"}, 4, 2, None),
        ({"action": "deny", "sender": "nobody"}, 4, 0, None),
        ({"action": "deny", "host": "bad.example", "tenant": "chat"}, 2, 1, None),
        ({"action": "deny", "domain": "bad.example", "tenant": "chat"}, 2, 0, "mail address"),
        ({"action": "deny", "sender": "eve", "tenant": "form"}, 1, 0, "has a sender"),
        ({"action": "deny", "sender": "eve", "tenant": "caht"}, 0, 0, "check its name"),
        ({"action": "allow", "domain": "shop.example"}, 4, 0, "vouches"),
        ({"action": "allow", "domain": "shop.example", "unauthenticated": True}, 4, 1, None),
        ({"action": "thresholds", "ham_cost": 5, "tenant": "chat"}, 2, 2, None),
    ],
    ids=str,
)
def test_a_rules_preview_counts_and_warns(site, rule, checked, matches, warning):
    site.post(
        "score", [{"tenant": "chat", "sender": "eve", "text": text} for text in ("hi", "see bad.example")]
    )
    site.post(
        "score",
        [{"tenant": "form", "text": "hi"}, {"parsed_mail": {"text": "hi", "sender": "a@shop.example"}}],
    )
    found = site.post("rules/preview", rule)
    assert (found["checked"], found["matches"], site.get("rules")["rules"]) == (checked, matches, [])
    assert warning in found["warning"] if warning else found["warning"] is None


def test_a_revocation_counts_the_autopilots_labels_that_go_with_it(serve):
    site = serve(Settings(autopilot=True))
    site.post("labels", synthetic.labelled(100, source="archive"))
    site.post("labels", {"text": "odd", "label": "spam", "source": "bob"})
    site.post("labels", synthetic.labelled(7, seed=1, prefix="own", source=AUTOPILOT, auto=True))
    [own] = [one for one in site.get("sources")["sources"] if one["source"] == AUTOPILOT]
    assert (own["labels"], own["compared"]) == (7, 0)
    for dry_run in (True, False):
        found = site.post("revoke", {"source": "bob", "dry_run": dry_run})
        assert (found["removed"], found["autopilot"]) == (1, 7)
    assert len(site.standing()) == 100


def test_reports_are_narrowed_to_the_unhandled_and_each_reporter_has_a_record(trained):
    names = ["confirmed", "overruled", "ruled", "open"]
    texts = [record["text"] for record in synthetic.labelled(4, seed=9, spam_share=0)]
    trained.post(
        "score", [{"id": id, "sender": id, "text": text} for id, text in zip(names, texts, strict=True)]
    )
    trained.post("labels", [REPORT | {"id": id, "source": "user:7"} for id in names])
    trained.post("labels", REPORT | {"id": "forgotten", "text": "hi", "source": "user:8"})
    trained.post("labels", {"id": "overruled", "label": "ham"})
    assert trained.get("reporter", source="user:7")["teaches"] is False
    trained.post(
        "labels", [{"id": "confirmed", "label": "spam"}, {"rule": {"action": "deny", "sender": "ruled"}}]
    )
    unhandled = trained.get("reports", unhandled=True)["messages"]
    assert [(one["id"], one["sources"]) for one in unhandled] == [
        ("forgotten", ["user:8"]),
        ("open", ["user:7"]),
    ]
    assert [one["id"] for one in trained.get("reports", source="user:7")["messages"]] == names[::-1]
    record = trained.get("reporter", source="user:7")
    assert [record[name] for name in ("reports", "confirmed", "overruled", "teaches")] == [4, 1, 1, True]


def test_a_hold_has_its_end_and_an_edited_message_its_versions(serve):
    site = serve(Settings(hold_hours=3))
    first, _ = site.post("score", [{"id": "m", "text": text} for text in ("hello", "buy now")])
    site.post("labels", {"id": "m", "label": "ham", "version": first["version"]})
    [item], view = site.get("review")["items"], site.get("message", id="m")
    assert datetime.fromisoformat(item["held_until"]) - datetime.fromisoformat(item["time"]) == timedelta(
        hours=3
    )
    assert view["scored"]["held_until"] == item["held_until"]
    assert [(one["excerpt"], one["label"]) for one in view["versions"]] == [
        ("hello", "ham"),
        ("buy now", None),
    ]


def test_the_reviews_left_today_fall_with_each_decision(serve):
    site = serve(Settings(autopilot=True, reviews_per_day=10))
    site.post("rules", {"action": "thresholds", "tenant": "own", "reviews_per_day": 4})
    names = ids(4)
    for id, tenant in zip(names, ("a", "a", "b", "own"), strict=True):
        site.saw(id, "ham", "review", text=id, tenant=tenant)
    site.post("labels", [{"id": id, "label": "ham", "undo_key": "one press"} for id in names[:2]])
    site.post("labels", [{"id": id, "label": "ham"} for id in names[2:]])
    site.post("labels", [REPORT | {"id": names[0]}, {"text": "pasted", "label": "ham"}])
    assert [
        site.get("review", **query)["reviews_left"] for query in ({}, {"tenant": "a"}, {"tenant": "own"})
    ] == [8, 8, 3]
    moderators = [site.account(tenant, "moderator", tenant) for tenant in ("a", "own")]
    assert [one.get("review")["reviews_left"] for one in moderators] == [None, 3]
