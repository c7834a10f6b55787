"""How a document is stored: as MessagePack, with its field names."""

import sqlite3

import msgspec

from streamnb.data.document import Document

pack = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Document).decode


def unpack(data: bytes) -> Document:
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
        raise sqlite3.DatabaseError(f"a stored document cannot be read: {error}") from error
