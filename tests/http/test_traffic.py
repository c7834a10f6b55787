"""Revisions and look-ups over HTTP. All messages are synthetic."""

from tests.synthetic import labelled
from tests.traffic.copies import copies


def test_a_label_fills_the_feed_and_the_copies_can_be_found(site):
    site.post("labels", labelled(300))
    wave = site.post("score", copies(30))[-1]["wave"]
    assert (wave["copies"], wave["senders"]) == (30, 30)
    site.post("labels", {"id": "copy3", "label": "spam"})
    first = site.client.get("/v1/revisions?limit=20").json()
    rest = site.client.get(f"/v1/revisions?after={first['cursor']}").json()
    assert [r["id"] for r in first["revisions"] + rest["revisions"]] == [f"copy{n}" for n in range(30)]
    found = site.client.get("/v1/search?words=football&action=reject&since=2026-03-01T00:00:28Z").json()
    assert [match["id"] for match in found["matches"]] == ["copy29", "copy28"]
    assert len(site.client.get("/v1/like?id=copy0").json()["matches"]) == 29
    statuses = [
        site.client.get(f"/v1/{path}").status_code for path in ("like?id=none", "revisions?after=999")
    ]
    assert statuses == [404, 400]


def test_similar_messages_can_be_looked_for_in_one_tenant(site):
    text = "win a free prize in the great spring lottery"
    site.post(
        "labels", [{"id": f"b{n}", "text": f"{text} {n}", "label": "spam", "tenant": "bob"} for n in range(7)]
    )
    site.post("labels", {"id": "a", "text": f"{text} or come to lunch", "label": "ham", "tenant": "ann"})
    assert [match["id"] for match in site.get("like", id="b0", among="ann", limit=1)["matches"]] == ["a"]
    for view in (
        site.get("message", id="b0", among="ann", teachers=True),
        site.post("message", {"text": text}, among="ann"),
    ):
        assert [teacher["id"] for teacher in view["verdict"]["teachers"]] == ["a"]
    bob = site.account("bob", "moderator", "bob")
    assert bob.client.get("/v1/like", params={"id": "b0", "among": "ann"}).status_code == 403


def test_a_moderators_label_for_all_comes_before_a_report_in_the_tenant(site):
    site.post("score", {"id": "m", "text": "lunch at noon?", "tenant": "room", "sender": "ann"})
    site.post("labels", {"id": "m", "label": "spam", "tenant": "room", "report": True, "source": "troll"})
    site.post(
        "labels", {"id": "m", "text": "lunch at noon?", "sender": "ann", "label": "ham", "source": "mod"}
    )
    assert {match["label"] for match in site.get("search", words="lunch")["matches"]} == {"ham"}
    assert [reported["moderated"] for reported in site.get("reports")["messages"]] == ["ham"]
    assert site.get("reporter", source="troll")["overruled"] == 1
