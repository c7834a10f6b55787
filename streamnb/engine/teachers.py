"""The labelled messages that an explanation names."""

import heapq
from collections.abc import Collection, Sequence
from itertools import islice

from streamnb.data.answers import Teacher
from streamnb.data.document import Document
from streamnb.features.similarity import similar
from streamnb.storage.ledger_rows import Row, Rows

MAX_TEACHERS = 5
_CANDIDATES, _MIN_SIMILARITY = 40, 0.05


def teachers(
    ledger: Rows, documents: Sequence[Document], among: Collection[str] | None
) -> list[list[Teacher]]:
    """For each document, the standing labels that share most of its wording, `among` some tenants or all."""
    standing = list(ledger.standing(among))
    sketches = b"".join(brief[3] for brief in standing)

    def row_at(index: int) -> Row:
        return ledger.at([position := standing[index][0]])[position]

    def of(document: Document) -> list[Teacher]:
        found = similar(
            document, sketches, lambda i: row_at(i).document, at_least=_MIN_SIMILARITY, misses=_CANDIDATES
        )
        best = heapq.nlargest(MAX_TEACHERS, islice(found, _CANDIDATES), key=lambda pair: pair[1])
        return [_teacher(row_at(index), share) for index, share in best]

    return list(map(of, documents))


def _teacher(row: Row, share: float) -> Teacher:
    excerpt = row.document.excerpt()
    return Teacher(row.id, row.label, row.source, round(share, 3), excerpt, row.tenant, row.version)
