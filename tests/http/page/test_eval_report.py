"""The report of `streamnb eval` can be read at any width."""

import pytest
from playwright.sync_api import expect

from tests import synthetic
from tests.command import lines, streamnb
from tests.http.page.using import PHONE

NAMES = ["W" * 120, *(f"card_payment_wrong_exchange_rate_{n}" for n in range(30))]
SCROLLING = """all => all.filter(one => one.scrollWidth > one.clientWidth).map(one => one.innerText)"""
SQUEEZED = """all => all.filter(one => one.innerText.length > 20 && one.clientWidth < 200).length"""
UNREADABLE = """svg => {
    const boxes = [...svg.querySelectorAll("text")].map(one => one.getBoundingClientRect());
    const card = svg.parentNode.getBoundingClientRect();
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return boxes.filter(a => a.width && (a.height < 12
        || a.left < card.left || a.right > card.right || boxes.some(b => meet(a, b)))).length;
}"""


def classes(names):
    records = synthetic.labelled(300)
    return [record | {"label": names[n % len(names)]} for n, record in enumerate(records)]


@pytest.mark.parametrize(
    ("records", "flags"),
    [
        ([*synthetic.labelled(3000), {"id": "no text"}], ["--baseline", "--autopilot"]),
        (classes(["billing", "delivery", "returns"]), ["--multiclass"]),
        (classes(NAMES[:6]), ["--multiclass"]),
        (classes(NAMES), ["--multiclass"]),
    ],
    ids=["spam", "short names", "long names", "many classes"],
)
def test_every_table_and_chart_is_whole_and_readable(visit, tmp_path, records, flags):
    path, refused = tmp_path / "r.html", any("text" not in record for record in records)
    streamnb("eval", "--memory", 1, *flags, "--report", path, "-", input=lines(records), status=int(refused))
    page = visit(path.as_uri(), "", **PHONE)
    expect(page.locator("td").first).to_be_visible()
    assert page.locator("html, .card, .scroll").evaluate_all(SCROLLING) == []
    assert page.locator("td.words").evaluate_all(SQUEEZED) == 0
    assert {chart.evaluate(UNREADABLE) for chart in page.locator("svg").all()} == {0}
    for table in page.locator("table").all():
        if table.locator("thead").is_hidden():
            shown = "all => all.map(one => getComputedStyle(one, '::before').content.slice(1, -1))"
            cells = table.locator("tbody tr").first.locator("td")
            assert cells.evaluate_all(shown) == table.locator("th").all_text_contents()
    for width in (620, 1000, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("html, .card, .scroll").evaluate_all(SCROLLING) == [], width
