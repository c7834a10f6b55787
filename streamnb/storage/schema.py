"""The tables of the file, as migrations. A released migration is never edited: add one after it.

Each ends by setting `user_version`, the last to `files.FORMAT_VERSION`.
"""

from sqlite_utils import Database, Migrations

migrations = Migrations("streamnb")

_VERSION_1 = """
-- Settings fixed at creation, counters, and positions in input streams, by name.
CREATE TABLE meta (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

-- One row for each label that stands, or that would stand again if another were revoked.
CREATE TABLE ledger (
    position INTEGER PRIMARY KEY,  -- in the label log
    id TEXT NOT NULL,
    label TEXT NOT NULL,
    source TEXT NOT NULL,
    time INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    auto INTEGER NOT NULL,
    belief REAL,      -- the probability that a ready model gave this label just before it came
    applied INTEGER,  -- the position at which it entered the tables, or NULL while it is not in them
    steps BLOB,
    sketch BLOB NOT NULL,
    document BLOB NOT NULL
);
CREATE INDEX ledger_by_id ON ledger (id);
CREATE INDEX ledger_by_source ON ledger (source, time, belief, applied, label, auto);
CREATE INDEX ledger_standing ON ledger (label, position, applied, sketch) WHERE applied IS NOT NULL;

-- Labels that the checkpoint holds and the tables no longer do. The next checkpoint erases them.
CREATE TABLE retired (
    applied INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    label TEXT NOT NULL,
    weight INTEGER NOT NULL,
    steps BLOB NOT NULL,
    document BLOB NOT NULL
);

-- The tables, in compressed pieces. meta names the generation that is complete.
CREATE TABLE checkpoint (
    generation INTEGER NOT NULL,
    piece INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (generation, piece)
);

-- Labels that wait for their message.
CREATE TABLE parked (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    label TEXT NOT NULL,
    source TEXT NOT NULL,
    time INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    auto INTEGER NOT NULL
);
CREATE INDEX parked_by_id ON parked (id);
CREATE INDEX parked_by_time ON parked (time);

-- Recently scored messages, oldest first.
CREATE TABLE recent (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    label TEXT,
    action TEXT NOT NULL,
    score REAL NOT NULL,
    confidence REAL NOT NULL,
    audit INTEGER NOT NULL,
    location TEXT,
    document BLOB
);
CREATE INDEX recent_to_review ON recent (confidence) WHERE action = 'review';
CREATE INDEX recent_to_audit ON recent (time) WHERE audit;

-- How many verdicts of each action were given in each minute since the epoch.
CREATE TABLE activity (
    minute INTEGER NOT NULL,
    action TEXT NOT NULL,
    verdicts INTEGER NOT NULL,
    PRIMARY KEY (minute, action)
) WITHOUT ROWID;

PRAGMA user_version = 1
"""


@migrations()
def version_1(db: Database) -> None:
    for statement in _VERSION_1.split(";\n"):
        db.execute(statement)
