"""CPU time of a prediction, for each textbook estimator and river's same model, on synthetic data.

    python -m benchmarks.estimators

It prints one JSON line for each comparison, and exits with status 1 if one misses its target.
`predict` is `predict_proba_one` on a trained model. `predict_and_learn` scores and then learns each
example, so it also pays for whatever a prediction must work out anew after learning.
"""

import copy
import itertools
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from river import naive_bayes

import streamnb

Example = tuple[dict[str, Any], str]

ROUNDS = 5
ROUND_SECONDS = 0.1


def bags(terms: int, length: int, classes: int) -> list[Example]:
    """Documents of Zipf-distributed words, after some that bring in the whole vocabulary."""
    chance = random.Random(0)
    words = [f"w{n}" for n in range(terms)]
    odds = list(itertools.accumulate(1 / rank for rank in range(1, terms + 1)))
    documents = [words[start : start + length] for start in range(0, terms, length)]
    documents += [chance.choices(words, cum_weights=odds, k=length) for _ in range(1000)]
    return [(dict(Counter(document)), f"c{chance.randrange(classes)}") for document in documents]


def rows(columns: int, classes: int) -> list[Example]:
    chance = random.Random(0)
    labels = [chance.randrange(classes) for _ in range(2000)]
    return [({f"x{n}": chance.gauss(label, 3) for n in range(columns)}, f"c{label}") for label in labels]


def microseconds(call: Callable[[dict[str, Any], str], object], examples: list[Example]) -> float:
    """The mean time of a call in the fastest round."""
    stream, means = itertools.cycle(examples), []
    for _ in range(ROUNDS):
        start, calls, batch = time.process_time(), 0, 1
        while (spent := time.process_time() - start) < ROUND_SECONDS:
            for x, y in itertools.islice(stream, batch):
                call(x, y)
            calls, batch = calls + batch, min(2 * batch, 64)
        means.append(1e6 * spent / calls)
    return min(means)


def measure(model: Any, examples: list[Example]) -> dict[str, float]:
    for x, y in examples[:-200]:
        model.learn_one(x, y)
    learner = copy.deepcopy(model)
    return {
        "predict": microseconds(lambda x, _: model.predict_proba_one(x), examples[-200:]),
        "predict_and_learn": microseconds(
            lambda x, y: (learner.predict_proba_one(x), learner.learn_one(x, y)), examples[-200:]
        ),
    }


def cases() -> Iterator[tuple[str, dict[str, int], list[Example], int]]:
    """The model, the shape of its data, the data, and how many times faster it must predict."""
    for name in ("MultinomialNB", "ComplementNB", "BernoulliNB"):
        for terms, length, classes in ((1000, 15, 2), (100_000, 15, 2), (100_000, 200, 2), (10_000, 15, 20)):
            shape = {"terms": terms, "length": length, "classes": classes}
            yield name, shape, bags(**shape), 100 if (name, terms) == ("BernoulliNB", 100_000) else 5
    for columns, classes in ((10, 2), (30, 7)):
        yield "MixedNB", {"columns": columns, "classes": classes}, rows(columns, classes), 5


def main() -> int:
    missed = False
    for name, shape, examples, target in cases():
        ours = measure(getattr(streamnb, name)(), examples)
        theirs = measure(getattr(naive_bayes, name.replace("Mixed", "Gaussian"))(), examples)
        figures = {
            job: {"us": round(us, 1), "river_us": round(theirs[job], 1), "times": round(theirs[job] / us, 1)}
            for job, us in ours.items()
        }
        met = theirs["predict"] >= target * ours["predict"]
        missed |= not met
        print(json.dumps({"model": name, **shape, **figures, "target": target, "met": met}), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
