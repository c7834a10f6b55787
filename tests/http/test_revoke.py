"""Revocations that take back exactly one action, one label, or what a preview showed."""

import pytest

from streamnb.layers import teaching as layers
from streamnb.servers.http.routes import label_routes
from tests import synthetic
from tests.http.running import moments_later


def give(site, label, key, names="a"):
    records = [{"id": id, "text": id, "label": label, "source": "review", "undo_key": key} for id in names]
    return [receipt["result"] for receipt in site.post("labels", records)]


def undo(site, key):
    done = site.post("revoke", {"source": "review", "undo_key": key})
    return done["removed"], done["restored"]


def test_an_undo_key_takes_back_its_own_labels_and_no_others_of_that_source(site):
    give(site, "spam", "first", "ab")
    digest = site.get("status")["digest"]
    give(site, "ham", "second", "bc")
    assert site.post("labels", {"id": "p", "label": "ham", "source": "review", "undo_key": "second"})
    assert site.post("revoke", {"source": "review", "undo_key": "second", "dry_run": True})["removed"] == 3
    assert [undo(site, "second"), undo(site, "second")] == [(3, 1), (0, 0)]
    assert site.standing() == dict.fromkeys("ab", ("spam", "review"))
    assert (site.get("status")["digest"], site.get("status")["parked"]) == (digest, 0)


def test_the_same_label_from_two_actions_stands_until_both_are_undone(site):
    results = give(site, "spam", "first") + give(site, "spam", "second") + give(site, "spam", "second")
    assert results == ["learned", "unchanged", "unchanged"]
    assert [undo(site, "first"), undo(site, "second")] == [(1, 1), (1, 0)]


def test_a_large_action_is_undone_in_steps(site, monkeypatch):
    for module in (layers, label_routes):
        monkeypatch.setattr(module, "MAX_UNDONE", 2)
    give(site, "spam", "key", "abcde")
    assert (undo(site, "key"), site.standing()) == ((5, 0), {})


def test_a_position_takes_back_one_label_of_several(site):
    site.post("labels", [{"id": "a", "text": "hi", "label": label} for label in ("ham", "spam", "ham")])
    first, second, third = (given["position"] for given in site.get("message", id="a")["labels"])
    site.post("revoke", {"source": "default", "ids": ["a"], "position": second})
    assert [given["position"] for given in site.get("message", id="a")["labels"]] == [first, third]
    assert site.client.post("/v1/revoke", json={"source": "default", "position": first}).status_code == 400


def test_labels_and_rules_that_come_after_the_preview_are_spared(trained):
    def teach(prefix, count):
        trained.post("labels", synthetic.labelled(count, 1, prefix=prefix, source="mallory"))
        trained.post("labels", {"id": f"{prefix}-parked", "label": "ham", "source": "mallory"})
        trained.post("rules", {"action": "allow", "host": f"{prefix}.example", "source": "mallory"})

    teach("early", 20)
    shown = trained.post("revoke", {"source": "mallory", "dry_run": True})
    moments_later()
    teach("late", 50)
    done = trained.post("revoke", {"source": "mallory", "preview": shown["preview"]})
    assert shown["removed"] == done["removed"] == 22
    assert {id for id in trained.standing() if id[0] != "m"} == {f"late{n}" for n in range(50)}
    assert [rule["host"] for rule in trained.get("rules")["rules"]] == ["late.example"]
    assert list(trained.service.engine.awaited) == ["late-parked"]
    assert trained.service.engine.verify().ok


@pytest.mark.parametrize(
    "change", [{"source": "bob"}, {"since": None}, {"ids": ["a"]}, {"preview": "9" * 30 + "-1-00"}], ids=str
)
def test_a_preview_confirms_only_its_own_revocation(site, change):
    site.post("labels", [{"id": id, "text": id, "label": "ham", "source": id} for id in ("ana", "bob")])
    asked = {"source": "ana", "since": "2020-01-01T00:00:00Z"}
    asked["preview"] = site.post("revoke", asked | {"dry_run": True})["preview"]
    refused = site.client.post("/v1/revoke", json=asked | change)
    assert (refused.status_code, len(site.standing())) == (400, 2)
    assert site.post("revoke", asked)["removed"] == 1
