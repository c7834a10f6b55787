"""An old SQLite works or is refused by name. The current library stands in for it."""

import sqlite3
from contextlib import closing

import pytest

from streamnb import DatabaseError, Filter
from streamnb.storage import database_files


def pretend(monkeypatch, version, variables):
    def connect(*arguments, real=sqlite3.connect, **options):
        connection = real(*arguments, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, variables)
        connection.create_function("iif", 3, lambda *_: 1 / 0)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    monkeypatch.setattr(sqlite3, "sqlite_version", version)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))


@pytest.mark.parametrize("version", ["3.26.0", "3.31.1"])
def test_one_without_iif_is_given_it(db, monkeypatch, version):
    pretend(monkeypatch, version, 32_766)
    with Filter(db, memory=1) as spam_filter:
        assert spam_filter.learn("hello", "ham").result == "learned"
    with closing(database_files.connect(db)) as connection:
        query = "SELECT iif(1, 'a', 'b'), iif(0, 'a', 'b'), iif(NULL, 'a', NULL)"
        assert connection.execute(query).fetchone() == ("a", "b", None)


@pytest.mark.parametrize(("version", "variables"), [("3.25.3", 32_766), ("3.26.0", 999)])
def test_one_that_cannot_do_the_work_is_named_and_touches_nothing(db, monkeypatch, version, variables):
    Filter(db, memory=1).close()
    before = {path: path.read_bytes() for path in db.parent.iterdir()}
    pretend(monkeypatch, version, variables)
    for path, readonly in ((db, False), (db, True), (db.with_name("new.db"), False)):
        with pytest.raises(DatabaseError, match=f"SQLite {version} .*={variables}, .* needs 3.26 or later"):
            Filter(path, readonly=readonly)
    assert {path: path.read_bytes() for path in db.parent.iterdir()} == before
