"""The dashboard's figures, its drift alarms, and the table of sources."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from streamnb.data.settings import Settings
from streamnb.features.sketch import SKETCH_BYTES
from streamnb.review import sources as review_sources
from streamnb.review.alarms import last_change
from streamnb.review.contradictions import conduct_of_sources
from streamnb.review.drift import interval
from streamnb.storage.label_queries import Sampled
from tests import synthetic
from tests.http.running import foreign, ids, moments_later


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
    assert interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def series(seed, *stretches):
    chance = random.Random(seed)
    return [int(chance.random() < rate) for length, rate in stretches for _ in range(length)]


@pytest.mark.parametrize("seed", range(5))
def test_only_a_change_that_lasts_is_reported(seed):
    usual, present = last_change(series(seed, (3000, 0.03), (1000, 0.2)))
    assert present.start == pytest.approx(3000, abs=100)
    assert (usual.rate, present.rate) == (pytest.approx(0.03, abs=0.02), pytest.approx(0.2, abs=0.04))
    assert last_change(series(seed, (4000, 0.05)), falls=True) is None
    assert last_change(series(seed, (2000, 0.03), (1000, 0.2), (2000, 0.03)), falls=True) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_event_that_stops_is_a_change_only_where_falls_count(seed):
    values = series(seed, (2000, 0.06), (400, 0))
    assert last_change(values) is None
    assert last_change(values, falls=True)[1].rate < 0.005


def test_a_young_model_that_rejects_what_it_used_to_hold_raises_no_alarm(site):
    for n, id in enumerate(ids(900)):
        site.saw(id, "spam", "accept" if n % 3 else "reject" if n > 450 or n % 90 == 0 else "review")
    assert site.get("dashboard")["alarms"] == []


@pytest.mark.parametrize(("before_any_spam", "alarms"), [(20, []), (0, ["reject"])])
def test_rejecting_more_than_on_day_one_is_no_alarm(serve, before_any_spam, alarms):
    site = serve(Settings(autopilot=True))
    for id in ids(before_any_spam, "early"):
        site.saw(id, "ham", "accept")
    site.post("labels", {"text": "win a prize", "label": "spam"})
    moments_later()
    for n, id in enumerate(ids(900)):
        site.saw(id, "spam", "accept" if n % (10 if n < 400 else 2) else "reject")
    assert [alarm["signal"] for alarm in site.get("dashboard")["alarms"]] == alarms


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
    assert 20 <= first["compared"] <= 65  # about 50 of its 200 are sampled, and not all have neighbours
    assert not any(source["stands_out"] for source in others)


def test_an_accepted_spam_is_a_complaint_whatever_its_odds_and_a_moderator_can_dismiss_it(site):
    site.saw("a", "spam", "accept")
    site.post("labels", {"id": "a", "label": "spam", "report": True, "source": "ann"})
    assert site.get("dashboard")["overall"]["complaints"] == 1
    label(site, "a", "ham", "mod")
    site.post("labels", {"id": "a", "label": "spam", "report": True, "source": "bob"})
    assert site.get("dashboard")["overall"]["complaints"] == 0


def test_the_audits_estimate_outlasts_its_messages_and_late_labels_are_owned_up_to(serve):
    site, audits = serve(Settings(remember=50)), ids(40, audit=True)
    for id in audits:
        site.saw(id, "ham", "accept")
    label(site, audits[:4], "spam", "user")
    label(site, audits[4:20], "ham", "review")
    site.get("revisions")  # no message is forgotten before these labels have reached it
    site.post("score", [{"id": id, "text": "hello"} for id in ids(60)])
    site.get("review")
    label(site, audits[20:23], "spam", "user")
    found = site.get("dashboard")
    assert (found["overall"]["audit"]["rate"], found["overall"]["complaints"]) == (0.1, 4)
    assert "up to 3 more complaints" in found["caveats"][0]


def test_a_poisoner_that_outnumbers_the_others_does_not_frame_those_who_come_after_it(site):
    site.post("labels", synthetic.labelled(100, source="archive"))
    poison = synthetic.labelled(350, 1, prefix="p", source="mallory")
    site.post("labels", [record | {"label": synthetic.OTHER[record["label"]]} for record in poison])
    site.post("labels", synthetic.labelled(100, 2, prefix="h", source="honest"))
    assert [alarm["source"] for alarm in site.get("dashboard")["alarms"]] == ["mallory"]
    assert site.get("source", source="mallory")["suspect_since"] is not None
    assert sum(step["contradicted"] for step in site.get("source", source="honest")["steps"]) < 15


def test_a_new_language_is_news_until_it_is_labelled_and_a_young_models_ignorance_is_not(site):
    def alarmed(records):
        site.post("score", synthetic.unlabelled(records))
        found = site.get("dashboard")
        return "unfamiliar" in found["watched"] and "unfamiliar" in [a["signal"] for a in found["alarms"]]

    assert not alarmed(synthetic.labelled(300, 1, prefix="unready"))
    site.post(
        "labels", [{"text": f"{label} {n}", "label": label} for label in ("ham", "spam") for n in range(10)]
    )
    assert not alarmed(synthetic.labelled(200, 2, prefix="young"))
    site.post("labels", synthetic.labelled(400))
    assert not alarmed(synthetic.labelled(600, 3, prefix="usual"))
    assert alarmed(foreign(synthetic.labelled(150, 4, prefix="new")))
    site.post("labels", foreign(synthetic.labelled(100, 5, prefix="sample")))
    assert not alarmed(foreign(synthetic.labelled(200, 6, prefix="known")))


def test_a_source_that_turns_bad_is_suspect_from_then_on(trained):
    moments_later()
    turned = datetime.now(UTC) - timedelta(milliseconds=1)
    poison = synthetic.labelled(40, seed=1, prefix="p", source="archive")
    trained.post("labels", [record | {"label": synthetic.OTHER[record["label"]]} for record in poison])
    [alarm] = trained.get("dashboard")["alarms"]
    assert (alarm["source"], alarm["before"] < 0.05, alarm["after"] > 0.7) == ("archive", True, True)
    assert datetime.fromisoformat(alarm["since"]) >= turned


def test_neither_a_sorted_import_nor_one_decision_on_many_copies_makes_a_source_stand_out(site):
    site.post("labels", sorted(synthetic.labelled(600, source="archive"), key=lambda record: record["label"]))
    [spam] = synthetic.labelled(1, seed=4, spam_share=1, source="archive")
    site.post("labels", [spam | {"id": f"copy{n}", "label": "ham"} for n in range(100)])
    [archive] = site.get("sources")["sources"]
    assert (archive["contradicted"] >= 100, archive["stands_out"]) == (True, False)


def test_rare_contradictions_among_many_new_messages_do_not_add_up_to_an_alarm():
    chance = random.Random(0)
    known = [chance.randbytes(SKETCH_BYTES) for _ in range(200)]
    labels = [("archive", ("ham", "spam")[n % 2], sketch) for n, sketch in enumerate(known)] * 2
    for n, sketch in enumerate(known[:100]):  # two in five of those that have neighbours go against them
        labels.append(("review", ("ham", "spam")[(n + (n % 5 < 2)) % 2], sketch))
        labels += [("review", "ham", chance.randbytes(SKETCH_BYTES)) for _ in range(9)]
    own = conduct_of_sources([Sampled(*label, n, None, True) for n, label in enumerate(labels)])["review"]
    assert (len(own.compared), own.contradicted, own.suspect_since) == (100, 40, None)
