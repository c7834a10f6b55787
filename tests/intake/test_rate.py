"""The label rate holds for a stream of records too, once it is set."""

from streamnb import Failure, Filter
from tests.synthetic import labelled


def test_a_source_past_its_rate_is_refused_and_others_are_not():
    with Filter(None, memory=1, label_rate=5) as spam_filter:
        answers = spam_filter.run(labelled(7, source="bot") + labelled(2, prefix="other", source="mod"))
        assert [isinstance(answer, Failure) for answer in answers] == [False] * 5 + [True] * 2 + [False] * 2
        assert "may give 5 labels a minute" in answers[5].error
        assert sum(spam_filter.status().labels.values()) == 7
