"""Concurrent requests are scored in one call to the Engine."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import msgspec
import pytest

from streamnb.data.records import Record
from tests.kafka.pipeline import eventually


class Calls(list):
    """The ids in each call to the Engine. The call for `first` lasts until `go_on` is set."""

    def __init__(self, answer):
        self._answer, self.go_on = answer, threading.Event()

    def __call__(self, items, explain):
        self.append(ids := sorted(item.id for item in items))
        assert "first" not in ids or self.go_on.wait(60)
        if "bad" in ids:
            raise MemoryError
        return self._answer(items, explain)


@pytest.fixture
def calls(trained, monkeypatch):
    monkeypatch.setattr(trained.service.engine, "answer", calls := Calls(trained.service.engine.answer))
    return calls


def behind_another(service, calls, texts):
    """Score each text in a thread, as spamd and the milter do. Returns the futures."""
    with ThreadPoolExecutor(1 + len(texts)) as threads:
        threads.submit(service.score, [Record(id="first", text="hello")])
        eventually(lambda: calls)
        asked = {id: threads.submit(service.score, [Record(id=id, text=text)]) for id, text in texts.items()}
        eventually(lambda: len(service._batcher._queue) == len(texts))
        calls.go_on.set()
    return asked


def test_threads_share_a_call_and_each_gets_the_verdict_that_it_would_get_alone(trained, calls):
    texts = {"a": "win free cash prize", "b": "lunch meeting tomorrow", "c": "free lunch"}
    asked = behind_another(trained.service, calls, texts)
    assert calls == [["first"], ["a", "b", "c"]]
    for id, text in texts.items():
        assert asked[id].result() == trained.service.score([Record(id=id, text=text)])


def test_an_error_reaches_only_the_request_that_caused_it(trained, calls):
    asked = behind_another(trained.service, calls, dict.fromkeys(("a", "bad", "c"), "hello"))
    assert calls[1] == ["a", "bad", "c"]
    assert isinstance(asked["bad"].exception(), MemoryError)
    assert [asked[id].result()[0].id for id in "ac"] == ["a", "c"]


def test_http_requests_that_have_arrived_together_share_a_call(trained, calls):
    records = [
        {"id": "first", "text": "hello"},
        {"id": "a", "text": "win"},
        {"id": "b"},
        {"id": "c", "text": "hi"},
    ]
    with ExitStack() as opened:
        address = trained.url.removeprefix("http://")
        clients = [opened.enter_context(closing(HTTPConnection(address, timeout=60))) for _ in records]
        for client in clients:
            client.request("GET", "/healthz")
            client.getresponse().read()
        for client, record in zip(clients, records, strict=True):
            client.request("POST", "/v1/score", msgspec.json.encode(record))
            eventually(lambda: calls)
        calls.go_on.set()
        replies = [client.getresponse() for client in clients]
        answers = [(reply.status, msgspec.json.decode(reply.read())["id"]) for reply in replies]
    assert answers == [(200, "first"), (200, "a"), (400, "b"), (200, "c")]
    assert calls == [["first"], ["a", "b", "c"]]
