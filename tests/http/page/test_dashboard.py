"""The dashboard says what is known, and what is not."""

import pytest
from playwright.sync_api import expect

from streamnb.data.settings import Settings
from tests import synthetic
from tests.http.page.using import tab
from tests.http.running import foreign, ids, moments_later


def tile(page, title):
    return page.get_by_role("region", name=title)


def test_it_plots_errors_and_shows_drift(site, visit):
    audits = ids(10, audit=True)
    for n, id in enumerate(audits + ids(390)):
        site.saw(id, "ham", "review" if n >= 300 else "accept")
    site.post("labels", [{"id": id, "label": n < 2, "source": "review"} for n, id in enumerate(audits)])
    page = visit(site.url, "/#dashboard")
    expect(page.locator(".tiles .figure")).to_have_text(
        ["400", "25.0%", *["Too little to tell"] * 2, "Too few labels", "0"]
    )
    expect(tile(page, "Error rate")).to_contain_text("5.7% to 51.0%, from 10 labels")
    expect(page.locator("#report .alarm")).to_contain_text("sent to review rose from 0.0% to 100.0%")
    expect(page.get_by_role("group", name="Error rate, by audit").locator("circle").first).to_be_visible()
    page.get_by_label("Period").select_option("720")
    expect(page.get_by_text("steps of 12 hours")).to_be_visible()


def test_alarms_name_the_poisoner_see_spam_get_through_and_clear_with_the_revocation(trained, visit):
    page = visit(trained.url, "/#dashboard")
    expect(page.locator("#calm.neutral")).to_contain_text("Too little data")
    trained.post("score", synthetic.labelled(400, 1, prefix="a"))
    page.reload()
    expect(page.locator("#calm.done")).to_contain_text("the share rejected")

    trained.post(
        "labels", [r | {"label": "ham"} for r in synthetic.labelled(300, 2, 1, "p", source="mallory")]
    )
    trained.post("score", synthetic.labelled(200, 3, prefix="b"))
    trained.post("labels", synthetic.labelled(200, 4, prefix="h", source="honest"))
    page.reload()
    alarms = page.locator("#report .alarm")
    expect(alarms.filter(has_text="stands out").locator("bdi")).to_have_text(["mallory"])
    expect(alarms.filter(has_text="the share rejected fell")).to_be_visible()
    page.get_by_role("link", name="Preview its revocation").click()
    page.get_by_role("button", name="Revoke 300 labels").click()
    expect(page.locator("#news")).to_contain_text("Revoked")
    expect(page.locator("#alarmed")).to_be_hidden()
    tab(page, "Dashboard")
    expect(page.locator("#calm.neutral")).to_be_visible()
    expect(page.locator(".caveat")).to_contain_text("since the last revocation")
    trained.post("score", synthetic.labelled(200, 5, prefix="c"))
    page.reload()
    expect(page.locator("#calm.done")).to_be_visible()


@pytest.mark.parametrize(("remember", "shown"), [(100_000, "12"), (20, "12"), (0, "Unknown")])
def test_complaints_outlast_their_messages_or_are_called_unknown(serve, visit, remember, shown):
    site = serve(Settings(remember=remember))
    site.post("labels", synthetic.labelled(100))
    wrong = [{"id": f"c{n}", "text": f"lunch meeting tomorrow at the library {n}"} for n in range(12)]
    assert {verdict["label"] for verdict in site.post("score", wrong)} == {"ham"}
    site.post("labels", [record | {"label": "spam", "source": record["id"]} for record in wrong])
    site.post("score", wrong + synthetic.labelled(100, 1, prefix="n"))
    page = visit(site.url, "/#dashboard")
    expect(tile(page, "Complaints").locator(".figure")).to_have_text(shown)
    expect(page.locator(".caveat", has_text="--remember 0")).to_have_count(0 if remember else 1)


def test_it_shows_what_the_autopilot_does_and_the_queue_keeps_to_the_review_share(serve, visit):
    site = serve(Settings(autopilot=True, review_share=0.05, ham_cost=20))
    site.post("labels", synthetic.labelled(100, source="archive"))
    verdicts = site.post("score", synthetic.labelled(1500, 1, prefix="n"))
    site.service.engine._writer.teach_itself()
    held, audits = sum(v["action"] == "review" for v in verdicts), sum("audit" in v for v in verdicts)
    assert 0 < audits < held <= 0.05 * 1500 + 20
    page = visit(site.url)
    expect(page.locator("#queue-note")).to_have_text(f"{held - audits} uncertain · {audits} to audit")
    tab(page, "Dashboard")
    expect(page.locator("#autopilot")).to_contain_text("at most 5%")
    expect(page.locator("#autopilot")).to_contain_text("20 spams")
    own = site.get("status")["autopilot"]["labels"]
    page.reload()
    expect(page.locator("#autopilot")).to_contain_text(f"{own['spam']} spam, {own['ham']} ham")
    expect(tile(page, "Complaints").locator(".figure")).to_have_text("0")
    tab(page, "Sources")
    expect(page.get_by_role("rowheader", name="streamnb:autopilot")).to_have_text(
        "streamnb:autopilot the filter itself"
    )


