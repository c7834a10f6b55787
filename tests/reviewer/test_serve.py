"""`streamnb serve` with a reviewer. All messages are synthetic."""

import os
import re
import signal
from contextlib import contextmanager

import httpx
import pytest

from tests.command import Forked, streamnb
from tests.kafka.pipeline import eventually
from tests.reviewer.endpoint import DESCRIPTION, KEY
from tests.synthetic import labelled, unlabelled

NEEDED = ["--reviewer-model", "small", "--reviewer-description", DESCRIPTION]


@contextmanager
def serving(folder, *options, **environment):
    """It must stop cleanly, whatever the endpoint is doing."""
    (log := folder / "log").touch()
    arguments = ["serve", "--db", folder / "filter.db", "--memory", 4, "--http", 0, *options]
    process = Forked([*arguments, "--accept-below", 0, "--reject-above", 1], log, os.environ | environment)
    try:
        url = eventually(lambda: re.search(r'"http": "(.*?)"', log.read_text()), what=log.read_text)[1]
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            yield client
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    finally:
        process.send_signal(signal.SIGKILL)


def revisions(client):
    return [(r["id"], r["action"], r["decided_by"]) for r in client.get("/v1/revisions").json()["revisions"]]


@pytest.mark.parametrize("key_in_file", [False, True])
def test_it_decides_held_messages_and_shows_its_key_to_nobody(tmp_path, endpoint, key_in_file):
    replies = iter([(401, {}, f"{KEY} is wrong".encode())])
    endpoint.answer = lambda _: next(replies, "spam")
    (tmp_path / "key").write_text(KEY + "\n")
    (tmp_path / "spam.txt").write_text(DESCRIPTION)
    options = ["--reviewer-model", "small", "--reviewer-description-file", tmp_path / "spam.txt"]
    options += ["--reviewer-key-file", tmp_path / "key"] * key_in_file
    key = "" if key_in_file else KEY
    with serving(tmp_path, *options, STREAMNB_REVIEWER_URL=endpoint.url, STREAMNB_REVIEWER_KEY=key) as client:
        assert client.post("/v1/score", json={"id": "m", "text": "a prize"}).json()["action"] == "review"
        assert eventually(lambda: revisions(client)) == [("m", "reject", "reviewer")]
        assert client.get("/v1/dashboard").json()["reviewer"] == {"labels": 1, "checked": 0, "agreed": 0}
        shown = "".join(client.get(path).text for path in ("/v1/status", "/metrics", "/v1/dashboard"))
    assert 'streamnb_reviewer_calls_total{result="failed"} 1.0' in shown
    assert endpoint.requests[-1][1]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in shown + (tmp_path / "log").read_text()


def test_an_endpoint_that_never_answers_holds_up_no_verdict_no_label_and_no_stop(tmp_path, endpoint):
    endpoint.answer = lambda _: endpoint.closing.wait() and "ham"
    with serving(tmp_path, "--reviewer-url", endpoint.url, "--reviewer-timeout", 3600, *NEEDED) as client:
        client.post("/v1/score", json={"id": "first", "text": "hello"})
        eventually(lambda: endpoint.texts)
        assert client.post("/v1/score", json={"text": "hello again"}).json()["action"] == "review"
        assert client.post("/v1/labels", json={"id": "first", "label": "ham"}).json()["result"] == "learned"


@pytest.mark.parametrize(
    ("options", "environment", "share", "a_day"),
    [
        ([], {}, 0.002, None),
        (["--review-share", 0.02], {}, 0.02, None),
        ([], {"STREAMNB_REVIEW_SHARE": "0"}, 0, None),
        (["--reviews-per-day", 200], {}, 0.02, 200),
    ],
)
def test_its_review_budget_is_small_unless_one_is_given(
    tmp_path, endpoint, options, environment, share, a_day
):
    reviewer = ["--autopilot", "--reviewer-url", endpoint.url, *NEEDED]
    with serving(tmp_path, *reviewer, *options, **environment) as client:
        autopilot = client.get("/v1/status").json()["autopilot"]
    assert (autopilot["review_share"], autopilot["reviews_per_day"]) == (share, a_day)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (NEEDED, "only with --reviewer-url"),
        (["--reviewer-url", "URL"], "needs --reviewer-model"),
        (["--reviewer-url", "URL", *NEEDED, "--reviewer-description-file", "two words"], "either"),
        (["--reviewer-url", "URL", *NEEDED, "--reviewer-key-file", "missing"], "No such file"),
        (["--reviewer-url", "URL", *NEEDED, "--reviewer-key-file", "two words"], "no spaces"),
        (["--reviewer-url", "URL", *NEEDED, "--reviewer-key-file", "binary"], "UTF-8"),
    ],
)
def test_a_mistake_in_its_options_is_named_and_leaves_no_file(tmp_path, endpoint, options, cause):
    (tmp_path / "two words").write_text("two words")
    (tmp_path / "binary").write_bytes(b"\xff")
    options = [endpoint.url if option == "URL" else option for option in options]
    assert cause in streamnb("serve", "--http", 0, *options, status=2, cwd=tmp_path).stderr.decode()
    assert not (tmp_path / "streamnb.db").exists()


@pytest.mark.skipif("STREAMNB_TEST_LLAMA" not in os.environ, reason="STREAMNB_TEST_LLAMA names no server")
def test_llama_cpp_answers_every_call(tmp_path):
    """It checks the exchange, and not how well the model judges."""

    def results():
        found = re.findall(r'reviewer_calls_total\{result="(\w+)"\} (\d+)', client.get("/metrics").text)
        return {result: int(calls) for result, calls in found}

    with serving(tmp_path, "--reviewer-url", os.environ["STREAMNB_TEST_LLAMA"], *NEEDED) as client:
        client.post("/v1/score", json=unlabelled(labelled(3)))
        eventually(lambda: sum(results().values()) >= 3, 300)
        assert set(results()) <= {"spam", "ham", "unsure"}
        eventually(lambda: len(revisions(client)) == 3 - results().get("unsure", 0))
