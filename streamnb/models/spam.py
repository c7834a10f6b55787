"""The default model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.models.base import SPAM_CLASSES, Logits
from streamnb.records import Clue
from streamnb.settings import ModelSettings
from streamnb.text.compiled import kernel
from streamnb.text.document import Document
from streamnb.text.features import FIELDS, Features, extract, field_texts, locate


class SpamModel:
    classes = SPAM_CLASSES

    def __init__(self, settings: ModelSettings) -> None:
        self._tables = np.zeros((settings.memory * 2**16 + 1, 4), np.int32)

    def check(self, document: Document) -> None:
        pass

    def encode(self, document: Document) -> Features:
        return extract([document])[0]

    def logits(self, x: Features) -> Logits:
        return np.array([0.0, _parts(self._tables, x).sum()])

    def score(self, documents: Sequence[Document]) -> Logits:
        return np.array([self.logits(self.encode(d)) for d in documents]).reshape(-1, 2)

    def learn(self, x: Features, label: str, weight: int) -> bytes:
        y = 1 if label == "spam" else -1
        loss = min(1.5, max(0.0, 1 - y * self.logits(x)[1] / 3))
        steps = int(y * 65536 * loss / max(len(x), 1) ** 0.5).to_bytes(4, "little", signed=True)
        self.add(x, label, weight, steps, 1)
        return steps

    def add(self, x: Features, label: str, weight: int, steps: bytes, sign: int) -> None:
        _add(
            self._tables,
            x,
            int(label == "spam"),
            sign * weight,
            sign * int.from_bytes(steps, "little", signed=True),
        )

    def clues(self, document: Document, label: str) -> list[Clue]:
        x, field, start, end = locate(document)
        texts = field_texts(document)
        parts = _parts(self._tables, x) * (1 if label == "spam" else -1)
        return [
            Clue(texts[f][s:e], FIELDS[f], p, [(s, e)])
            for k, f, s, e, p in zip(
                x.tolist(), field.tolist(), start.tolist(), end.tolist(), parts.tolist(), strict=True
            )
            if k & 15 == 0
        ]

    def dump(self) -> NDArray[np.uint8]:
        return self._tables.copy().view(np.uint8).ravel()

    def load(self, tables: NDArray[np.uint8]) -> None:
        self._tables = tables.view(np.int32).reshape(-1, 4)


@kernel
def _parts(t: NDArray[np.int32], x: Features) -> NDArray[np.float64]:
    out = np.zeros(len(x))
    norm = 1e-9
    g = np.zeros(len(x))
    for i in range(len(x)):
        s = (x[i] * (len(t) - 1)) >> 32
        r = 0.0
        if t[s, 0] + t[s, 1]:
            r = np.log((t[s, 1] + 0.05) / (t[-1, 1] + 1) * (t[-1, 0] + 1) / (t[s, 0] + 0.05))
        out[i] = r / len(x)
        g[i] = (1 + abs(r)) * t[s, 2] / 65536
        norm += (1 + abs(r)) ** 2
    return out + 3 * g / np.sqrt(norm)


@kernel
def _add(t: NDArray[np.int32], x: Features, y: int, weight: int, step: int) -> None:
    t[-1, y] += weight
    for f in x:
        s = (f * (len(t) - 1)) >> 32
        t[s, y] += weight
        t[s, 2] += step
