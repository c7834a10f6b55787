import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from streamnb.evaluation import measures

PROBABILITIES = st.lists(st.floats(0, 1) | st.sampled_from([0.0, 0.5, 1.0]), min_size=1).map(np.array)


@given(PROBABILITIES, PROBABILITIES)
def test_the_roc_agrees_with_scikit_learn_ties_included(ham, spam):
    truth, scores = np.arange(len(ham) + len(spam)) >= len(ham), np.append(ham, spam)
    expected = pytest.approx(100 * (1 - roc_auc_score(truth, scores)), abs=1e-4)
    assert measures.area_above_roc(truth, scores) == expected
    lost, missed = measures.roc_curve(truth, scores)
    assert np.trapezoid(missed, lost) / 100 == expected


@given(PROBABILITIES, PROBABILITIES, st.sampled_from([0, 0.1, 10, 29, 50, 100]))
def test_a_threshold_keeps_its_budget_and_no_other_catches_more(ham, spam, budget):
    def within(threshold):
        return 100 * np.sum(ham > threshold) <= budget * len(ham)

    threshold = measures.threshold_for(budget, ham, spam)
    assert within(threshold)
    assert np.sum(spam > threshold) == max(np.sum(spam > other) for other in (0, *ham) if within(other))


def test_a_threshold_is_short():
    assert measures.threshold_for(0, np.array([0.1, 0.912345]), np.array([0.9149])) == 0.913


def test_calibration_error():
    said = np.array([0.0, 0.0, 0.8, 0.8, 1.0])
    assert measures.calibration_error(said, np.array([0, 0, 1, 0, 1], bool)) == pytest.approx(100 * 0.6 / 5)


def test_the_learning_curve_forgets_old_errors():
    seen, errors = measures.learning_curve(np.arange(1000) < 100)
    assert (errors[0], errors[-1], seen[-1]) == (100, 0, 1000)


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        ([0] * 10 + [1] * 10, True),
        (([0] * 200 + [1] * 200) * 2, True),
        ([0] * 30 + [1] * 30 + [2] * 30, True),
        (([0] * 9 + [1] * 3) * 50, False),
        ([0, 1], False),
        ([0] * 10, False),
    ],
)
def test_sorted_by_class(truth, expected):
    assert measures.sorted_by_class(np.array(truth)) is expected
