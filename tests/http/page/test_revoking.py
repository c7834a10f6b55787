"""A revocation does what was previewed, and no more."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from streamnb.data.document import Document
from streamnb.data.settings import Settings
from streamnb.errors import UnavailableError
from streamnb.intake.clock import milliseconds
from streamnb.ledger.entries import AUTOPILOT, Label
from tests import synthetic
from tests.http.page.using import at, paused, tab


@pytest.fixture
def week(site):
    """Mallory gave one label at noon on each of the first seven days of March."""
    noons = {f"day{day}": milliseconds(datetime(2026, 3, day, 12, tzinfo=UTC)) for day in range(1, 8)}
    site.service.engine.apply(
        [
            Label(id=id, label="ham", source="mallory", time=t, document=Document(id))
            for id, t in noons.items()
        ]
    )
    return site


def confirm(page, count):
    return page.get_by_role("button", name=f"Revoke {count} label")


def test_a_date_alone_is_its_midnight_and_a_broken_one_revokes_nothing(week, visit):
    page = visit(week.url, at("sources", revoke="mallory"), timezone_id="Asia/Tokyo")
    expect(confirm(page, 7)).to_be_enabled()
    date, time = page.get_by_label("Date", exact=True), page.get_by_label("Time", exact=True)
    for break_it in (lambda: date.press_sequentially("03"), lambda: date.fill("20266-03-05")):
        break_it()
        expect(page.locator("#preview")).to_contain_text("Choose a whole date")
        expect(page.locator("#confirm")).to_be_disabled()
    date.fill("2026-03-05")
    expect(confirm(page, 3)).to_be_enabled()
    time.press_sequentially("10")
    expect(page.locator("#preview")).to_contain_text("Finish the time")
    time.fill("21:00:01")  # just after noon in UTC
    confirm(page, 2).click()
    expect(page.locator("#news")).to_contain_text("Revoked 2 labels")
    assert sorted(week.standing()) == [f"day{day}" for day in range(1, 6)]


def test_since_is_chosen_from_the_sources_labels_over_time(week, visit):
    page = visit(week.url, at("sources", revoke="mallory"), timezone_id="America/New_York")
    bars = page.get_by_role("group", name="Its labels over time").get_by_role("button")
    expect(bars).to_have_count(7)
    bars.nth(3).click()
    expect(confirm(page, 4)).to_be_enabled()
    expect(page.locator(".faded")).to_have_count(3)


def test_a_source_with_only_parked_labels_is_listed_and_revoked(site, visit):
    site.post("labels", [{"id": id, "label": "ham", "source": "early"} for id in "ab"])
    page = visit(site.url, "/#sources")
    page.get_by_role("row").filter(has_text="2 parked").get_by_role("link", name="Revoke…").click()
    confirm(page, 2).click()
    expect(page.get_by_text("No sources found")).to_be_visible()
    assert site.get("status")["parked"] == 0


def test_labels_that_come_after_the_preview_stay(trained, visit):
    def poison(count, prefix):
        records = synthetic.labelled(count, 1, 1, prefix, source="mallory")
        trained.post("labels", [record | {"label": "ham"} for record in records])

    poison(100, "p")
    trained.post("score", synthetic.labelled(40, 2, 1, "n"))
    changes = trained.post("revoke", {"source": "mallory", "dry_run": True})["changes"]
    page = visit(trained.url, "/#sources")
    expect(page.locator("#source-list tbody th").first).to_have_text("mallory stands out")
    page.get_by_role("link", name="Revoke…").first.click()
    expect(page.locator(".changes li > bdi")).to_have_text([change["excerpt"] for change in changes])
    assert changes
    poison(50, "late")
    confirm(page, 100).click()
    expect(page.locator("#news")).to_contain_text("Revoked 100 labels from mallory")
    assert {id for id in trained.standing() if id[0] != "m"} == {f"late{n}" for n in range(50)}


def test_a_revocation_under_way_offers_no_cancel_and_its_failure_shows_anywhere(week, visit):
    def fail(entry):
        raise UnavailableError("the disk is full")

    week.post("labels", {"id": "a", "text": "hi", "label": "ham", "source": "ana"})
    page = visit(week.url, at("sources", revoke="mallory"))
    with paused(week, "order", then=fail):
        confirm(page, 7).click()
        expect(page.locator("#news")).to_contain_text("Revoking mallory…")
        expect(page.get_by_role("button", name="Cancel")).to_be_hidden()
        tab(page, "Dashboard")
        expect(page.locator(".tiles")).to_be_visible()
    expect(page.locator("#problem")).to_contain_text("mallory is not confirmed")
    expect(page.locator("#problem")).to_contain_text("the disk is full")
    expect(page.locator("#news")).to_be_hidden()


def test_a_late_preview_of_one_source_is_not_confirmed_in_anothers_dialog(week, visit):
    week.post("labels", {"id": "a", "text": "hi", "label": "ham", "source": "ana"})
    page, held = visit(week.url, "/#sources"), []
    page.route("**/v1/revoke", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/revoke"):
        page.get_by_role("row").filter(has_text="mallory").get_by_role("link").click()
    page.keyboard.press("Escape")
    page.get_by_role("row").filter(has_text="ana").get_by_role("link").click()
    expect(confirm(page, 1)).to_be_enabled()
    with page.expect_response("**/v1/revoke"):
        held[0].continue_()
    confirm(page, 1).click()
    expect(page.locator("#news")).to_contain_text("from ana")
    assert len(week.standing()) == 7


def test_the_autopilots_labels_that_go_too_are_counted(serve, visit):
    site = serve(Settings(autopilot=True))
    site.post("labels", synthetic.labelled(100, source="archive"))
    site.post("labels", {"id": "a", "text": "hi", "label": "ham", "source": "ana"})

    def guess(seed):
        site.post("score", synthetic.labelled(1000, seed, prefix=f"n{seed}-"))
        site.service.engine._writer.teach_itself()
        return sum(source == AUTOPILOT for _, source in site.standing().values())

    previewed = guess(1)
    page = visit(site.url, at("sources", revoke="ana"))
    expect(page.locator("#confirm")).to_have_text(f"Revoke 1 label and {previewed:,} of the autopilot's")
    expect(page.locator("#preview .figures > div").nth(1)).to_contain_text(f"{previewed:,}of the autopilot's")
    gone = guess(2)
    assert gone > previewed > 0
    page.locator("#confirm").click()
    expect(page.locator("#news")).to_contain_text(f"1 label from ana and {gone:,} of the autopilot's")
    assert len(site.standing()) == 100


@pytest.mark.parametrize(
    ("zone", "date", "time"),
    [("Asia/Kolkata", "2026-11-01", "12:00:10"), ("America/New_York", "2026-11-01", "01:30:10")],
)
def test_a_linked_time_is_exact_until_it_is_edited(site, visit, zone, date, time):
    """In New York that hour comes twice, and the link means the second."""
    since = milliseconds(datetime(2026, 11, 1, 6, 30, 10, 500_000, tzinfo=UTC))
    times = {"hour before": since - 1_800_000, "same second": since - 1, "first": since, "next": since + 9000}
    site.service.engine.apply(
        [Label(id=id, label="ham", source="eve", time=t, document=Document(id)) for id, t in times.items()]
    )
    page = visit(site.url, at("sources", revoke="eve", since="2026-11-01T06:30:10.500000Z"), timezone_id=zone)
    expect(confirm(page, 2)).to_be_enabled()
    expect(page.get_by_label("Date", exact=True)).to_have_value(date)
    expect(page.get_by_label("Time", exact=True)).to_have_value(time)
    page.get_by_label("All its labels").check()
    expect(confirm(page, 4)).to_be_enabled()
    page.get_by_label("Only those since").check()
    expect(confirm(page, 2)).to_be_enabled()
    page.get_by_label("Date", exact=True).fill("2026-11-02")
    expect(confirm(page, 0)).to_be_disabled()


def test_a_broken_time_in_the_address_never_means_all(week, visit):
    page = visit(week.url, at("sources", revoke="mallory", since="yesterday"))
    expect(page.locator("#preview")).to_contain_text("Choose a whole date")
    expect(page.locator("#confirm")).to_be_disabled()
