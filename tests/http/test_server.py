"""Binding, stopping, and a service whose writes block or fail."""

import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

from streamnb.data.settings import Settings
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.servers.http import HttpServer
from streamnb.service.embedded import Service

LABEL = {"id": "a", "text": "win", "label": "spam"}


@pytest.mark.parametrize("address", ["0", ":0", "localhost:0", "127.0.0.1:0"])
def test_it_listens_on_loopback_and_leaves_nothing_behind(site, address):
    threads = set(threading.enumerate())
    with HttpServer(site.service, address) as server, urlopen(f"http://{server.address}/healthz") as response:
        assert server.address.startswith("127.0.0.1:")
        assert response.status == 200
    assert set(threading.enumerate()) <= threads
    with HttpServer(site.service, server.address) as again:
        assert again.address == server.address


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("0.0.0.0:0", "needs a token"),
        ("[::]:0", "needs a token"),
        ("localhost", "HOST:PORT"),
        ("70000", "HOST:PORT"),
    ],
)
def test_a_bad_address_is_refused(site, address, cause):
    with pytest.raises(StreamnbError, match=cause), HttpServer(site.service, address):
        pass


def test_a_port_in_use_is_named(site):
    address = site.url.removeprefix("http://")
    with (
        pytest.raises(StreamnbError, match=f"{address}: Address already in use$"),
        HttpServer(site.service, address),
    ):
        pass


class Waiting(Service):
    """Its labels wait, as they would for a slow broker."""

    def __init__(self, engine):
        super().__init__(engine)
        self.arrived, self.released = threading.Semaphore(0), threading.Event()

    def label(self, *arguments):
        self.arrived.release()
        assert self.released.wait(60)
        return super().label(*arguments)


def test_labels_that_wait_hold_up_neither_scoring_nor_reading(serve):
    site = serve(service_type=Waiting)
    with ThreadPoolExecutor(40) as clients:
        try:
            waiting = [clients.submit(site.post, "labels", LABEL) for _ in range(40)]
            assert all(site.service.arrived.acquire(timeout=30) for _ in range(32))
            assert site.post("score", {"id": "b", "text": "hello"})["id"] == "b"
            assert [item["id"] for item in site.get("review")["items"]] == ["b"]
            assert [site.client.get(path).status_code for path in ("/readyz", "/metrics")] == [200, 200]
            assert not any(label.done() for label in waiting)
        finally:
            site.service.released.set()
    assert {label.result()["result"] for label in waiting} == {"learned", "unchanged"}


def test_the_page_reads_during_a_long_write(site):
    site.post("labels", LABEL)
    with site.service.engine._store.database.write_lock:
        assert site.get("message", id="a")["document"] == {"text": "win"}
        assert site.get("sources")["total"] == 1


def test_a_message_that_must_store_its_parked_label_holds_up_no_other(site, monkeypatch):
    site.post("labels", {"id": "a", "label": "spam"})
    engine, storing = site.service.engine, threading.Event()
    writer, apply = engine._writer, engine._writer.apply
    monkeypatch.setattr(writer, "apply", lambda *entries, **how: storing.set() or apply(*entries, **how))
    with ThreadPoolExecutor() as clients, engine._store.database.write_lock:
        awaited = clients.submit(site.post, "score", {"id": "a", "text": "win"})
        assert storing.wait(30)
        assert site.post("score", {"id": "b", "text": "hello"})["id"] == "b"
    assert awaited.result()["feedback"][0]["result"] == "learned"


def test_stopping_answers_the_requests_under_way(serve):
    service = serve(service_type=Waiting).service
    with ThreadPoolExecutor() as clients:
        with HttpServer(service, "0") as server:
            label = clients.submit(
                urlopen, f"http://{server.address}/v1/labels", b'{"text": "a", "label": 1}'
            )
            assert service.arrived.acquire(timeout=30)
            threading.Timer(0.5, service.released.set).start()
        assert b'"learned"' in label.result().read()


def test_writes_that_cannot_be_stored_get_503_and_cost_no_rate(serve, monkeypatch):
    def fail(*_):
        raise UnavailableError("the broker is down")

    site = serve(Settings(label_rate=1))
    with monkeypatch.context() as outage:
        outage.setattr(site.service.engine, "apply", fail)
        for route, body in (("labels", LABEL), ("revoke", {"source": "ana"}), ("rebuild", None)):
            response = site.client.post(f"/v1/{route}", json=body)
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            assert response.json()["error"] == "the broker is down"
    assert site.post("labels", LABEL)["result"] == "learned"
