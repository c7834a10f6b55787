"""What /metrics says of the queue, waves and revisions. All messages are synthetic."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamnb.data.settings import Settings
from streamnb.review import queue
from tests.http.running import ids
from tests.kafka.pipeline import eventually
from tests.synthetic import labelled
from tests.traffic.clocks import Clocks
from tests.traffic.copies import copies

KINDS = ("wave", "reported", "uncertain", "audit")


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


@pytest.fixture
def waved(clocks, serve):
    """A trained server that holds one wave of 12 copies."""
    site = serve(Settings(hold_waves=True))
    site.post("labels", labelled(300))
    site.post("score", copies(12, tenant="acme"))
    eventually(lambda: [item["held"] for item in site.get("review")["items"]] == [12])
    return site


def scrape(site, name):
    """The values of a metric, by the value of its label, which is "" if it has none."""
    families = text_string_to_metric_families(site.client.get("/metrics").text)
    samples = (s for family in families for s in family.samples if s.name == f"streamnb_{name}")
    return {"".join(sample.labels.values()): sample.value for sample in samples}


def minutes(site):
    return {kind: seconds // 600 * 10 for kind, seconds in scrape(site, "queue_oldest_seconds").items()}


def test_all_start_at_zero(site):
    assert scrape(site, "queue_depth") == scrape(site, "queue_oldest_seconds") == dict.fromkeys(KINDS, 0)
    assert scrape(site, "revisions_total") == {"accept": 0, "review": 0, "reject": 0}
    assert scrape(site, "holds_timed_out_total") == {"accept": 0, "reject": 0}
    assert scrape(site, "open_waves") == scrape(site, "revision_delay_seconds_count") == {"": 0}
    assert scrape(site, "receipts_total")["refused"] == 0


def test_the_depth_is_that_of_the_page_and_each_kind_has_its_age(waved, clocks):
    for id, age in zip(ids(3), (10, 50, 30), strict=True):
        waved.saw(id, "ham", "review", age, text=id)
    for id in ids(2, audit=True):
        waved.saw(id, "ham", "accept", 100, text=id)
    [reported] = ids(1, "r")
    waved.saw(reported, "ham", "accept", 200, text="thanks for lunch mum, sorry the train was late")
    waved.post("labels", {"id": reported, "label": "spam", "report": True, "source": "ann"})
    waved.post("labels", {"id": "copy1", "tenant": "acme", "label": "spam", "report": True, "source": "bob"})
    clocks.wait(1)
    page = waved.get("review")
    assert [page[count] for count in ("uncertain", "waves", "reported", "audits")] == [5, 1, 1, 2]
    assert scrape(waved, "queue_depth") == {"wave": 1, "reported": 1, "uncertain": 3, "audit": 2}
    assert minutes(waved) == {"wave": 60, "reported": 60, "uncertain": 110, "audit": 160}
    waved.post("labels", {"id": ids(3)[1], "label": "ham"})
    assert (scrape(waved, "queue_depth")["uncertain"], minutes(waved)["uncertain"]) == (2, 90)


def test_the_oldest_is_found_when_there_are_too_many_to_count(site, monkeypatch):
    monkeypatch.setattr(queue, "MAX_COUNTED", 2)
    for id, age in zip(ids(4), (10, 20, 90, 30), strict=True):
        site.saw(id, "ham", "review", age)
    assert site.get("review")["uncertain"] == scrape(site, "queue_depth")["uncertain"] == 2
    assert minutes(site)["uncertain"] == 90


def test_a_label_takes_a_wave_from_the_queue_and_it_is_open_until_its_copies_stop(waved, clocks):
    waved.post("labels", {"id": "copy3", "tenant": "acme", "label": "spam"})
    eventually(lambda: scrape(waved, "revisions_total")["reject"] == 12)
    made = len(waved.get("revisions")["revisions"])
    assert sum(scrape(waved, "revisions_total").values()) == made
    assert scrape(waved, "revision_delay_seconds_count") == {"": made}
    assert scrape(waved, "holds_timed_out_total") == {"accept": 0, "reject": 0}
    assert (scrape(waved, "queue_depth")["wave"], scrape(waved, "open_waves")) == (0, {"": 1})
    clocks.wait(0.6)
    assert scrape(waved, "open_waves") == {"": 0}


def test_holds_that_time_out_are_counted_and_so_is_how_late_they_ended(waved, clocks):
    clocks.wait(74)
    eventually(lambda: scrape(waved, "holds_timed_out_total") == {"accept": 12, "reject": 0})
    delays = scrape(waved, "revision_delay_seconds_bucket")
    assert delays["+Inf"] - delays["3600.0"] == 12
    assert scrape(waved, "queue_depth") == dict.fromkeys(KINDS, 0)


def test_a_scrape_waits_for_no_writer(waved):
    engine = waved.service.engine
    with ThreadPoolExecutor(1) as pool, engine._writer.lock, engine._store.transaction() as tables:
        waved.saw("unsaved", "ham", "review")
        with engine._store.teaching(tables):
            assert pool.submit(scrape, waved, "queue_depth").result(60)["wave"] == 1


def test_it_shows_no_tenant_sender_or_text(waved):
    page = waved.client.get("/metrics").text
    assert [secret for secret in ("acme", "copy1", "-bot", "football") if secret in page] == []
