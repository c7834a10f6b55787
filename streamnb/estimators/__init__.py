"""streamnb's models as river classifiers. They live in memory; `Filter` keeps a model in a file."""

from streamnb.estimators.default import StreamNB
from streamnb.estimators.textbook import BernoulliNB, ComplementNB, MixedNB, MultinomialNB

__all__ = ["BernoulliNB", "ComplementNB", "MixedNB", "MultinomialNB", "StreamNB"]
