"""Reports and appeals in a labeler's queue."""

from streamnb.review.queue import queue
from tests.http.running import ids
from tests.http.test_disputes import HAM, SPAM
from tests.kafka.moderation import PADDING, become, trained
from tests.kafka.pipeline import eventually, remembered


def test_a_labeler_queues_reports_and_appeals_of_messages_that_travel_without_their_text(pipeline):
    labeler, verdicts = trained(pipeline, "labeler", "labeler"), pipeline.watch()
    pipeline.replica("scorer", "scorer")
    good, bad = ids(2)
    records = [{"id": good, "text": HAM, **PADDING}, {"id": bad, "text": SPAM, "sender": "eve", **PADDING}]
    pipeline.send("messages", records)
    become(verdicts, records[:1], "accept")
    become(verdicts, records[1:], "reject")
    reports = [{"id": good, "label": "spam", "source": "ann"}, {"id": bad, "label": "ham", "source": "eve"}]
    pipeline.send("feedback", [report | {"report": True} for report in reports])

    def offered():
        return [(item.excerpt, item.reporters, item.appeal) for item in queue(labeler.engine, 50).items]

    eventually(lambda: offered() == [(SPAM, 0, True), (HAM, 1, False)], what=offered)
    assert remembered(labeler, bad)[bad].document is None
    pipeline.send("feedback", [{"id": bad, "label": "ham", "source": "review"}])
    become(verdicts, records, "accept")
    eventually(lambda: offered() == [(HAM, 1, False)], what=offered)
