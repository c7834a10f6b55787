"""Tokens, the Host and Origin checks, and the stated limits."""

import socket
from http.client import HTTPConnection

import pytest

from streamnb.data.records import MAX_JSON_VALUES, MAX_RECORD_BYTES, MAX_TEXT_BYTES
from streamnb.data.settings import Settings
from streamnb.errors import InputError, RateError
from streamnb.intake.rate import LabelRate
from streamnb.servers import spool
from streamnb.servers.http import app
from streamnb.servers.http.openapi_examples import REQUESTS
from streamnb.servers.http.routes import ROUTES
from tests.http.running import TOKENS

LABEL = {"id": "a", "text": "win", "label": "spam"}
PROBES = {"/healthz", "/readyz"}


def answering(site, status, headers):
    """The routes that answer with this status."""

    def ask(route):
        body = REQUESTS.get(route.handler.__name__)
        return site.client.request(route.method, route.path, json=body, headers=headers)

    return {route.path for route in ROUTES if ask(route).status_code == status}


def all_but(paths):
    return {route.path for route in ROUTES} - paths


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer main", "Basic main-secret", b"Bearer \xe9"])
def test_without_a_token_only_health_checks_answer(serve, authorization):
    assert answering(serve(**TOKENS), 401, {"Authorization": authorization}) == all_but(PROBES)


def test_the_scoring_token_neither_labels_nor_reads_messages(serve):
    site, headers = serve(**TOKENS), {"Authorization": "bearer score-secret"}
    allowed = {"/v1/score", "/v1/status", "/v1/me", "/metrics", *PROBES}
    assert answering(site, 403, headers) == all_but(allowed)
    assert answering(site, 200, headers) == allowed
    assert site.standing() == {}
    assert answering(site, 403, {}) == answering(site, 401, {}) == set()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1.other.example:80"},
    ],
    ids=str,
)
def test_other_sites_are_refused(site, headers):
    assert answering(site, 403, headers) == all_but(PROBES)
    assert site.standing() == {}


@pytest.mark.parametrize("host", ["localhost:8700", "[::1]:8700", "192.0.2.7", "spam.example.org:8443"])
def test_the_servers_own_names_are_accepted(serve, host):
    site = serve(allowed_hosts=["Spam.Example.org"])
    headers = {"Host": host, "Origin": f"https://{host}", "Sec-Fetch-Site": "same-origin"}
    assert site.client.post("/v1/labels", json=LABEL, headers=headers).json()["result"] == "learned"


def test_other_sites_may_link_to_the_page_but_not_frame_it(serve):
    client = serve(**TOKENS).client
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Authorization": ""})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert "--allow-host" in client.get("/", headers={"Host": "other.example"}).json()["error"]


def announce(site, length):
    """Send the head of a request alone."""
    connection = HTTPConnection(site.url.removeprefix("http://"), timeout=30)
    connection.putrequest("POST", "/v1/score")
    connection.putheader("Content-Length", length)
    connection.endheaders()
    return connection


def test_a_body_past_the_limit_is_refused_before_it_is_sent(site):
    assert announce(site, app.MAX_BODY_BYTES + 1).getresponse().status == 413


def test_a_chunked_body_is_limited_too(site, monkeypatch):
    monkeypatch.setattr(app, "MAX_BODY_BYTES", 1000)
    for size, status in ((980, 200), (1000, 413)):
        chunks = iter([b'{"text": "', b"a" * size, b'"}'])
        assert site.client.post("/v1/score", content=chunks).status_code == status


