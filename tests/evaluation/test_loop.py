"""The simulated service of eval --autopilot, on synthetic messages."""

from collections import Counter
from statistics import median

import msgspec
import pytest

from streamnb.data.answers import Verdict, Wave
from streamnb.data.durations import DAY
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.evaluation.loop import Counts, People, Run, play
from streamnb.evaluation.loop_figures import Outcome
from streamnb.evaluation.schedule import Scenario, schedule
from streamnb.ledger.entries import REVIEWER, Label
from tests.command import lines, streamnb
from tests.synthetic import labelled

HOUR = DAY / 24


def parsed(records):
    with Engine(None, model={"memory": 1}) as engine:
        return engine.parser.labels(msgspec.convert(records, list[Record]))


def classes(labels):
    return Counter(label.label for label in labels)


def evaluate(records, *flags, **options):
    return streamnb("eval", "-", "--memory", 1, *flags, input=lines(records), **options)


@pytest.fixture(scope="module")
def labels():
    return parsed(labelled(6000, sender="ann"))


class Stubborn:
    """In the place of an Engine: it gives every message one action, and notes the labels that it gets."""

    def __init__(self, action, wave=None, **settings):
        self.action, self.wave, self.settings = action, wave, Settings(**settings)
        self.labels, self.delays = [], []

    def answer(self, items):
        labels = [item for item in items if isinstance(item, Label)]
        self.labels += labels
        self.delays += [items[-1].sent - label.sent for label in labels]
        return [Verdict(item.id, "ham", self.action, 0, {}, True, 0, wave=self.wave) for item in items]


def played(labels, engine, **people):
    month = schedule(labels, Scenario(spam_share=None, known=0))
    truth = {label.id: label.label for label in month.traffic}
    counts = play(engine, month, People(**people)).counts()
    return counts, Counter((truth[label.id], label.label) for label in engine.labels)


def test_spam_is_thinned_and_the_start_has_both_classes(labels):
    month = schedule(labels, Scenario())
    assert classes(month.known) == {"spam": 20, "ham": 200}
    assert classes(month.traffic)["ham"] == classes(labels)["ham"] - 200
    assert classes(month.traffic)["spam"] == round(len(month.traffic) / 100)
    assert (month.traffic[-1].sent - month.traffic[0].sent) / DAY == pytest.approx(30, abs=0.1)
    assert month == schedule(labels, Scenario())
    other = schedule(labels, Scenario(seed=1))
    assert [label.document for label in other.traffic] != [label.document for label in month.traffic]


