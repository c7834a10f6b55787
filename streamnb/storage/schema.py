"""The tables of the file, as migrations. A released migration is never edited: add one after it.

Each ends by setting `user_version`, the last to `files.FORMAT_VERSION`.
"""

from sqlite_utils import Database, Migrations

from streamnb.message import sender_key
from streamnb.storage.documents import unpack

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


# The steps of version 1 are dropped: its features are older, so its ledger is learned afresh anyway.
_VERSION_2 = """
DROP TABLE retired;
DROP INDEX ledger_standing;
-- 1 while the label stands, and NULL while it is in reserve.
ALTER TABLE ledger RENAME COLUMN applied TO stands;
-- The key that the document's sender is looked up by.
ALTER TABLE ledger RENAME COLUMN steps TO sender;
UPDATE ledger SET sender = sender_of(document), stands = stands > 0;
ALTER TABLE ledger ADD COLUMN report INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ledger ADD COLUMN tenant TEXT;
-- When the message was sent, if its record said so. `time` is when it was labelled or scored.
ALTER TABLE ledger ADD COLUMN sent INTEGER;
-- The name of the client's action, by which its labels can be taken back together.
ALTER TABLE ledger ADD COLUMN undo_key TEXT;
CREATE INDEX ledger_by_undo_key ON ledger (source, undo_key) WHERE undo_key IS NOT NULL;
-- For a person's label on a remembered message, that one's verdict: [time, label, action, audit].
ALTER TABLE ledger ADD COLUMN scored TEXT;
UPDATE ledger SET scored = (
    SELECT json_array(recent.time, recent.label, action, json(iif(audit, 'true', 'false')))
    FROM recent WHERE recent.id = ledger.id AND recent.time <= ledger.time
) WHERE NOT auto AND id IN (SELECT id FROM recent);
CREATE INDEX ledger_scored ON ledger (position, id, tenant, label, source, time, report, scored)
    WHERE scored IS NOT NULL;
DROP INDEX ledger_by_id;
CREATE INDEX ledger_by_id ON ledger (id, tenant);
CREATE INDEX ledger_standing ON ledger (position, label, weight, sketch, source, stands) WHERE stands;
CREATE INDEX ledger_reports ON ledger (source, time, label, id, tenant, report) WHERE report;
CREATE INDEX ledger_by_sender ON ledger (sender) WHERE sender IS NOT NULL;
CREATE INDEX ledger_by_tenant ON ledger (tenant, stands) WHERE tenant IS NOT NULL;

-- What the labels added to the layers.
CREATE TABLE lessons (
    key INTEGER PRIMARY KEY,  -- 4 times the label's position, plus 1 to 3 for the replays that it caused
    replayed INTEGER,         -- in a replay, the position of the label that took the step
    active INTEGER NOT NULL,  -- whether it is in the tables: its label stands, and so does the replayed one
    taught BLOB NOT NULL
);
CREATE INDEX lessons_by_replayed ON lessons (replayed) WHERE replayed IS NOT NULL;

-- What became of a checkpoint's lessons after it was taken. The next checkpoint erases these rows.
CREATE TABLE amendments (
    position INTEGER NOT NULL,  -- of the lesson's label
    amended INTEGER NOT NULL,   -- the position at which it was added or subtracted
    sign INTEGER NOT NULL,
    label TEXT NOT NULL,
    taught BLOB NOT NULL,
    document BLOB NOT NULL
);

-- Each source's latest rule for each subject. The latest of them all is in force.
CREATE TABLE rules (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL,  -- the subject, such as "domain example.org"
    tenant TEXT,
    source TEXT NOT NULL,
    sender TEXT,
    time INTEGER NOT NULL,
    rule TEXT NOT NULL
);
CREATE INDEX rules_by_id ON rules (id, tenant);

ALTER TABLE parked ADD COLUMN report INTEGER NOT NULL DEFAULT 0;
ALTER TABLE parked ADD COLUMN tenant TEXT;
ALTER TABLE parked ADD COLUMN sent INTEGER;
ALTER TABLE parked ADD COLUMN undo_key TEXT;

-- Beside the actions, "audit" counts the verdicts that were drawn for the audit sample.
INSERT INTO activity SELECT time / 60000, 'audit', count(*) FROM recent WHERE audit GROUP BY 1;

ALTER TABLE recent ADD COLUMN tenant TEXT;
ALTER TABLE recent ADD COLUMN sent INTEGER;
ALTER TABLE recent ADD COLUMN given TEXT;
ALTER TABLE recent ADD COLUMN sender TEXT;
ALTER TABLE recent ADD COLUMN vouched INTEGER;
ALTER TABLE recent ADD COLUMN by_model INTEGER NOT NULL DEFAULT 1;
UPDATE recent SET sender = sender_of(document), vouched = 0 WHERE document IS NOT NULL;
CREATE INDEX recent_by_tenant ON recent (tenant) WHERE tenant IS NOT NULL;

-- The position in the label log at which the message got its action. A revision changes both.
ALTER TABLE recent ADD COLUMN model INTEGER NOT NULL DEFAULT 0;
ALTER TABLE recent ADD COLUMN wave TEXT;
ALTER TABLE recent ADD COLUMN sketch BLOB;
CREATE INDEX recent_by_wave ON recent (wave, action) WHERE wave IS NOT NULL;

CREATE TABLE waves (
    id TEXT PRIMARY KEY,
    copies INTEGER NOT NULL,
    senders INTEGER NOT NULL,
    sample BLOB NOT NULL,   -- the sketches of a few of its copies
    sent INTEGER NOT NULL,  -- when its latest copy was sent,
    time INTEGER NOT NULL   -- and when that was saved
);
CREATE INDEX waves_by_time ON waves (time);

-- Changes whose effect on remembered messages is still to be worked out. storage/revisions.py has the fields.
CREATE TABLE causes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    position INTEGER NOT NULL,
    reason TEXT NOT NULL,
    detail BLOB NOT NULL,
    id TEXT,
    tenant TEXT,
    sender TEXT,
    above INTEGER NOT NULL,
    below INTEGER NOT NULL
);
CREATE INDEX causes_to_sweep ON causes (number) WHERE kind IN ('rule', 'revocation');

-- The feed of verdicts that have changed.
CREATE TABLE revisions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    was TEXT NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    tenant TEXT,
    sender TEXT,
    time INTEGER NOT NULL
);

-- Hashes of what was erased, so that a verdict from before then is not remembered again from Kafka.
CREATE TABLE erasures (key TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;

PRAGMA user_version = 2
"""


def _run(db: Database, script: str) -> None:
    for statement in script.split(";\n"):
        db.execute(statement)


@migrations()
def version_1(db: Database) -> None:
    _run(db, _VERSION_1)


@migrations()
def version_2(db: Database) -> None:
    db.conn.create_function("sender_of", 1, lambda document: sender_key(unpack(document).sender))
    _run(db, _VERSION_2)
