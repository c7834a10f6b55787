"""A filter that is not ready says what to do, to each role."""

import pytest
from playwright.sync_api import expect

from tests import synthetic
from tests.http.page.using import PHONE, look_again, outcome, press, queued, showing


def test_the_first_steps_stay_until_the_filter_is_ready(site, visit):
    page = visit(site.url)
    expect(steps := page.locator(".steps")).to_contain_text("streamnb learn")
    expect(steps).not_to_contain_text("Authorization")
    [id] = queued(site, ["win a prize"])
    look_again(page)
    showing(page, id)
    expect(steps).to_be_in_viewport()
    press(page, "s")
    outcome(page, "Labelled")
    expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()
    expect(steps).to_be_in_viewport()
    site.post("labels", synthetic.labelled(100))
    look_again(page)
    expect(steps).to_be_hidden()


def test_on_a_phone_the_first_steps_leave_the_message_in_view(site, visit):
    queued(site, ["win a prize"])
    page = visit(site.url, **PHONE)
    expect(page.locator(".text")).to_be_in_viewport(ratio=1)
    expect(page.locator(".steps")).to_be_visible()


@pytest.mark.parametrize("role", ["admin", "moderator"])
def test_the_first_steps_are_those_that_the_role_can_take(site, visit, role):
    account = site.account("ann", role)
    expect(steps := visit(site.url, token=account.token).locator(".steps")).to_contain_text("Paste a message")
    words = steps.text_content()
    for command in ("streamnb learn", "curl", "Authorization: Bearer TOKEN"):
        assert (command in words) == (role == "admin")
    assert account.token not in words