@pytest.mark.parametrize(
    ("route", "start", "unit", "times", "end", "cause"),
    [
        ("score", b'{"text":"a","time":[', b"0,", MAX_JSON_VALUES - 3, b"0]}", "RFC 3339"),
        ("score", b'{"text":"a","time":[', b"0,", MAX_JSON_VALUES - 2, b"0]}", "500,000 JSON values"),
        ("score", b'{"text":"', b'\\",[{', MAX_JSON_VALUES, b'"}', "verdict"),
        ("review", b'{"desk":"a","without":[', b'"a",', MAX_JSON_VALUES, b'"a"]}', "JSON values"),
        ("score", b'{"text":"', b"a", MAX_TEXT_BYTES - 11, b'"}', "verdict"),
        ("score", b'{"text":"', b"a", MAX_TEXT_BYTES - 10, b'"}', "limit of 16 MiB"),
        ("labels", b"[", b'{"text":"%s"},' % (b"a" * 2**20), 16, b"{}]", "limit of 16 MiB"),
        ("score", b'{"raw_b64" : "', b"CgoKCg\\/\\u002B", MAX_TEXT_BYTES // 12, b'"}', "verdict"),
        ("score", b'{"raw_b64":"', b"CgoK", MAX_RECORD_BYTES // 4, b'"}', "limit of 56 MiB"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_json_is_limited_by_what_decoding_it_would_take(site, route, start, unit, times, end, cause):
    response = site.client.post(f"/v1/{route}", content=start + unit * times + end)
    assert cause in response.text
    assert (response.status_code == 413) == (cause not in ("verdict", "RFC 3339"))


def test_a_body_that_never_comes_times_out(site, monkeypatch):
    monkeypatch.setattr(app, "BODY_SECONDS", 0.1)
    assert announce(site, 10).getresponse().status == 408


def test_large_bodies_share_a_budget_that_each_gives_back(site, monkeypatch):
    monkeypatch.setattr(spool, "MAX_BYTES", {"memory": 100_000, "disk": 500_000})
    statuses = [
        site.client.post("/v1/score", json={"text": "a " * size}).status_code
        for size in (200_000, 400_000, 200_000, 200_000)
    ]
    assert statuses == [200, 503, 200, 200]


def test_an_endless_head_is_refused(site):
    host, port = site.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"a" * 70_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 4")


@pytest.mark.parametrize(("route", "limit"), [("score", 10_000), ("labels", 10_000), ("explain", 100)])
def test_a_batch_is_limited(site, route, limit):
    assert len(site.post(route, [{"text": "a"}] * limit)) == limit
    response = site.client.post(f"/v1/{route}", json=[LABEL] * (limit + 1))
    assert (response.status_code, site.standing()) == (413, {})
    assert f"{limit:,}" in response.json()["error"]


def test_a_source_past_its_rate_is_told_to_wait_and_others_go_on(serve):
    site = serve(Settings(label_rate=2))

    def send(*sources):
        records = [{"text": f"{sources} {n}", "label": "spam", "source": s} for n, s in enumerate(sources)]
        return site.client.post("/v1/labels", json=records)

    assert send("7", 7).status_code == 200
    late = send("bob", "7")
    assert late.status_code == 429
    assert 0 < int(late.headers["retry-after"]) <= 30
    assert send(None, "", "default").status_code == 413
    assert len(site.standing()) == 2
    assert send("bob", "bob").status_code == 200


def test_a_source_earns_its_labels_back_evenly():
    rate = LabelRate(60)
    rate.spend({"ana": 60}, now=0)
    with pytest.raises(RateError) as refusal:
        rate.spend({"ana": 15}, now=10)
    assert refusal.value.seconds == 5
    rate.spend({"ana": 15}, now=15)
    rate.spend({"ana": 60}, now=1000)
    with pytest.raises(RateError):
        rate.spend({"ana": 1}, now=1000)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"token": ""}, "one or more"),
        ({"token": "two words"}, "no spaces"),
        ({"score_token": "a"}, "--token"),
        ({"token": "a", "score_token": "a"}, "different"),
        ({"allowed_hosts": ["https://spam.example.org/"]}, "a name such as"),
    ],
)
def test_settings_that_would_not_guard_are_refused(serve, options, cause):
    with pytest.raises(InputError, match=cause):
        serve(**options)
