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
