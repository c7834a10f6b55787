"""Write the frozen files of the current format: `python -m tests.formats.write`.

Run it once for each new format version. The files of a released version are never written again.
"""

import json
import random
from pathlib import Path

import msgspec

from streamnb import Filter
from streamnb.data.accounts import Account
from streamnb.data.settings import KEEP_EVERYTHING
from streamnb.intake.accounts import hash_of
from streamnb.ledger.entries import AccountChange
from streamnb.storage.database_files import FORMAT_VERSION
from tests import synthetic
from tests.traffic.copies import START, copies

# Letters and emoji from Unicode 15, 15.1 and 16, which Python 3.11 does not know and later ones do.
NEW_CHARACTERS = "\U0001e030\U0001e031 \U0001fae8 \U0002ebf0 \ua7cb\u1c89 \U0001ccd6\U0001ccd7"
MAIL = b"From: a@example.org\nSubject: cheap pills\nContent-Type: text/html\n\n<a href=http://x.example>win</a>\n"
ACCOUNT = Account("ana", "moderator", ["room"], START)

KINDS = {
    "spam": {"memory": 1},
    "multiclass": {"memory": 1, "multiclass": True},
    "multinomial": {"model": "multinomial"},
    "bernoulli": {"model": "bernoulli"},
    "complement": {"model": "complement"},
    "mixed": {"model": "mixed"},
}


def content(record, kind):
    if kind != "mixed":
        return record
    chance = random.Random(record["text"])
    age = chance.randint(20, 50) + 15 * (record["label"] == "ham")
    return {**record, "text": None, "features": {"age": age / 3, "first": record["text"][0]}}


def add_context(spam_filter):
    """Tenants, reports, rules, waves, edits, erasures and an account. Returns the probes that show them."""
    ham = synthetic.labelled(3, seed=2, spam_share=0, prefix="junked")
    spam_filter.run({**r, "label": "spam", "tenant": "ann", "sender": "news@example.org"} for r in ham[:2])
    spam_filter.run([{**ham[2], "label": "spam", "report": True, "source": "user:bob"}])
    spam_filter.rule("deny", host="bad.example", source="admin")
    spam_filter.rule("thresholds", tenant="ann", accept_below=0.01, reject_above=0.6)
    spam_filter.run(synthetic.unlabelled(synthetic.labelled(100, seed=3, prefix="traffic")))
    spam_filter.run(copies(8, tenant="room"))
    spam_filter.learn(label="spam", id="copy7", source="mod")
    spam_filter.learn("a text to erase", "ham", sender="gone@example.org")
    spam_filter.rule("deny", sender="gone@example.org")
    spam_filter.erase(sender="gone@example.org")
    for text, label in (("see you at lunch", "ham"), ("claim your prize", "spam")):
        spam_filter.score(text, id="edited", tenant="room")
        spam_filter.learn(label=label, id="edited")
    spam_filter._engine.order(AccountChange(name="ana", account=ACCOUNT, token_hash=hash_of("ana's token")))
    return [
        {"id": "tenant", "text": ham[0]["text"], "tenant": "ann", "sender": "news@example.org"},
        {"id": "reported", "text": ham[2]["text"]},
        {"id": "banned", "text": "hello", "sender": "gone@example.org"},
        {"id": "edited", "text": "see you at lunch", "tenant": "room"},
        {"id": "denied", "text": "see bad.example"},
        *copies(1, prefix="late", tenant="room"),
    ]


def write(folder, kind):
    """A closed database; and for the default model also a snapshot, whose checkpoint is behind its ledger."""
    path = folder / f"{kind}.db"
    records = [content(record, kind) for record in synthetic.labelled(60, source="team")]
    probes = [content(record, kind) for record in synthetic.labelled(5, seed=1, prefix="probe")]
    if kind != "mixed":
        records += [{"text": NEW_CHARACTERS, "label": "ham"}, {"raw_b64": MAIL, "label": "spam", "weight": 2}]
        probes += [{"id": "new", "text": f"win {NEW_CHARACTERS}"}]
    probes = [{name: value for name, value in probe.items() if name != "label"} for probe in probes]
    with Filter(path, **KINDS[kind]) as spam_filter:
        spam_filter.run(records)
    if kind == "spam":
        with Filter(path, autopilot=True) as spam_filter:
            probes += add_context(spam_filter)
    with Filter(path) as spam_filter:
        spam_filter.run({**r, "label": synthetic.OTHER[r["label"]], "source": "vandal"} for r in records[:3])
        spam_filter.run([{"id": "m5", "forget": True}, {"id": "early", "label": "spam"}])
        verdicts, status = spam_filter.run(probes), spam_filter.status()
        if kind == "spam":
            spam_filter.snapshot(folder / "spam.snapshot")
        expected = {"labels": status.labels, "model": status.model, "digest": status.digest}
        expected |= {"probes": probes, "verdicts": verdicts, "revisions": spam_filter.revisions().revisions}
    with Filter(path, readonly=True) as reader:
        reader.snapshot(scratch := folder / "scratch")
    with Filter(scratch, **KEEP_EVERYTHING) as copy:
        copy.rebuild()
        expected["rebuilt"] = copy.status().digest
    scratch.unlink()
    (folder / f"{kind}.json").write_text(json.dumps(msgspec.to_builtins(expected)) + "\n")


if __name__ == "__main__":
    (version := Path(__file__).with_name(f"v{FORMAT_VERSION}")).mkdir()
    for name in KINDS:
        write(version, name)
