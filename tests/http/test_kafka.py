"""The review routes in Kafka mode, where every write goes through the label log."""

import httpx

from streamnb.servers.http import HttpServer
from tests.http.running import Site, ids
from tests.kafka.broker import some_broker
from tests.kafka.pipeline import Pipeline, eventually


def test_a_labelers_queue_labels_and_undoes_for_every_replica(tmp_path):
    with some_broker() as servers, Pipeline(servers, tmp_path) as pipeline:
        pipeline.create()
        labeler, scorer = pipeline.replica("l", "labeler"), pipeline.replica("s", "scorer")
        url = f"http://{pipeline.enter_context(HttpServer(labeler, '0')).address}"
        site = Site(labeler, url, pipeline.enter_context(httpx.Client(base_url=url, timeout=120)))
        empty, names = site.get("status")["digest"], ids(3)
        pipeline.send("messages", [{"id": id, "text": "claim your free prize today"} for id in names])
        eventually(lambda: site.get("review")["uncertain"] == 3)
        assert len(site.get("review")["items"][0]["copies"]) == 2
        assert site.get("message", id=names[0])["document"] == {"text": "claim your free prize today"}

        receipts = site.post("labels", [{"id": id, "label": "spam", "source": "review"} for id in names])
        assert [receipt["result"] for receipt in receipts] == ["learned"] * 3
        assert site.get("review")["items"] == []
        assert site.post("revoke", {"source": "review", "dry_run": True})["removed"] == 3
        eventually(lambda: scorer.status().labels["spam"] == 3)

        assert site.post("revoke", {"source": "review", "ids": names})["removed"] == 3
        assert site.get("review")["uncertain"] == 3
        assert sum(step["review"] for step in site.get("dashboard")["volume"]) == 3
        assert site.post("rebuild")["digest"] == empty
        eventually(lambda: scorer.status().digest == empty)
