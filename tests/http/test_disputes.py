"""Users' reports and appeals in the review queue, and on the dashboard."""

import pytest

from streamnb.data.settings import Settings
from streamnb.review import queue as review
from streamnb.storage.queue_queries import QueueQueries
from tests import synthetic
from tests.http.running import ids

SPAM = "win free cash prize claim jackpot casino bonus now"
HAM = "thanks for lunch mum, sorry the train was late, see you at home for dinner tomorrow"


def report(site, id, label, *names, **fields):
    site.post("labels", [{"id": id, "label": label, "report": True, "source": n, **fields} for n in names])


def offered(site, **query):
    return [(one["id"], one["reporters"], one["appeal"]) for one in site.get("review", **query)["items"]]


def action(site, id):
    scored = site.get("message", id=id)["scored"]
    return scored["revised"] or scored["action"]


def test_a_reported_message_waits_with_its_reporters_until_a_moderator_labels_it(trained):
    [id] = ids(1)
    trained.post("score", {"id": id, "text": HAM})
    report(trained, id, "spam", "ann", "ann")
    assert (offered(trained), action(trained, id)) == ([(id, 1, False)], "accept")
    report(trained, id, "spam", "bob", "cy")
    assert (offered(trained), action(trained, id)) == ([(id, 3, False)], "review")
    assert [trained.get("review")[count] for count in ("uncertain", "reported")] == [1, 1]
    trained.post("labels", {"id": id, "label": "ham", "source": "review"})
    assert offered(trained) == []
    trained.post("revoke", {"source": "review"})
    trained.post("revoke", {"source": "ann"})
    assert offered(trained) == [(id, 2, False)]


@pytest.mark.parametrize("text", [{}, {"text": SPAM}])
def test_an_appeal_waits_for_the_moderator_who_restores_it(trained, text):
    [id] = ids(1)
    trained.post("score", {"id": id, "text": SPAM, "sender": "eve"})
    report(trained, id, "spam", "ann")
    assert offered(trained) == []
    report(trained, id, "ham", "user:eve", **text)
    assert (offered(trained), action(trained, id)) == ([(id, 1, True)], "reject")
    assert trained.get("dashboard")["overall"]["complaints"] == 0
    trained.post("labels", {"id": id, "label": "ham", "source": "review"})
    assert (offered(trained), action(trained, id)) == ([], "accept")
    assert trained.get("dashboard")["overall"]["complaints"] == 1


def test_an_appeal_is_over_once_its_message_is_accepted(trained):
    [id] = ids(1)
    trained.post("score", {"id": id, "text": SPAM, "sender": "eve"})
    report(trained, id, "ham", "user:eve")
    trained.post("rules", {"action": "allow", "sender": "eve"})
    assert offered(trained) == []


def test_a_mailbox_owners_report_needs_no_moderator(trained):
    lost, good = ids(2)
    trained.post("score", [{"id": id, "text": t, "tenant": "ann"} for id, t in ((lost, SPAM), (good, HAM))])
    for id in (lost, good):
        report(trained, id, "ham", "ann", tenant="ann")
        report(trained, id, "spam", "troll", tenant="ann")
    assert (offered(trained), trained.get("review")["uncertain"]) == ([], 0)


def test_an_owners_report_of_lost_mail_is_a_complaint_and_spammers_appeals_raise_no_alarm(site):
    for id in (names := ids(600)):
        site.saw(id, "spam", "reject", tenant="ann")
    site.post("labels", [{"id": id, "label": "ham", "report": True, "source": id} for id in names[400:]])
    report(site, names[0], "ham", "ann")
    found = site.get("dashboard")
    assert (found["overall"]["complaints"], found["alarms"]) == (1, [])


