"""The search of remembered and labelled messages, with SQLite's full-text index.

The index is a temporary file of this process, brought up to date by each search. So remembering a message
costs nothing more, and no word of an erased one can stay behind in an index's old segments.
"""

import hashlib
import re
import sqlite3
import threading
import time
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from streamnb.data.batching import batched
from streamnb.data.document import Document
from streamnb.features.words import word_lines, words
from streamnb.mail.recipients import HEADERS, mailboxes, recipients_of
from streamnb.storage import database_files
from streamnb.storage.batched import IN_TENANTS
from streamnb.storage.documents import unpack
from streamnb.storage.tables import Tables
from streamnb.text.markup import Prose
from streamnb.text.prose import links_of, read_all
from streamnb.text.senders import address_in, display_name

Table = Literal["recent", "ledger"]

_KEYS: dict[Table, str] = {"recent": "number", "ledger": "position"}
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\uac00-\ud7a3]")
"""Thai to Burmese, Khmer, and Korean, whose endings join its words. Each letter is indexed as a word, as
ideographs are, and a word is found as a phrase."""
_WIDE_KANA = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF66, 0xFFA0)}
"""A narrow kana and its sound mark are two characters, which compose only when they are wide."""
_FOLDED_AT_ONCE = 100
_MESSAGE_ID = re.compile(r"^message-id:(.*)", re.MULTILINE)


class Search(NamedTuple):
    """A message must match every field that is given."""

    words: str = ""
    subject: str = ""
    message_id: str = ""
    recipient: str = ""
    name: str = ""
    """A sender without an address, or the display name of one that has."""
    sender: str | None = None
    """The `sender_key` of an address."""
    tenants: str | None = None
    """As `listed`."""
    action: str | None = None
    wave: str | None = None
    since: int | None = None
    until: int | None = None

    def expression(self) -> str:
        """In the index's query language."""
        terms = [f"{{subject text}}: ({_phrases(word)})" for word in _terms(self.words)]
        terms += [f"subject: ({_phrases(word)})" for word in _terms(self.subject)]
        if self.message_id:
            terms.append(f"keys: {_key('id', self.message_id)}")
        if self.recipient:
            terms.append(f"keys: {_key('to', address_in(self.recipient) or self.recipient)}")
        if self.name:
            terms.append(f"keys: ({_key('from', self.name)} OR {_name_key(self.name)})")
        return " AND ".join(terms)

    def condition(self) -> str:
        tests = {
            "tenants": IN_TENANTS,
            "since": "coalesce(sent, time) >= :since",
            "until": "coalesce(sent, time) < :until",
        }
        columns = self._fields[self._fields.index("sender") :]
        given = (name for name in columns if getattr(self, name) is not None)
        return " AND ".join(["document IS NOT NULL", *(tests.get(f, f"{f} = :{f}") for f in given)])


def _folded(texts: Sequence[str], *, respelled: bool) -> list[str]:
    composed = [t if t.isascii() else unicodedata.normalize("NFC", t.translate(_WIDE_KANA)) for t in texts]
    lines = word_lines(composed, respelled=respelled)
    return [line if line.isascii() else _UNSPACED.sub(r" \g<0> ", line) for line in lines]


def _spellings(texts: Sequence[str]) -> list[tuple[str, ...]]:
    """Each text's words as they are spelled and, if that differs, as the model respells them."""
    pairs = zip(_folded(texts, respelled=False), _folded(texts, respelled=True), strict=True)
    return [pair[:1] if pair[0] == pair[1] else pair for pair in pairs]


def _terms(query: str) -> list[str]:
    """Mere punctuation is left out, unless it is all that there is."""
    return list(filter(words, query.split())) or query.split()


def _phrases(word: str) -> str:
    """Folding leaves no quotation mark, so no word is taken for an operator."""
    texts = [word, *(link.host + link.path for link in links_of(Document(word))[:1])]
    return " OR ".join(f'"{one}"{"*" * word.endswith("*")}' for both in _spellings(texts) for one in both)


def _key(kind: str, value: str) -> str:
    """A whole value as one word of the index."""
    return kind + hashlib.blake2b(value.strip().strip("<>").casefold().encode(), digest_size=8).hexdigest()


def _name_key(name: str) -> str:
    return _key("name", " ".join(_folded([name], respelled=False)[0].split()))


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._last = dict.fromkeys(_KEYS, 0)
        self._made = time.monotonic()
        self.entries = 0
        """How many rows were indexed. Deleted rows count too, since they stay until the index is dropped."""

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
        with self._lock, database_files.translated(Path("the temporary search index")):
            self._catch_up(tables, table)
            query = f"SELECT rowid FROM {table} WHERE {table} MATCH ? ORDER BY rowid DESC"
            return [key for (key,) in self._connection.execute(query, (expression,))]

    def _catch_up(self, tables: Tables, table: Table) -> None:
        self._connection.execute(
            f"""CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING fts5(
                    subject, text, keys, content = '', columnsize = 0, tokenize = 'ascii')"""
        )
        key = _KEYS[table]
        query = f"SELECT {key}, document FROM {table} WHERE {key} > ? AND document IS NOT NULL ORDER BY 1"
        for rows in batched(tables.connection.execute(query, (self._last[table],)), 5000):
            entries = (entry for some in batched(rows, _FOLDED_AT_ONCE) for entry in _entries(some))
            with self._connection:
                insert = f"INSERT INTO {table} (rowid, subject, text, keys) VALUES (?, ?, ?, ?)"
                self._connection.executemany(insert, entries)
            self._last[table], self.entries = rows[-1][0], self.entries + len(rows)


def _entries(rows: Sequence[tuple[int, bytes]]) -> Iterator[tuple[int, str, str, str]]:
    """The index's rows, for numbered and packed documents."""
    numbers, documents = [number for number, _ in rows], [unpack(packed) for _, packed in rows]
    read = read_all(documents)
    texts, keys = zip(*(_text_and_keys(d, read.get(i)) for i, d in enumerate(documents)), strict=True)
    subjects = _spellings([d.subject for d in documents])
    return zip(numbers, map("".join, subjects), map("".join, _spellings(texts)), keys, strict=True)


def _text_and_keys(d: Document, prose: Prose | None) -> tuple[str, str]:
    prose, recipients = prose or Prose(d.text), recipients_of(d)
    named = _MESSAGE_ID.search(d.headers)  # where a mail that release 1.1 stored has its id
    message_id = d.message_id or (named[1] if named else "")
    texts = [*dict.fromkeys((d.text, prose.own, prose.quoted)), d.sender, d.attachments, message_id]
    texts += (line.partition(": ")[2] for line in recipients.splitlines())
    texts += (link.host + link.path for link in links_of(d, prose))
    texts += map(str, (d.features or {}).values())
    whole = [("id", message_id), ("from", d.sender), *(("to", to) for to in mailboxes(recipients, *HEADERS))]
    keys = [_key(kind, value) for kind, value in whole if value]
    if name := display_name(d.sender):
        keys.append(_name_key(name))
    return " ".join(texts), " ".join(keys)
