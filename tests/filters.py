"""Small filters for tests, and the steps that they share."""

from streamnb import Filter
from tests.synthetic import labelled, unlabelled


def trained(path=None, count=400, memory=4, **settings):
    spam_filter = Filter(path, memory=memory, **settings)
    spam_filter.run(labelled(count, prefix="known", source="import"))
    return spam_filter


def actions(spam_filter, records, **fields):
    return [verdict.action for verdict in spam_filter.run({**r, **fields} for r in unlabelled(records))]


def hams(count, seed=7, prefix="ham", **fields):
    return labelled(count, seed, spam_share=0, prefix=prefix, **fields)


def spams(count, seed=8, prefix="spam", **fields):
    return labelled(count, seed, spam_share=1, prefix=prefix, **fields)


def is_sound(spam_filter):
    """The layers are the sum of the ledger."""
    return spam_filter.verify().problems == []
