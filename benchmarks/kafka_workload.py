"""The synthetic records of the fault run, and what must come of them."""

from collections import defaultdict
from dataclasses import dataclass, field

from streamnb.ledger.entries import Erase, Rebuild, Revoke
from streamnb_consumers.log.log_records import Item
from tests.synthetic import OTHER, labelled

TENANTS = 20
LABELS_PER_RULE = 50
MESSAGES_PER_WAVE, COPIES = 500, 20
SECRET = "xylophonequartz"


@dataclass
class Workload:
    pairs: list = field(default_factory=list)
    """The kind of topic and the record, in sending order."""
    rows: dict = field(default_factory=lambda: defaultdict(list))
    """For each labelled id, the label, tenant and report of each row that the ledger must have."""
    rules: dict = field(default_factory=dict)
    """The action that must be in force for each tenant and host."""
    copies: list = field(default_factory=list)
    """The ids in waves. One of each wave is labelled spam, so all must end as rejected."""


def workload(chance, messages, labels, other):
    """Every label has only an id. Some come before their message, and a third go by way of the `other`
    topic and not `feedback`. A fifth are corrected at once: a plain repeat would be harmless, but these
    would then flip twice. A quarter are reports, and half of the messages have a tenant.
    """
    records, made, timed = labelled(messages, seed=chance.getrandbits(32)), Workload(), []
    for moment, record in enumerate(records):
        repeats = 30 if moment % 4 == 0 else 1  # the labeler must fetch the long ones
        record["tenant"] = f"t{chance.randrange(TENANTS)}" if chance.random() < 0.5 else None
        text, sender = " ".join([record["text"]] * repeats), f"s{chance.randrange(messages // 10)}"
        message = {"id": record["id"], "text": text, "sender": sender, "tenant": record["tenant"]}
        timed.append((moment, "messages", message))
    corrected = labels // 6
    for number, moment in enumerate(chance.sample(range(messages), labels - corrected)):
        id, label, tenant = (records[moment][name] for name in ("id", "label", "tenant"))
        topic, moment = chance.choice(["feedback", "feedback", other]), moment + chance.randint(-500, 3000)
        report = chance.random() < 0.25
        source = f"user:{chance.randrange(200)}" if report else "mod"
        for given in [OTHER[label], label] if number < corrected else [label]:
            timed.append((moment, topic, {"id": id, "label": given, "source": source, "report": report}))
            made.rows[id].append((given, tenant, report))
    for number in range(labels // LABELS_PER_RULE):
        rule = {"host": f"h{number}.example", "tenant": chance.choice([None, "t0", "t1"])}
        moment, actions = chance.randrange(messages), chance.sample(["allow", "deny"], 2)
        timed += [(moment, "feedback", {"rule": rule | {"action": action}}) for action in actions]
        made.rules[rule["tenant"], rule["host"]] = actions[-1]
    for number in range(messages // MESSAGES_PER_WAVE):
        moment, text = chance.randrange(messages), " ".join(f"{chance.getrandbits(32):x}" for _ in range(12))
        ids = [f"wave{number}-{n}" for n in range(COPIES)]
        made.copies += ids
        timed += [
            (moment + 10 * n, "messages", {"id": id, "text": f"{text} w.example", "sender": id})
            for n, id in enumerate(ids)
        ]
        timed.append((moment + chance.randrange(20 * COPIES), "feedback", {"id": ids[0], "label": "spam"}))
        made.rows[ids[0]].append(("spam", None, False))
    made.pairs = [(topic, record) for _, topic, record in sorted(timed, key=lambda item: item[0])]
    return made


def upkeep(number):
    """What an operator does in one step: labels, and the requests that follow them."""
    poison = labelled(20, seed=number, prefix=f"poison{number}-", source="mallory")
    private = [{"id": f"private{number}", "text": f"{SECRET} {number}", "label": "ham", "sender": "eve"}]
    labels, order = [
        ([record | {"label": OTHER[record["label"]]} for record in poison], Revoke(source="mallory")),
        (private, Erase(sender="eve", time=0)),
        ([], Rebuild()),
    ][number % 3]
    return labels, [Item(order=order), Item(shorten=True)]