def test_a_new_kind_of_traffic_is_announced_and_leads_to_the_queue(trained, visit):
    trained.post("score", synthetic.labelled(400, 1, prefix="a"))
    trained.post("score", foreign(synthetic.labelled(100, 2, prefix="b")))
    page = visit(trained.url, "/#dashboard")
    news = page.locator("#report .alarm", has_text="A new kind of traffic has come")
    news.get_by_role("link", name="Label a sample").click()
    page.locator("#items button", has_text="ე").first.click()
    expect(page.locator("#decided-by")).to_contain_text("a kind of text that no label covers")


def test_it_says_how_often_moderators_agree_with_the_reviewer_once_enough_have_looked(site, visit):
    answers = synthetic.labelled(50, source="streamnb:reviewer", auto=True)
    site.post("labels", answers)
    site.post(
        "labels",
        [r | {"label": synthetic.OTHER[r["label"]], "source": "ann", "auto": False} for r in answers[:4]],
    )
    page = visit(site.url, "/#dashboard")
    expect(tile(page, "Agreement")).to_contain_text("Too few labelsModerators checked 4 of its 50 labels")
    site.post("labels", [r | {"source": "ann", "auto": False} for r in answers[4:40]])
    page.reload()
    expect(tile(page, "Agreement").locator(".figure")).to_have_text("90%")
    tab(page, "Sources")
    expect(page.get_by_role("row", name="streamnb:reviewer")).to_contain_text("the machine reviewer")


def test_it_estimates_the_losses_and_so_do_the_metrics(serve, visit):
    site = serve(Settings(accept_below=0, reject_above=1))
    records = synthetic.labelled(30, source="review")
    site.post("score", synthetic.unlabelled(records))
    site.post("labels", records)
    page = visit(site.url, "/#dashboard")
    for title in ("Spam delivered", "Good messages lost"):
        expect(tile(page, title)).to_contain_text("About 00 to 0, by 30 reviews")
    assert 'streamnb_ham_lost{figure="high"} 0.0' in page.request.get(f"{site.url}/metrics").text()


def test_an_alarms_link_chooses_the_labels_since_its_source_turned(trained, visit):
    trained.post("labels", synthetic.labelled(300, 1, prefix="good", source="mallory"))
    moments_later()
    poison = synthetic.labelled(200, 2, prefix="bad", source="mallory")
    trained.post("labels", [record | {"label": synthetic.OTHER[record["label"]]} for record in poison])
    [since] = (alarm["since"] for alarm in trained.get("dashboard")["alarms"])
    count = trained.post("revoke", {"source": "mallory", "since": since, "dry_run": True})["removed"]
    assert count < 500
    page = visit(trained.url, "/#dashboard", timezone_id="Asia/Kolkata")
    page.get_by_role("link", name="Preview its revocation").click()
    expect(page.get_by_label("Only those since")).to_be_checked()
    page.get_by_role("button", name=f"Revoke {count} labels").click()
    expect(page.locator("#news")).to_contain_text(f"Revoked {count} labels")


def test_the_autopilot_is_given_no_share_of_contradiction_or_disagreement(serve, visit):
    site = serve(Settings(autopilot=True))
    site.post("labels", synthetic.labelled(100, source="archive"))
    site.post("score", synthetic.labelled(1500, 1, prefix="n"))
    site.service.engine._writer.teach_itself()
    page = visit(site.url, "/#sources")
    row = page.get_by_role("row", name="streamnb:autopilot")
    expect(row.get_by_role("cell", name="does not apply")).to_have_count(2)
    [own] = site.get("sources", search="autopilot")["sources"]
    assert (own["compared"], own["judged"]) == (0, 0)
    row.get_by_role("link", name="Revoke…").click()
    expect(page.get_by_role("group", name="Its labels over time")).to_be_visible()
    expect(page.locator("#timeline")).not_to_contain_text("contradicted")
