"""The tables of the file, as migrations. A released migration is never edited: add one after it.

Each ends by setting `user_version`, the last to `database_files.FORMAT_VERSION`.
The comments in a released migration describe that release, and later migrations change some of its columns.
"""

from sqlite_utils import Database, Migrations

from streamnb.storage.documents import unpack
from streamnb.text.senders import sender_hash, sender_key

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


_MESSAGE = """
    number INTEGER PRIMARY KEY {},
    id TEXT NOT NULL,
    tenant TEXT,
    version TEXT NOT NULL,
    time INTEGER NOT NULL,
    label TEXT,
    action TEXT NOT NULL,
    decided_by TEXT,
    score REAL NOT NULL,
    confidence REAL NOT NULL,
    audit INTEGER NOT NULL,
    model INTEGER NOT NULL,
    given TEXT,
    given_by TEXT,
    revised_at INTEGER,
    held INTEGER,
    deleted INTEGER,
    wave TEXT,
    sent INTEGER,
    sender TEXT,
    vouched INTEGER,
    location TEXT,
    key INTEGER,
    sketch BLOB,
    readings BLOB,
    document BLOB
"""
"""The columns of `recent` and `edited`. storage/remembered.py describes them."""

_VERSION_3 = f"""
-- A hash of the text that the label is on.
ALTER TABLE ledger ADD COLUMN version TEXT NOT NULL DEFAULT '';
-- Which of the message's labelled texts that is: 0 for the first.
ALTER TABLE ledger ADD COLUMN edit INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ledger ADD COLUMN wave TEXT;
-- For a label that names no tenant and so teaches everyone, the tenant whose message it is on.
ALTER TABLE ledger ADD COLUMN owner TEXT;
-- For a report, whether its source had a good reputation as a sender.
ALTER TABLE ledger ADD COLUMN regular INTEGER NOT NULL DEFAULT 0;
-- For a report, whether a scorer passed it on.
ALTER TABLE ledger ADD COLUMN relayed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE parked ADD COLUMN relayed INTEGER NOT NULL DEFAULT 0;
DROP INDEX ledger_standing;
CREATE INDEX ledger_standing ON ledger (position, label, weight, sketch, source, report, tenant, stands)
    WHERE stands;
UPDATE ledger SET version = version_of(document);
DROP INDEX ledger_by_id;
CREATE INDEX ledger_by_id ON ledger (id, tenant, edit);
CREATE INDEX ledger_edits ON ledger (id, version, tenant, edit) WHERE edit;
DROP INDEX ledger_scored;
CREATE INDEX ledger_scored ON ledger (position, id, tenant, label, source, time, report, scored, version)
    WHERE scored IS NOT NULL;
CREATE INDEX ledger_standing_reports ON ledger (position, id, tenant, version, label, report, stands)
    WHERE report AND stands;
ALTER TABLE parked ADD COLUMN version TEXT;

-- A sender's key now ignores letter case and the form of an address. A rule on a sender has a hash as its id.
UPDATE ledger SET sender = sender_of(document) WHERE sender IS NOT NULL;
UPDATE recent SET sender = coalesce(sender_of(document), key_of(sender)) WHERE sender IS NOT NULL;
UPDATE revisions SET sender = key_of(sender) WHERE sender IS NOT NULL;
UPDATE rules SET id = hash_of(sender), sender = key_of(sender) WHERE sender IS NOT NULL;

-- The latest version of each message. What was waiting for a moderator is held from now on.
CREATE TABLE messages ({_MESSAGE.format("AUTOINCREMENT")});
INSERT INTO messages SELECT
    number, id, tenant, version_of(document), time, label, action,
    CASE WHEN by_model AND given IS NULL THEN 'score' END, score, confidence, audit, model, given, NULL, NULL,
    CASE WHEN action = 'review' THEN 1000 * strftime('%s') END, NULL,
    wave, sent, sender, vouched, location, NULL, sketch, NULL, document
FROM recent;
DROP TABLE recent;
ALTER TABLE messages RENAME TO recent;
CREATE INDEX recent_by_id ON recent (id, tenant);
CREATE INDEX recent_to_review ON recent (confidence) WHERE action = 'review';
CREATE INDEX recent_to_audit ON recent (time) WHERE audit;
CREATE INDEX recent_by_tenant ON recent (tenant) WHERE tenant IS NOT NULL;
CREATE INDEX recent_by_wave ON recent (wave, action) WHERE wave IS NOT NULL;
CREATE INDEX recent_held ON recent (held, number, action) WHERE held > 0;
CREATE INDEX recent_by_key ON recent (key) WHERE key IS NOT NULL;
CREATE INDEX recent_tombstoned ON recent (number) WHERE key IS NOT NULL AND location IS NULL;
-- storage/record_keys.py explains this trigger and the table `displaced`.
CREATE TRIGGER key_reused AFTER INSERT ON recent WHEN new.key IS NOT NULL BEGIN
    UPDATE recent SET key = NULL WHERE key = new.key AND location IS NOT NULL AND number != new.number; --
END;

-- Kafka keys whose message was decided again, so that they may still be on an old route.
CREATE TABLE displaced (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    key INTEGER NOT NULL,
    was TEXT NOT NULL,
    -- The record's location if the same record was decided twice, and NULL after an edit.
    repeated TEXT,
    time INTEGER NOT NULL
);

-- The earlier versions of remembered messages. The trigger makes a new row of `recent` replace the old one.
CREATE TABLE edited ({_MESSAGE.format("")});
CREATE INDEX edited_by_id ON edited (id, tenant, version);
CREATE TRIGGER scored_again BEFORE INSERT ON recent
WHEN EXISTS (SELECT 1 FROM recent WHERE id = new.id AND tenant IS new.tenant) BEGIN
    INSERT INTO edited SELECT * FROM recent
        WHERE id = new.id AND tenant IS new.tenant AND version != new.version AND deleted IS NULL; --
    INSERT INTO displaced SELECT NULL, key, action, iif(location = new.location, location, NULL), new.time
        FROM recent WHERE id = new.id AND tenant IS new.tenant
        AND key = new.key AND action != new.action; --
    DELETE FROM recent WHERE id = new.id AND tenant IS new.tenant; --
END;

-- The new form of `causes`. storage/revisions.py describes the columns.
CREATE TABLE pending (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    position INTEGER NOT NULL,
    reason TEXT NOT NULL,
    spam INTEGER,
    sketch BLOB,
    id TEXT,
    version TEXT,
    wave TEXT,
    above INTEGER NOT NULL,
    last INTEGER NOT NULL,
    time INTEGER NOT NULL
);
-- A pending label becomes an undo at position 0, which has its copies scored again whichever way they move.
INSERT INTO pending SELECT
    number, CASE kind WHEN 'rule' THEN 'rules' WHEN 'label' THEN 'undo'
        WHEN 'revocation' THEN kind ELSE 'check' END,
    CASE kind WHEN 'label' THEN 0 ELSE position END, reason,
    NULL, CASE kind WHEN 'label' THEN detail END, id, NULL,
    CASE kind WHEN 'wave' THEN CAST(detail AS TEXT) END, 0, (SELECT coalesce(max(number), 0) FROM recent),
    1000 * strftime('%s')
FROM causes;
DROP TABLE causes;
ALTER TABLE pending RENAME TO causes;
CREATE INDEX causes_to_sweep ON causes (number) WHERE kind IN ('rules', 'revocation');

-- A label on one copy now decides its whole wave. Earlier labels get a wave and an owner only where
-- their message is still remembered.
UPDATE ledger SET wave = (SELECT wave FROM recent WHERE id = ledger.id AND version = ledger.version)
WHERE NOT auto AND id IN (SELECT id FROM recent WHERE wave IS NOT NULL);
UPDATE ledger SET owner = (SELECT tenant FROM recent WHERE id = ledger.id AND version = ledger.version)
WHERE tenant IS NULL AND id IN (SELECT id FROM recent WHERE tenant IS NOT NULL);
UPDATE causes SET wave = (SELECT wave FROM recent WHERE recent.id = causes.id) WHERE id IS NOT NULL;

ALTER TABLE revisions ADD COLUMN decided_by TEXT;
ALTER TABLE revisions ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE revisions ADD COLUMN message_id TEXT;

-- By a hash of the sender: how many of its accepted messages count, and when the last of those was sent.
CREATE TABLE tenure (sender INTEGER PRIMARY KEY, points INTEGER NOT NULL, sent INTEGER NOT NULL);

-- Hashes: of an address or a thread, of the user who has written to it, and of that mail's recipient.
CREATE TABLE correspondents (
    number INTEGER PRIMARY KEY,
    tie INTEGER NOT NULL,
    user INTEGER NOT NULL,
    person INTEGER NOT NULL,
    UNIQUE (tie, user, person)
);

-- How many verdicts of each action their score decided, by hour since the epoch and nearest whole score.
CREATE TABLE scores (
    hour INTEGER NOT NULL,
    action TEXT NOT NULL,
    score INTEGER NOT NULL,
    verdicts INTEGER NOT NULL,
    PRIMARY KEY (hour, action, score)
) WITHOUT ROWID;

CREATE INDEX erasures_by_time ON erasures (time);

-- storage/account_rows.py and storage/trail_rows.py describe the columns of these two.
CREATE TABLE accounts (name TEXT PRIMARY KEY, account BLOB, token_hash TEXT) WITHOUT ROWID;

CREATE TABLE trail (
    number INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    "by" TEXT NOT NULL,
    action TEXT NOT NULL,
    turn INTEGER NOT NULL,  -- its place among the events of this actor and action
    detail TEXT NOT NULL,
    source TEXT,
    id TEXT,
    tenant TEXT,
    version TEXT,
    sender TEXT
);
CREATE INDEX trail_by_actor ON trail ("by", action, turn);
CREATE INDEX trail_by_id ON trail (id);

PRAGMA user_version = 3
"""


def _run(db: Database, script: str) -> None:
    """`executescript` would commit. Inside a trigger, "; --" ends a line so that it is not split there."""
    for statement in script.split(";\n"):
        db.execute(statement)


def _sender_of(document: bytes | None) -> str | None:
    return sender_key(unpack(document).sender) if document else None


@migrations()
def version_1(db: Database) -> None:
    _run(db, _VERSION_1)


@migrations()
def version_2(db: Database) -> None:
    db.conn.create_function("sender_of", 1, _sender_of)
    _run(db, _VERSION_2)


@migrations()
def version_3(db: Database) -> None:
    db.conn.create_function("version_of", 1, lambda document: unpack(document).version() if document else "")
    db.conn.create_function("sender_of", 1, _sender_of)
    db.conn.create_function("key_of", 1, sender_key)
    db.conn.create_function("hash_of", 1, sender_hash)
    _run(db, _VERSION_3)
