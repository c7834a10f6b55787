"""The search of remembered and labelled messages, with SQLite's full-text index.

The index is a temporary file of this process, brought up to date by each search. So remembering a message
costs nothing more, and no word of an erased one can stay behind in an index's old segments.
"""

import hashlib
import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from streamnb.batching import batched
from streamnb.storage import files
from streamnb.storage.documents import unpack
from streamnb.storage.tables import Tables

Table = Literal["recent", "ledger"]

_KEYS: dict[Table, str] = {"recent": "number", "ledger": "position"}
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
"""Thai, Lao, Burmese, Khmer, kana and Han. Each letter is indexed as a word, and a word found as a phrase."""
_MESSAGE_ID = re.compile(r"^message-id:(.*)", re.MULTILINE)


class Search(NamedTuple):
    """A message must match every field that is given."""

    words: str = ""
    subject: str = ""
    message_id: str = ""
    sender: str | None = None
    tenant: str | None = None
    action: str | None = None
    wave: str | None = None
    since: int | None = None
    until: int | None = None

    def expression(self) -> str:
        """In the index's query language. Every word is quoted, so none is taken for an operator."""
        terms = [
            f'{column}"{_spaced(word).replace(chr(34), " ").replace(chr(0), " ")}"{"*" * word.endswith("*")}'
            for column, words in (("", self.words), ("subject: ", self.subject))
            for word in words.split()
        ]
        return " ".join(terms + [f"id: {_token(self.message_id)}"] * bool(self.message_id))

    def condition(self) -> str:
        tests = {"since": "coalesce(sent, time) >= :since", "until": "coalesce(sent, time) < :until"}
        given = (name for name in self._fields[3:] if getattr(self, name) is not None)
        return " AND ".join(["document IS NOT NULL", *(tests.get(f, f"{f} = :{f}") for f in given)])


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def _token(message_id: str) -> str:
    return "m" + hashlib.blake2b(message_id.strip().strip("<>").lower().encode(), digest_size=8).hexdigest()


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._last = dict.fromkeys(_KEYS, 0)
        self._made = time.monotonic()
        self.entries = 0
        """Those of rows that have gone count too, since they stay until the index is dropped."""

    def age(self) -> float:
        """In seconds."""
        return time.monotonic() - self._made

    def keys(self, tables: Tables, table: Table, search: Search) -> Iterator[int]:
        """The numbers or positions of the rows that match, the latest first."""
        key, values = _KEYS[table], search._asdict()
        query = f"SELECT {key} FROM {table} WHERE {search.condition()} {'AND stands' * (table == 'ledger')}"
        chosen = [""]
        if expression := search.expression():
            matched = batched(self._matching(tables, table, expression), 500)
            chosen = [f"AND {key} IN ({', '.join(map(str, some))})" for some in matched]
        for some in chosen:
            yield from (k for (k,) in tables.connection.execute(f"{query} {some} ORDER BY 1 DESC", values))

    def _matching(self, tables: Tables, table: Table, expression: str) -> list[int]:
        with self._lock, files.translated(Path("the temporary search index")):
            self._catch_up(tables, table)
            query = f"SELECT rowid FROM {table} WHERE {table} MATCH ? ORDER BY rowid DESC"
            return [key for (key,) in self._connection.execute(query, (expression,))]

    def _catch_up(self, tables: Tables, table: Table) -> None:
        self._connection.execute(
            f"""CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING fts5(
                    subject, text, id,
                    content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2')"""
        )
        key = _KEYS[table]
        query = f"SELECT {key}, document FROM {table} WHERE {key} > ? AND document IS NOT NULL ORDER BY 1"
        for rows in batched(tables.connection.execute(query, (self._last[table],)), 5000):
            with self._connection:
                insert = f"INSERT INTO {table} (rowid, subject, text, id) VALUES (?, ?, ?, ?)"
                self._connection.executemany(insert, (_entry(*row) for row in rows))
            self._last[table], self.entries = rows[-1][0], self.entries + len(rows)


def _entry(key: int, packed: bytes) -> tuple[int, str, str, str]:
    d = unpack(packed)
    named = _MESSAGE_ID.search(d.headers)
    text = " ".join((d.text, d.sender, d.links, d.attachments, *map(str, (d.features or {}).values())))
    return key, _spaced(d.subject), _spaced(text), _token(named[1]) if named else ""
