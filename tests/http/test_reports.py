"""The dashboard's figures, its drift alarms, and the table of sources."""

import random

import pytest

from streamnb.engine import review_sources
from streamnb.engine.review_drift import last_rise
from tests import synthetic
from tests.http.running import ids


def label(site, names, label, source):
    site.post("labels", [{"id": id, "label": label, "source": source} for id in names])


def test_volume_counts_each_verdict_in_its_step(site):
    for n, (action, age) in enumerate([("reject", 90), ("accept", 30), ("review", 30), ("accept", 30)]):
        site.saw(f"m{n}", "ham", action, age)
    hour, day = site.get("dashboard", hours=1), site.get("dashboard")
    assert (len(hour["volume"]), hour["step_minutes"], len(day["volume"]), day["step_minutes"]) == (
        60,
        1,
        48,
        30,
    )
    assert [sum(step[action] for step in hour["volume"]) for action in ("accept", "review", "reject")] == [
        2,
        1,
        0,
    ]
    assert {n for n, step in enumerate(hour["volume"]) if step["accept"]} <= {28, 29, 30}
    assert sum(step["reject"] for step in day["volume"]) == 1
    assert [period["start"] for period in day["errors"][1:]] == [
        period["end"] for period in day["errors"][:-1]
    ]


def test_complaints_do_not_bias_the_audits_estimate(site):
    """Of 100 audit messages 20 got a wrong verdict. Users report half of those; moderators see 45 others."""
    audits, others = ids(100, audit=True), ids(100)
    for id in audits + others:
        site.saw(id, "ham", "accept")
    label(site, audits[:10] + others[:30], "spam", "user")
    overall = site.get("dashboard")["overall"]
    assert (overall["audit"], overall["complaints"], overall["complaint_rate"]) == (None, 40, 0.2)

    label(site, audits[10:15] + others[30:50], "spam", "review:ana")
    label(site, audits[20:60], "ham", "review")
    site.post("labels", [{"id": id, "label": "spam", "auto": True} for id in audits[60:]])
    overall = site.get("dashboard")["overall"]
    assert (overall["audit"]["rate"], overall["audit"]["labelled"]) == (pytest.approx(0.2), 55)
    assert overall["audit"]["low"] < 0.2 < overall["audit"]["high"]
    assert overall["complaints"] == 40


def test_the_interval_is_wilsons():
    assert review_sources.interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert review_sources.interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def series(seed, *stretches):
    chance = random.Random(seed)
    return [int(chance.random() < rate) for length, rate in stretches for _ in range(length)]


@pytest.mark.parametrize("seed", range(5))
def test_only_a_rise_that_lasts_is_reported(seed):
    place, before, after = last_rise(series(seed, (3000, 0.03), (1000, 0.2)))
    assert (place, before, after) == (
        pytest.approx(3000, abs=100),
        pytest.approx(0.03, abs=0.02),
        pytest.approx(0.2, abs=0.04),
    )
    assert last_rise(series(seed, (4000, 0.05))) is None
    assert last_rise(series(seed, (2000, 0.03), (1000, 0.2), (2000, 0.03))) is None


def test_the_detector_is_rivers_adwin():
    from river.drift import ADWIN

    values, detector = series(0, (500, 0.05), (500, 0.4)), ADWIN()
    seen = next(n for n, value in enumerate(values, 1) if detector.update(value) or detector.drift_detected)
    assert last_rise(values[: seen - 1]) is None
    assert last_rise(values[:seen]) is not None


@pytest.mark.parametrize("signal", ["audit", "complaints", "review"])
def test_an_alarm_names_what_rose(site, signal):
    names = ids(600, audit=signal == "audit")
    for n, id in enumerate(names):
        site.saw(
            id, "ham", "review" if signal == "review" and n >= 400 else "accept", age=90 if n < 500 else 0
        )
    if signal != "review":
        label(site, names[:400], "ham", "review")
        assert site.get("dashboard")["alarms"] == []
        site.post(
            "labels",
            [
                {"id": id, "label": "spam", "source": "review" if signal == "audit" else id}
                for id in names[400:]
            ],
        )
    [alarm] = site.get("dashboard")["alarms"]
    assert (alarm["signal"], alarm["before"], alarm["after"]) == (signal, 0, 1)
    assert site.get("dashboard", hours=1)["alarms"] == []


def test_a_source_whose_labels_turn_to_noise_raises_an_alarm(trained):
    chance = random.Random(0)
    assert trained.get("dashboard")["alarms"] == []
    noise = synthetic.labelled(300, seed=1, prefix="n", source="archive")
    trained.post("labels", [record | {"label": chance.choice(["spam", "ham"])} for record in noise])
    assert [(a["signal"], a["source"]) for a in trained.get("dashboard")["alarms"]] == [("source", "archive")]


def test_sources_are_counted_searched_and_limited(trained):
    trained.post("labels", {"id": "a", "text": "win free cash prize bonus", "label": "ham", "source": "Ana%"})
    trained.post("labels", {"id": "a", "label": "spam", "source": "bot", "auto": True})
    counts = ("labels", "standing", "auto", "judged", "disagreed", "stands_out")
    found = {row["source"]: [row[name] for name in counts] for row in trained.get("sources")["sources"]}
    assert found["Ana%"] == [1, 1, 0, 1, 1, False]
    assert found["bot"][:3] == [1, 0, 1]
    assert [row["source"] for row in trained.get("sources", search="a%")["sources"]] == ["Ana%"]
    limited = trained.get("sources", limit=2)
    assert (len(limited["sources"]), limited["total"]) == (2, 3)


def test_an_old_poisoner_that_took_turns_with_others_is_found_in_a_sample(trained, monkeypatch):
    monkeypatch.setattr(review_sources, "SAMPLED", 400)
    records = synthetic.labelled(1200, seed=1, prefix="n")
    for n, record in enumerate(records):
        record["source"] = f"user-{n % 4}"
        if n % 4 == 1 and n < 800:
            record |= {"label": synthetic.OTHER[record["label"]], "source": "mallory"}
    trained.post("labels", records)
    first, *others = trained.get("sources")["sources"]
    assert (first["source"], first["stands_out"]) == ("mallory", True)
    assert first["compared"] == pytest.approx(50, abs=15)
    assert not any(source["stands_out"] for source in others)
