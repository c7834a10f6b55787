"""The review page on a Kafka labeler, where every write goes through the label log."""

from itertools import product

import httpx
from playwright.sync_api import expect

from streamnb.servers.http import HttpServer
from tests import synthetic
from tests.http.page.test_accounts import add
from tests.http.page.test_erasure import confirm as confirm_erasure
from tests.http.page.test_roles import CALLERS, MESSAGES, SCREENS, gather, walk
from tests.http.page.using import COPIES, at, outcome, press, tab
from tests.http.running import Site, ids
from tests.kafka.pipeline import Pipeline, eventually


def served(pipeline, labeler):
    url = f"http://{pipeline.enter_context(HttpServer(labeler, '0')).address}"
    return Site(labeler, url, pipeline.enter_context(httpx.Client(base_url=url, timeout=120)))


def test_each_role_uses_every_view_that_it_has_on_a_labeler(kafka_servers, tmp_path, visit):
    with Pipeline(kafka_servers, tmp_path) as pipeline:
        site = served(pipeline.create(), pipeline.replica("l", "labeler"))
        pipeline.replica("s", "scorer")
        pipeline.send("messages", MESSAGES)
        eventually(lambda: site.get("review")["uncertain"] == len(MESSAGES))
        team = gather(site)
        for name, screen in product(CALLERS, SCREENS):
            walk(visit, team, name, screen)


def test_the_first_admin_of_a_labeler_erases_for_every_replica(kafka_servers, tmp_path, visit):
    with Pipeline(kafka_servers, tmp_path) as pipeline:
        site = served(pipeline.create(), pipeline.replica("l", "labeler"))
        scorer = pipeline.replica("s", "scorer")
        site.post("labels", [message | {"label": "spam"} for message in MESSAGES])
        add(page := visit(site.url, "/#accounts"), "root", "admin")
        page.get_by_role("button", name="Add it and require tokens").click()
        expect(page.locator(".secret")).to_be_visible()
        page.goto(site.url + at("erase", sender="eve"))
        confirm_erasure(page)
        expect(page.locator("#news")).to_contain_text("Erased the messages from eve in all tenants: 3 labels")
        page.get_by_role("link", name="Audit trail").click()
        expect(page.locator("#events tbody tr").first).to_contain_text("one sender, with 3 labels")
        eventually(lambda: {label.document.sender for label in scorer.engine.labels()} == {"zebra-keeper"})
        page.close()


def test_a_labelers_page_labels_undoes_and_revokes_for_every_replica(kafka_servers, tmp_path, visit):
    with Pipeline(kafka_servers, tmp_path) as pipeline:
        pipeline.create()
        labeler, scorer = pipeline.replica("l", "labeler"), pipeline.replica("s", "scorer")
        site = served(pipeline, labeler)
        url = site.url
        empty, names = site.get("status")["digest"], ids(3)

        def replicas_agree():
            eventually(lambda: scorer.status().model == labeler.status().model)
            assert scorer.status().digest == labeler.status().digest

        pipeline.send("messages", [{"id": id, "text": text} for id, text in zip(names, COPIES, strict=True)])
        eventually(lambda: site.get("review")["uncertain"] == 3)
        press(a := visit(url), "s")
        outcome(a, "Labelled 3 messages spam")
        press(b := visit(url, at("message", id=names[0])), "h")
        outcome(b, "it replaces spam from review")
        press(b, "u")
        outcome(b, "Took back 1 label; 1 other label stands now")
        assert site.standing() == dict.fromkeys(names, ("spam", "review"))
        replicas_agree()
        a.reload()
        press(a, "u")
        outcome(a, "Took back 3 labels")
        expect(a.locator("#waiting")).to_have_text("3")
        eventually(lambda: scorer.status().digest == empty)

        site.post("labels", {"id": names[0], "text": COPIES[0], "label": "spam", "source": "mallory"})
        tab(a, "Dashboard")
        expect(a.locator(".tiles .figure")).to_have_text(
            ["3", "100.0%", *["Too little to tell"] * 2, "Unknown", "1"]
        )
        a.goto(url + at("sources", revoke="mallory"))
        expect(confirm := a.get_by_role("button", name="Revoke 1 label")).to_be_enabled()
        site.post("labels", synthetic.labelled(5, source="mallory"))
        confirm.click()
        expect(a.locator("#news")).to_contain_text("Revoked 1 label from mallory")
        assert sorted(site.standing()) == [f"m{n}" for n in range(5)]
        replicas_agree()
        assert site.post("rebuild")["labels"] == scorer.status().labels
        for page in (a, b):
            page.close()
