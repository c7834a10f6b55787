"""river's bag of words and multinomial naive Bayes, run on the same stream for comparison."""

from typing import Any

from river import feature_extraction, naive_bayes

from streamnb.data.document import Document
from streamnb.ledger.entries import Label


class Baseline:
    name = "river MultinomialNB"

    def __init__(self) -> None:
        self._words: Any = feature_extraction.BagOfWords()
        self._model: Any = naive_bayes.MultinomialNB()  # type: ignore[no-untyped-call]

    def judge(self, document: Document) -> tuple[str | None, float]:
        """The likeliest class, and the log-odds of spam: river's probabilities round to 0 and 1."""
        joint = self._model.joint_log_likelihood(self._bag(document))
        odds = joint["spam"] - joint["ham"] if "spam" in joint and "ham" in joint else 0.0
        return max(joint, key=joint.get, default=None), odds

    def learn(self, label: Label) -> None:
        assert label.document is not None
        bag = {word: count * label.weight for word, count in self._bag(label.document).items()}
        self._model.learn_one(bag, label.label)
        self._model.class_counts[label.label] += label.weight - 1

    def _bag(self, document: Document) -> Any:
        return self._words.transform_one(" ".join((document.sender, document.subject, document.text)))