def test_reports_keep_to_their_tenant_and_version(trained):
    [id] = ids(1)
    trained.post("score", [{"id": id, "text": HAM, "tenant": tenant} for tenant in ("chess", "go")])
    report(trained, id, "spam", "ann", tenant="chess")
    assert [item["tenant"] for item in trained.get("review")["items"]] == ["chess"]
    assert (offered(trained, tenant="chess"), offered(trained, tenant="go")) == ([(id, 1, False)], [])
    trained.post("labels", {"id": id, "label": "ham", "tenant": "go"})
    assert offered(trained) == [(id, 1, False)]
    trained.post("labels", {"id": id, "label": "ham", "tenant": "chess"})
    trained.post("score", {"id": id, "text": f"{HAM} at the office", "tenant": "chess"})
    assert offered(trained) == []
    report(trained, id, "spam", "bob", tenant="chess")
    assert offered(trained) == [(id, 1, False)]
    trained.post("score", {"id": id, "text": f"{HAM} at the library", "tenant": "chess"})
    assert offered(trained) == []


@pytest.mark.parametrize(("route", "order"), [("labels", {"deleted": True}), ("erase", {})])
def test_a_message_that_is_deleted_or_erased_leaves(trained, route, order):
    held, rejected = ids(2)
    trained.post("score", [{"id": held, "text": HAM}, {"id": rejected, "text": SPAM}])
    report(trained, held, "spam", "ann", "bob", "cy")
    report(trained, rejected, "ham", "eve")
    assert len(offered(trained)) == 2
    for id in (held, rejected):
        trained.post(route, {"id": id, **order})
    assert (offered(trained), trained.get("review")["uncertain"]) == ([], 0)


def test_kinds_take_turns_so_that_no_flood_buries_held_messages(trained):
    """The reporters have been overruled, so their reports leave each message as the test made it."""
    trolls, chance = ("x", "y", "z"), iter(synthetic.labelled(100, 1))
    trained.post("score", {"id": "old", "text": HAM})
    report(trained, "old", "spam", *trolls)
    trained.post("labels", {"id": "old", "label": "ham"})

    def saw(names, action, label=None, by=()):
        for id in names:
            trained.saw(id, "ham", action, text=next(chance)["text"])
            report(trained, id, label, *by)
        return names

    single = saw(ids(10, "single"), "accept", "spam", trolls[:1])
    overruled = saw(ids(1, "overruled"), "accept", "spam", trolls)
    fewer = saw(ids(1, "fewer", audit=True), "review", "spam", trolls[:1])
    more = saw(ids(1, "more"), "review", "spam", trolls[:2])
    appeals, held = saw(ids(4, "appeal"), "reject", "ham", trolls[:1]), saw(ids(1, "held"), "review")
    audit = saw(ids(1, "audit", audit=True), "accept")
    assert [id for id, _, _ in offered(trained)] == [
        *(*more, appeals[0], *held, *fewer, *audit),
        *(appeals[1], *overruled, *appeals[2:], *single),
    ]
    rest = trained.post("review", {"desk": "ana", "without": [*more, *appeals], "limit": 1})
    assert ([item["id"] for item in rest["items"]], rest["reported"], rest["audits"]) == (fewer, 17, 1)


def test_a_held_wave_stays_one_item_and_shows_the_reports_of_its_copies(serve):
    site, names = serve(Settings(hold_waves=True)), ids(30)
    site.post("labels", synthetic.labelled(400))
    site.post("score", [{"id": id, "text": f"{HAM} at pics.example", "sender": id} for id in names])
    report(site, names[-1], "spam", "ann", "bob")
    report(site, names[-2], "spam", "ann")
    report(site, names[-3], "ham", names[-3])
    [item] = site.get("review")["items"]
    assert (item["held"] > 3, item["reporters"], item["appeal"]) == (True, 2, True)


def test_only_the_latest_reports_are_read_and_no_table_is_scanned(trained, monkeypatch):
    monkeypatch.setattr(review, "MAX_REPORTS", 2)
    for id in (names := ids(3)):
        trained.post("score", {"id": id, "text": SPAM})
        report(trained, id, "ham", "eve")
    assert {id for id, _, _ in offered(trained)} == set(names[1:])
    with trained.service.engine.query() as tables:
        tables.connection.set_trace_callback((queries := []).append)
        QueueQueries(tables.connection).disputed(2)
        steps = [row[-1] for row in tables.connection.execute(f"EXPLAIN QUERY PLAN {queries[0]}")]
    assert any("COVERING INDEX ledger_standing_reports" in step for step in steps)
    assert not any(step.startswith("SCAN recent") for step in steps)
