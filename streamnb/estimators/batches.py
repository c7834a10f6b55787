"""The batch forms of a classifier's methods, over data frames or plain lists."""

import abc
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from river import base
from river.utils import dataframe

from streamnb.errors import InputError


class Classifier(base.MiniBatchClassifier):
    """A batch is a data frame or series that river supports, or an iterable of single examples.

    The answer to a frame or series is one of the same library, with its index. Otherwise it is a list.
    """

    _zero_is_absent = False

    @abc.abstractmethod
    def _change(self, x: Any, y: Any, w: Any, learn: bool) -> Callable[[], object]:
        """Learn or unlearn one example, and return what undoes exactly that.

        Raises `InputError` with nothing changed.
        """

    def learn_one(self, x: Any, y: Any, w: float = 1) -> None:
        """Learn that `x` is of the class `y`, as if it had been seen `w` times."""
        self._change(x, y, w, learn=True)

    def unlearn_one(self, x: Any, y: Any, w: float = 1) -> None:
        """Take back exactly what `learn_one` added. Raises `InputError` if it was never learned."""
        self._change(x, y, w, learn=False)

    def learn_many(self, X: Any, y: Any, w: Any = 1) -> None:
        """Learn each row in turn, with one weight for all or one for each. On an error none is learned."""
        self._all_or_none(self._examples(X, y, w), learn=True)

    def unlearn_many(self, X: Any, y: Any, w: Any = 1) -> None:
        """Take back what `learn_many` taught. On an error none is unlearned."""
        self._all_or_none(self._examples(X, y, w)[::-1], learn=False)

    def _all_or_none(self, examples: list[tuple[Any, Any, Any]], learn: bool) -> None:
        with ExitStack() as undo:
            for x, y, w in examples:
                undo.callback(self._change(x, y, w, learn))
            undo.pop_all()

    def _examples(self, X: Any, y: Any, w: Any) -> list[tuple[Any, Any, Any]]:
        rows, labels = self._rows(X), _values(y)
        weights = _values(w) if isinstance(w, Iterable) else [w] * len(rows)
        if not len(rows) == len(labels) == len(weights):
            raise InputError(
                f"the batch has {len(rows)} rows, {len(labels)} labels and {len(weights)} weights"
            )
        return list(zip(rows, labels, weights, strict=True))

    def predict_many(self, X: Any) -> Any:
        """The likeliest class of each row."""
        labels = [self.predict_one(x) for x in self._rows(X)]
        like = _frame(X)
        return labels if like is None else dataframe.to_native_series(labels, name=None, like=like)

    def predict_proba_many(self, X: Any) -> Any:
        """Each row's probabilities, with a column for each class."""
        return self._table(X, [self.predict_proba_one(x) for x in self._rows(X)])

    def _table(self, X: Any, answers: list[dict[Any, float]]) -> Any:
        if (like := _frame(X)) is None:
            return answers
        classes = list(answers[0] if answers else self.predict_proba_one({}))
        values = np.array([list(answer.values()) for answer in answers]).reshape(len(answers), len(classes))
        return dataframe.to_native_frame(values, columns=classes, like=like)

    def _rows(self, X: Any) -> list[Any]:
        if not hasattr(X, "columns"):
            return _values(X)
        frame = dataframe.into_frame(X)
        names = frame.columns
        if not frame.implementation.is_pandas_like():
            return frame.rows(named=True)
        if not (self._zero_is_absent and names and hasattr(X, "sparse")):
            return [dict(zip(names, row, strict=True)) for row in X.to_numpy(object, na_value=None).tolist()]
        rows: list[dict[Any, Any]] = [{} for _ in range(len(X))]
        cells = X.sparse.to_coo()
        for row, column, value in zip(
            cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True
        ):
            rows[row][names[column]] = value
        return rows


def _values(column: Any) -> list[Any]:
    if isinstance(column, str | bytes | Mapping):
        raise InputError(f"a batch is a data frame, a series or a list, not a {type(column).__name__}")
    if hasattr(column, "isna"):  # pandas has several ways to spell a missing value
        column = column.to_numpy(object, na_value=None)
    return list(column.tolist() if isinstance(column, np.ndarray) else column)


def _frame(X: Any) -> Any:
    """If the batch is a frame or a series, a frame whose library and index the answer takes."""
    if hasattr(X, "columns"):
        return dataframe.into_frame(X)
    return dataframe.into_frame(X.to_frame()) if hasattr(X, "to_frame") else None


def probabilities(logs: Mapping[Any, float]) -> dict[Any, float]:
    """The softmax of each class's log-likelihood. The greatest may be infinite."""
    top = max(logs.values(), default=0.0)
    shares = {label: 1.0 if log == top else math.exp(log - top) for label, log in logs.items()}
    total = sum(shares.values())
    return {label: share / total for label, share in shares.items()}


def checked_label(y: Any) -> Any:
    """The label, with numpy's scalars as Python's own."""
    if not isinstance(y, Hashable):
        raise InputError(f"a label cannot be a {type(y).__name__}")
    if y is None or y != y:
        raise InputError("the label is missing")
    return y.item() if isinstance(y, np.generic) else y
