"""Copies of a model's tables, stored in compressed pieces so that no transaction is long."""

import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np
import zstandard
from numpy.typing import NDArray

from streamnb.storage.table_base import Table

_PIECE_BYTES = 2**20


def _slices(parts: Sequence[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
    return (part[at : at + _PIECE_BYTES] for part in parts for at in range(0, len(part), _PIECE_BYTES))


def pieces(parts: Sequence[NDArray[np.uint8]]) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return (compressor.compress(piece.data) for piece in _slices(parts))


class Checkpoints(Table):
    def put(self, generation: int, number: int, piece: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO checkpoint VALUES (?, ?, ?)", (generation, number, piece))

    def last_generation(self) -> int:
        return self._number("SELECT max(generation) FROM checkpoint")

    def stored_bytes(self) -> int:
        return self._number("SELECT sum(length(data)) FROM checkpoint")

    def keep_only(self, generation: int) -> None:
        self._execute("DELETE FROM checkpoint WHERE generation != ?", (generation,))

    def load(self, generation: int, sizes: Sequence[int]) -> list[NDArray[np.uint8]]:
        """The arrays that `pieces` was given, which had these sizes."""
        parts = [np.empty(size, np.uint8) for size in sizes]
        decompressor = zstandard.ZstdDecompressor()
        stored = self._execute(
            "SELECT data FROM checkpoint WHERE generation = ? ORDER BY piece", (generation,)
        )
        for place in _slices(parts):
            if (found := stored.fetchone()) is None:
                raise sqlite3.DatabaseError("the checkpoint is incomplete")
            try:
                if zstandard.frame_content_size(found[0]) != len(place):
                    raise sqlite3.DatabaseError("a piece of the checkpoint has the wrong size")
                place[:] = np.frombuffer(decompressor.decompress(found[0]), np.uint8)
            except zstandard.ZstdError as error:
                raise sqlite3.DatabaseError(f"the checkpoint cannot be read: {error}") from error
        return parts
