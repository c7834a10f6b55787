"""Copies of a model's tables, stored in compressed pieces so that no transaction is long."""

import sqlite3
from collections.abc import Iterator

import numpy as np
import zstandard
from numpy.typing import NDArray

_PIECE_BYTES = 2**20


def pieces(tables: NDArray[np.uint8]) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    for start in range(0, len(tables), _PIECE_BYTES):
        yield compressor.compress(tables[start : start + _PIECE_BYTES].data)


class Checkpoints:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def put(self, generation: int, number: int, piece: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO checkpoint VALUES (?, ?, ?)", (generation, number, piece))

    def last_generation(self) -> int:
        return int(self._execute("SELECT coalesce(max(generation), 0) FROM checkpoint").fetchone()[0])

    def keep_only(self, generation: int) -> None:
        self._execute("DELETE FROM checkpoint WHERE generation != ?", (generation,))

    def load(self, generation: int, size: int) -> NDArray[np.uint8]:
        tables = np.empty(size, np.uint8)
        decompressor = zstandard.ZstdDecompressor()
        end = 0
        query = "SELECT data FROM checkpoint WHERE generation = ? ORDER BY piece"
        for (data,) in self._execute(query, (generation,)):
            try:
                if not 0 < zstandard.frame_content_size(data) <= min(_PIECE_BYTES, size - end):
                    raise sqlite3.DatabaseError("a piece of the checkpoint has the wrong size")
                piece = np.frombuffer(decompressor.decompress(data), np.uint8)
            except zstandard.ZstdError as error:
                raise sqlite3.DatabaseError(f"the checkpoint cannot be read: {error}") from error
            tables[end : end + len(piece)] = piece
            end += len(piece)
        if end != size:
            raise sqlite3.DatabaseError("the checkpoint is incomplete")
        return tables
