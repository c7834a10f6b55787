"""The default multiclass model: its kernels against plain Python, and how it behaves."""

import math
import random
from collections import Counter, defaultdict

import msgspec
import numpy as np
import pytest

from streamnb.data.document import Document
from streamnb.data.settings import ModelSettings
from streamnb.errors import DatabaseError, InputError
from streamnb.features.kinds import KIND
from streamnb.models.fixed import LOG_TABLE_SIZE, ONE
from streamnb.models.multiclass import multiclass_kernels as k
from streamnb.models.multiclass import multiclass_model as multiclass
from streamnb.models.multiclass.multiclass_model import MulticlassModel
from streamnb.models.multiclass.sparse_table import COLUMN, COLUMN_BITS, Cells
from tests.estimators.streams import queries


def empty():
    return MulticlassModel(ModelSettings(multiclass=True, memory=1))


def teach(model, examples):
    """Returns the arguments with which `add` repeats each example."""
    encoded = [(model.encode(Document(text)), y, w) for text, y, w in examples]
    return [(*example, model.learn(*example).steps) for example in encoded]


def chances(model, text):
    logits = model.score([Document(text)])[0]
    return dict(zip(model.classes, np.exp(logits - np.logaddexp.reduce(logits)).tolist(), strict=True))


def likeliest(model, text):
    found = chances(model, text)
    return max(found, key=found.get)


def steps_of(steps):
    return {name: size for name, size, *_ in msgspec.msgpack.decode(steps)}


def kind(feature):
    return int(k.KIND_WEIGHTS[feature & KIND])


class Reference:
    """The same formulas in dictionaries, with the real logarithm and exponential."""

    def __init__(self):
        self.counts, self.margins = defaultdict(Counter), defaultdict(Counter)
        self.weights, self.masses, self.labels = Counter(), Counter(), 0

    def add(self, x, label, weight, steps):
        self.labels += 1
        self.weights[label] += weight
        for feature in x:
            self.counts[feature][label] += weight
            self.masses[label] += weight * kind(feature)
            for name, size in steps.items():
                self.margins[feature][name] += size * kind(feature) / k.MARGIN_UNIT

    def logits(self, x):
        seen = [(f, kind(f) / 10, self.counts[f].total()) for f in x if self.counts[f]]
        gains = [
            weight
            * (1 + math.log(self.weights.total() / total))
            * (max(self.counts[f].values()) / total) ** 0.25
            for f, weight, total in seen
        ]
        all_mass = self.masses.total() + k.PSEUDO_MASS * len(self.weights)
        logits = {}
        for y in sorted(self.weights):
            lift = k.OWN_SHARE * all_mass / (self.masses[y] + k.PSEUDO_MASS)
            counted = sum(weight * math.log1p(lift * self.counts[f][y] / total) for f, weight, total in seen)
            margin = sum(gain * self.margins[f][y] for (f, _, _), gain in zip(seen, gains, strict=True))
            logits[y] = (
                k.COUNTS_SCALE * counted / (math.hypot(*(weight for _, weight, _ in seen)) or 1)
                + margin / (math.hypot(*gains) or 1)
                + k.PRIOR_SCALE * math.log(self.weights[y])
            )
        return logits

    def moves(self, x, label, weight):
        """How far each class's logit is to move."""
        logits, moves = {label: 0.0} | self.logits(x), None
        logits[label] -= k.LEAD
        rate = k.RATE * min(1, weight * (self.labels + 1) / (self.weights.total() + weight))
        for _ in range(min(weight, k.MAX_REPEATS)):
            powers = {y: math.exp(logit + (moves or {}).get(y, 0)) for y, logit in logits.items()}
            shares = Counter({y: power / sum(powers.values()) for y, power in powers.items()})
            rivals = [y for y, share in shares.most_common() if y != label and share > k.LEAST_RIVAL]
            moves = moves or dict.fromkeys([label, *rivals[: k.RIVALS]], 0.0)
            moves = {y: move + rate * ((y == label) - shares[y]) for y, move in moves.items()}
        return moves


def test_logits_and_steps_match_the_plain_formulas():
    model, reference, rivals = empty(), Reference(), 0
    for text, label, weight in queries(120):
        x = model.encode(Document(text))
        logits = dict(zip(model.classes, model.logits(x), strict=True))
        assert logits == pytest.approx(reference.logits(x.tolist()), abs=0.02)
        assert model.score([Document(), Document(text)])[1].tolist() == list(logits.values())
        steps = steps_of(model.learn(x, label, weight).steps)
        norm = math.hypot(*map(kind, x.tolist())) / k.MARGIN_UNIT
        expected = reference.moves(x.tolist(), label, weight)
        assert {y: size * norm for y, size in steps.items()} == pytest.approx(expected, abs=0.03)
        reference.add(x.tolist(), label, weight, steps)
        rivals += len(steps) - 1
    assert rivals > 20


