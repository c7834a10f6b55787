"""Clients that hold a connection without using it."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection

import pytest

from streamnb.servers.http import HttpServer, app, connection_limits
from tests.http.test_server import LABEL, Waiting
from tests.kafka.pipeline import eventually


def connect(url):
    return socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=60)


def is_closed(client):
    with suppress(ConnectionError):
        return client.recv(100) == b""
    return True


@pytest.mark.parametrize("reused", [False, True])
def test_a_head_that_never_ends_is_cut_off(site, monkeypatch, reused):
    connection = HTTPConnection(site.url.removeprefix("http://"), timeout=60)
    if reused:
        connection.request("GET", "/healthz")
        connection.getresponse().read()
    monkeypatch.setattr(connection_limits, "HEAD_SECONDS", 0.1)
    with connection.sock or connect(site.url) as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\nX: " * reused)
        assert is_closed(client)


def test_a_full_server_drops_a_silent_client_and_never_one_that_it_serves(serve, monkeypatch):
    monkeypatch.setattr(connection_limits, "MAX_CONNECTIONS", 2)
    site = serve(service_type=Waiting)
    with ThreadPoolExecutor() as clients:
        try:
            label = clients.submit(site.post, "labels", LABEL)
            assert site.service.arrived.acquire(timeout=60)
            with connect(site.url) as silent:
                assert site.get("status")["type"] == "status"
                assert is_closed(silent)
        finally:
            site.service.released.set()
    assert label.result()["result"] == "learned"


def test_a_stopping_server_finishes_what_has_begun_and_refuses_what_is_queued(serve, monkeypatch):
    monkeypatch.setattr(connection_limits, "GRACE_SECONDS", 0)
    monkeypatch.setitem(app._THREADS, "write", 1)
    site, queued = serve(service_type=Waiting), []
    run, refuse = app.App._run, app.App.refuse_queued
    monkeypatch.setattr(app.App, "_run", lambda *given: queued.append(given) or run(*given))
    monkeypatch.setattr(app.App, "refuse_queued", lambda self: refuse(self) or site.service.released.set())
    with ThreadPoolExecutor() as clients, HttpServer(site.service, "0") as server:
        url = f"http://{server.address}/v1/labels"
        labels = [clients.submit(site.client.post, url, json=LABEL) for _ in range(2)]
        assert site.service.arrived.acquire(timeout=60)
        eventually(lambda: len(queued) == 2)
    answers = sorted((label.result().status_code, label.result().json()["type"]) for label in labels)
    assert answers == [(200, "receipt"), (503, "error")]