def test_ham_is_thinned_if_there_is_too_little_spam():
    labels = parsed(labelled(3000, spam_share=0.01))
    month, spam = schedule(labels, Scenario(spam_share=0.05)), classes(labels)["spam"]
    assert classes(month.known)["spam"] == spam // 2
    assert classes(month.traffic) == {"spam": (left := spam - spam // 2), "ham": 19 * left}
    assert classes(month.traffic[: len(month.traffic) // 4])["spam"] > 0


def test_sorted_input_is_mixed_and_each_class_keeps_its_order(labels):
    month = schedule(sorted(labels, key=lambda label: label.label), Scenario(spam_share=None, known=0))
    assert classes(month.traffic[:1000])["spam"] == pytest.approx(400, abs=60)
    texts = [[one.document for one in some if one.label == "spam"] for some in (month.traffic, labels)]
    assert texts[0] == texts[1]


@pytest.mark.parametrize("budget", [{"reviews_per_day": 20}, {"review_share": 0.1}])
def test_moderators_are_few_slow_and_sometimes_wrong(labels, budget):
    engine = Stubborn("review", **budget)
    counts, said = played(labels, engine, reported=0, slips=0, wrong=0.1)
    assert {(label.source, label.auto, label.report) for label in engine.labels} == {("review", False, False)}
    assert said.total() == pytest.approx(600, abs=15)
    assert said["ham", "spam"] + said["spam", "ham"] == pytest.approx(60, abs=20)
    assert HOUR < median(engine.delays) < 3 * HOUR
    assert counts.review == 6000
    assert counts.ham_lost == pytest.approx(said["ham", "spam"], abs=2)
    assert counts.spam_delivered == pytest.approx(counts.spam - said["spam", "spam"], abs=5)


def test_without_moderators_every_review_is_delivered(labels):
    counts, _ = played(labels, Stubborn("review", review_share=0))
    assert (counts.spam_delivered, counts.ham_held, counts.ham_lost) == (counts.spam, 0, 0)


def test_a_wave_takes_one_look(labels):
    counts, said = played(labels, Stubborn("review", Wave("w", 9, 9), review_share=0.002))
    assert (said.total(), counts.ham_held) == (1, counts.ham)


def test_the_machine_reviewer_answers_each_copy_within_minutes(labels):
    engine = Stubborn("review", Wave("w", 9, 9), review_share=1)
    _, said = played(labels, engine, machine=True)
    assert {(label.source, label.auto) for label in engine.labels} == {(REVIEWER, True)}
    assert said.total() > 5990
    assert median(engine.delays) < HOUR / 3


def test_users_report_hours_or_days_later(labels):
    engine = Stubborn("accept")
    counts, said = played(labels, engine, trolled=0.02)
    assert all(label.report for label in engine.labels)
    assert said["spam", "spam"] == pytest.approx(0.1 * counts.spam, rel=0.2)
    assert said["ham", "spam"] == pytest.approx(0.02 * counts.ham, rel=0.3)
    assert len({label.source for label in engine.labels if "troll" in label.source}) == 5
    assert 2 * HOUR < median(engine.delays) < 5 * HOUR < DAY < max(engine.delays)


def test_senders_and_spammers_appeal(labels):
    engine = Stubborn("reject")
    counts, said = played(labels, engine)
    assert {(label.source, label.report) for label in engine.labels} == {("user:ann", True)}
    assert said["ham", "ham"] == pytest.approx(0.1 * counts.ham, rel=0.2)
    assert said["spam", "ham"] == pytest.approx(0.03 * counts.spam, rel=0.3)
    assert (counts.ham_lost, counts.spam_delivered) == (counts.ham, 0)


def test_cost_weighs_lost_ham_by_the_ham_cost():
    caught, missed = Counts(1, 0, 0, 0, 0, 0), Counts(1, 0, 1, 0, 0, 1)
    passed, lost = Counts(0, 1, 0, 0, 0, 0), Counts(0, 1, 0, 1, 0, 0)
    outcome = Outcome.of(Run([lost, missed, caught, passed, passed, passed, missed, caught, passed]), 5)
    assert (outcome.cost, outcome.late_cost, outcome.spam_delivered, outcome.ham_lost) == (175, 50, 50, 20)


def test_the_month_comes_first_and_is_the_same_in_every_run(tmp_path):
    flags = "--autopilot", "--reviews-per-day", 2, "--messages-per-day", 100, "--report", tmp_path / "r.html"
    [figures], [again] = (evaluate(labelled(2000), *flags).records for _ in range(2))
    assert figures == again
    assert list(figures)[:2] == ["type", "loop"]
    loop = figures["loop"]
    assert (loop["review_share"], loop["known"], loop["reported"], loop["ham_cost"]) == (0.02, 220, 0.1, 9)
    assert loop["spam_share"] == pytest.approx(0.01, abs=0.001)
    for kind in ("autopilot", "fixed"):
        assert loop[kind].keys() >= {"cost%", "late_cost%", "ham_lost%", "spam_delivered%", "review%"}
    [warning] = loop["warnings"]
    assert f"only {loop['fixed']['counts']['spam']} of" in warning
    page = (tmp_path / "r.html").read_text()
    parts = "% spam, 100 messages and 2 reviews a day", warning, "Cost over time", "every message labelled"
    assert sorted(parts, key=page.index) == list(parts)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("--reviews-per-day 200", "give --messages-per-day"),
        ("--reviews-per-day 200 --messages-per-day 50000", "give --review-share 0.004"),
        ("--spam-share 0 --known 0", "No spam"),
    ],
)
def test_figures_that_would_mislead_draw_a_warning(options, warning, tmp_path):
    flags = "--autopilot", *options.split(), "--report", tmp_path / "r.html"
    [figures] = evaluate(labelled(400), *flags).records
    assert warning in " ".join(figures["loop"]["warnings"])


@pytest.mark.parametrize(
    ("options", "spam_share", "cause"),
    [
        ("--reported 0.1", 0.4, "--reported takes effect only with --autopilot"),
        ("--spam-share 0.1", 0.4, "--spam-share takes effect only with --autopilot"),
        ("--autopilot", 0.4, "lower --known"),
        ("--autopilot", 0, "0 spam and 20 ham"),
        ("--autopilot --multiclass", 0.4, "leave out --multiclass"),
        ("--autopilot --spam-share 1", 0.4, "0.01 for 1%"),
        ("--autopilot --spam-share nan", 0.4, "0.01 for 1%"),
        ("--autopilot --reported nan", 0.4, "--reported"),
        ("--autopilot --messages-per-day 0", 0.4, "--messages-per-day must"),
    ],
)
def test_a_month_that_cannot_be_played_names_the_cause(options, spam_share, cause):
    assert cause in evaluate(labelled(20, spam_share=spam_share), *options.split(), status=2).stderr.decode()