def test_no_platform_can_round_the_table_of_logarithms_otherwise():
    exact = ONE * np.log(np.arange(2, LOG_TABLE_SIZE))
    assert np.abs(exact % 1 - 0.5).min() > 1e-6


def test_cells_match_a_dictionary_through_growth_and_shrinking():
    chance, cells, expected = np.random.default_rng(0), Cells(), defaultdict(lambda: [0, 0])
    # Few buckets, so that they grow long and move often.
    changes = [
        (np.unique(chance.integers(0, 2**23, 1000)).astype(np.uint32) | np.uint32(2**31), n % 7, n % 3)
        for n in range(300)
    ]
    changes = [
        (x, column, count, chance.integers(1, 99, len(x)) * (-1) ** column) for x, column, count in changes
    ]

    def apply(some, sign):
        for x, column, count, margins in some:
            cells.add(x, column, sign * count, sign * margins)
            for feature, margin in zip(x.tolist(), margins.tolist(), strict=True):
                cell = expected[feature << COLUMN_BITS | column]
                cell[0] += sign * margin
                cell[1] += sign * count
        listed = cells.export(np.arange(7))
        assert listed.T.tolist() == sorted([key, *cell] for key, cell in expected.items() if any(cell))
        assert np.array_equal(Cells.of(listed).export(np.arange(7)), listed)
        assert (listed[0] & COLUMN).max() == 6

    apply(changes, 1)
    full = cells.arena.nbytes
    apply(changes[10:], -1)
    assert cells.arena.nbytes < full / 1.5


def test_any_order_of_the_same_steps_gives_the_same_bytes():
    model, twin = empty(), empty()
    lessons = teach(model, queries(100))
    for lesson in random.Random(0).sample(lessons, len(lessons)):
        twin.add(*lesson, 1)
    assert np.array_equal(twin.dump(), model.dump())
    more = queries(30, seed=1)
    assert [lesson[3] for lesson in teach(twin, more)] == [lesson[3] for lesson in teach(model, more)]


def test_a_class_goes_with_its_labels_though_others_stepped_against_it():
    model, loaded = empty(), empty()
    lessons = teach(model, queries(100))
    food = [lesson for lesson in lessons if lesson[1] == "food"]
    assert any("food" in steps_of(lesson[3]) for lesson in lessons if lesson[1] != "food")
    before = model.dump()
    for lesson in food:
        model.add(*lesson, -1)
    loaded.load(model.dump())
    for each in (model, loaded):
        assert list(chances(each, "pasta")) == ["billing", "travel", "体育"]
        [newcomer] = teach(each, [("garlic pasta", "cooking", 1)])
        assert likeliest(each, "garlic pasta") == "cooking"
        each.add(*newcomer, -1)
        for lesson in food:
            each.add(*lesson, 1)
        assert np.array_equal(each.dump(), before)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("heavy", [20, 1_000_000])
def test_the_heavier_of_two_labels_wins_in_either_order(order, heavy):
    model = empty()
    teach(model, [("苹果 价格", "phones", heavy), ("苹果 价格", "fruit", 1)][::order])
    assert likeliest(model, "苹果 价格") == "phones"


def test_confidence_is_high_for_a_clear_text_and_low_for_a_strange_one():
    model = empty()
    teach(model, queries(300))
    assert chances(model, "flight hotel booking")["travel"] > 0.9
    assert max(chances(model, "ζξ ψω").values()) < 0.5


def test_one_correction_changes_the_verdict():
    model = empty()
    teach(model, [*queries(300), ("flight refund for my hotel booking", "billing", 1)])
    assert likeliest(model, "flight refund for my hotel booking") == "billing"
    assert likeliest(model, "flight hotel") == "travel"


def test_a_full_table_stops_growing_and_still_subtracts_exactly(monkeypatch):
    monkeypatch.setattr(multiclass, "CELLS_PER_MIB", 2000)
    model = empty()
    nothing = model.dump()
    lessons = teach(model, queries(1500))
    assert 2000 <= len(model._cells) < 2010
    assert sum(likeliest(model, text) == y for text, y, _ in queries(100, seed=1)) >= 90
    with pytest.raises(InputError, match="no room for the new class 'late'"):
        teach(model, [("anything", "late", 1)])
    for lesson in lessons:
        model.add(*lesson, -1)
    assert np.array_equal(model.dump(), nothing)


def test_damaged_steps_are_reported():
    model = empty()
    with pytest.raises(DatabaseError, match="damaged"):
        model.add(model.encode(Document("text")), "a", 1, b"\xc1", 1)
