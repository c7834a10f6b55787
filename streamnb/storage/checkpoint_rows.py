"""Copies of a model's tables, stored in compressed pieces so that no transaction is long."""

import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np
import zstandard
from numpy.typing import NDArray

_PIECE_BYTES = 2**20


def pieces(parts: Sequence[NDArray[np.uint8]]) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    for part in parts:
        for start in range(0, len(part), _PIECE_BYTES):
            yield compressor.compress(part[start : start + _PIECE_BYTES].data)


class Checkpoints:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def put(self, generation: int, number: int, piece: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO checkpoint VALUES (?, ?, ?)", (generation, number, piece))

    def last_generation(self) -> int:
        return int(self._execute("SELECT coalesce(max(generation), 0) FROM checkpoint").fetchone()[0])

    def stored_bytes(self) -> int:
        return int(self._execute("SELECT total(length(data)) FROM checkpoint").fetchone()[0])

    def keep_only(self, generation: int) -> None:
        self._execute("DELETE FROM checkpoint WHERE generation != ?", (generation,))

    def load(self, generation: int, sizes: Sequence[int]) -> list[NDArray[np.uint8]]:
        parts = [np.empty(size, np.uint8) for size in sizes]
        decompressor = zstandard.ZstdDecompressor()
        stored = self._execute(
            "SELECT data FROM checkpoint WHERE generation = ? ORDER BY piece", (generation,)
        )
        for place in (
            part[at : at + _PIECE_BYTES] for part in parts for at in range(0, len(part), _PIECE_BYTES)
        ):
            if (found := stored.fetchone()) is None:
                raise sqlite3.DatabaseError("the checkpoint is incomplete")
            try:
                if zstandard.frame_content_size(found[0]) != len(place):
                    raise sqlite3.DatabaseError("a piece of the checkpoint has the wrong size")
                place[:] = np.frombuffer(decompressor.decompress(found[0]), np.uint8)
            except zstandard.ZstdError as error:
                raise sqlite3.DatabaseError(f"the checkpoint cannot be read: {error}") from error
        return parts
