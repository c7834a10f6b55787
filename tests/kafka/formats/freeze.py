"""Record a small synthetic label log, and what a replica makes of it.

python -m tests.kafka.formats.freeze

It writes the files of the latest format. Once that is released, they are never written again: a later
format gets files of its own beside them.
"""

import json
import tempfile
from pathlib import Path

from msgspec.structs import replace

from streamnb.data.document import Document
from streamnb.features.sketch import sketch
from streamnb.intake import clock
from streamnb.intake.accounts import addition, removal
from streamnb.intake.parsing import erasure
from streamnb.ledger.entries import AUTOPILOT, Actor, Lapse, Rebuild, Revoke
from streamnb.review.trail import events
from streamnb.storage.wave_rows import WaveRow
from streamnb_consumers.cluster import one_off
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch, encode
from tests.kafka.broker import some_broker
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import Pipeline, eventually
from tests.synthetic import labelled
from tests.traffic.copies import copies

FOLDER = Path(__file__).parent
PROBES = [
    {"id": "spam", "text": "winner claim your free cash prize jackpot bonus voucher casino reward click"},
    {"id": "ham", "text": "sorry late for lunch meeting tomorrow thanks for the notes and agenda"},
]
MAIL = b"From: a@example.com\nSubject: agenda\nContent-Type: text/html\n\n<p>notes for the meeting</p>\n"


def described(x):
    context = [str(value) for value in (x.tenant, x.sent, x.report and "report") if value]
    return " ".join([f"{x.id} {x.label} {x.source} {x.weight} {x.auto}", *context])


def state(service):
    """What must survive: the ledger and the actions, and not the constants of the model."""
    status = service.status()
    rules = [f"{ruling.rule.action} {ruling.id} {ruling.rule.tenant}" for ruling in service.engine.rules()]
    accounts = [f"{one.name} {one.role} {one.tenants}" for one in service.engine.accounts.by_name.values()]
    trail = [f"{one.by} {one.action} {one.detail} {one.id}" for one in events(service.engine, 100)]
    return {
        **{name: kept for name, kept in (("rules", rules), ("accounts", accounts), ("trail", trail)) if kept},
        "model": status.model,
        "parked": status.parked,
        "expired": status.expired,
        "labels": list(map(described, service.engine.labels())),
        "actions": {verdict.id: verdict.action for verdict in service.score(as_records(PROBES))},
    }


def write_every_kind_of_entry(pipeline):
    with pipeline.running(park_hours=1 / 3600) as service:
        service.label(as_records([{"id": "expires", "label": "spam"}]))
        eventually(lambda: service.status().expired)
    service = pipeline.replica()
    service.label(as_records(labelled(80, source="import")))
    service.label(as_records([{"id": id, "label": "ham", "auto": True} for id in ("early", "waiting")]))
    pipeline.send("messages", [{"id": "early", "text": "café at the library"}])
    eventually(lambda: service.status().parked == 1)
    headers = [("content-type", b"message/rfc822"), ("streamnb-id", b"mail"), ("streamnb-label", b"ham")]
    pipeline.send("messages", [MAIL], headers=headers)
    pipeline.watch().wait("receipt", id="mail")
    changes = [{"id": f"m{n}", "label": "spam", "source": "mallory", "weight": 2} for n in range(6)]
    service.label(as_records([*changes, {"id": "m7", "forget": True}]))
    service.order(Revoke(source="mallory"))
    context = {"tenant": "acme", "time": "2026-03-01T14:00:00Z", "report": True}
    service.label(
        as_records([*labelled(3, seed=1, prefix="r", **context), {"id": "late", "label": "spam", **context}])
    )
    own = labelled(3, seed=3, prefix="own", source=AUTOPILOT, auto=True)
    rules = [
        {"action": "deny", "host": "bad.example"},
        {"action": "allow", "sender": "ann", "tenant": "acme"},
    ]
    service.label(as_records([own[0], *({"rule": rule} for rule in rules)]))
    append(pipeline, entries=[Lapse(before=clock.now(), after=clock.now() + 1)])
    *_, early = service.label(as_records(own[1:]))
    append(pipeline, entries=[Lapse(before=0, positions=[early.model])])
    service.order(erasure(id="r0"))
    write_the_rarer_fields(pipeline, service)
    write_tenants_and_edits(service)
    write_a_team(service)
    service.order(Rebuild(by=Actor("root", clock.now())))
    return service


def write_the_rarer_fields(pipeline, service):
    def teach(*records):
        return service.label(as_records(list(records)))

    acme = {"tenant": "acme", "time": "2026-03-01T14:00:00Z"}
    inner = {"text": "claim your prize", "subject": "winner"}
    parts = {"text": "see below", "links": "a.example", "attachments": "image/png a.png", "hidden": "cash"}
    teach(
        {"id": "forward", "parsed_mail": parts | {"forwarded": inner, "limit": "parts"}, "label": "spam"},
        {"id": "wrapper", "parsed_mail": {"text": "a report", "wrapped": inner}, "label": "spam"},
        {"id": "table", "text": "hello", "features": {"karma": 3.0}, "label": "ham", "undo_key": "kept"},
        {"id": "arrives", "label": "ham"},
        {"id": "r1", "forget": True, "report": True, "tenant": "acme"},
        {"id": "m8", "forget": True, "auto": True},
        {"rule": {"action": "allow", "domain": "shop.example", "unauthenticated": True, "source": "ann"}},
        {"rule": {"action": "thresholds", "tenant": "acme", "accept_below": 0.1, "reject_above": 0.9}},
        {"rule": {"action": "thresholds", "tenant": "other", "ham_cost": 99, "review_share": 0.01}},
        {"rule": {"action": "thresholds", "reviews_per_day": 200}},
    )
    service.score(as_records([{"id": id, "text": "lunch today", **acme} for id in ("arrives", "scored")]))
    eventually(lambda: any(label.id == "arrives" for label in service.engine.labels()))
    teach({"id": "scored", "label": "ham"})

    teach(*labelled(1, seed=4, prefix="undone", source="bob", undo_key="k"))
    service.order(Revoke(source="bob", undo_key="k"))
    [one] = teach(*labelled(1, seed=5, prefix="single", source="bob", tenant="acme"))
    service.order(Revoke(source="bob", id=one.id, tenant="acme", position=one.model))
    [previewed, _] = teach(*labelled(2, seed=6, prefix="previewed", source="bob"))
    service.order(Revoke(source="bob", since=1, as_of=previewed.model, parked_before=clock.now()))

    teach(
        *labelled(1, seed=7, prefix="eve", sender="eve"), *labelled(1, seed=8, prefix="gone", tenant="gone")
    )
    service.order(erasure(sender="eve"))
    service.order(erasure(tenant="gone"))
    wave = WaveRow("w1", 5, 5, sketch(Document("join my channel for free coins")), clock.now())
    append(pipeline, entries=[], waves=[wave], revised=True, refusals={"ticket": "the disk is full"})


def write_tenants_and_edits(service):
    def teach(*records):
        return service.label(as_records(list(records)))

    def post(*records):
        return service.score(as_records(list(records)))

    post(*({"id": "7", "tenant": tenant, "text": f"notes on {tenant}"} for tenant in ("chess", "choir")))
    teach({"id": "7", "label": "spam"}, {"id": "7", "tenant": "chess", "label": "ham"})
    teach({"id": "7", "tenant": "choir", "deleted": True})
    post({"id": "8", "tenant": "chess", "text": "minutes of the club"})
    teach({"id": "8", "text": "minutes of the club", "label": "ham"})

    first, _ = post({"id": "edited", "text": "free casino bonus"}, {"id": "edited", "text": "see you"})
    teach({"id": "edited", "label": "spam", "version": first.version}, {"id": "edited", "label": "ham"})
    teach({"id": "edited", "label": "spam", "version": Document("a text that never comes").version()})

    post(*(wave := copies(6)))
    teach({"id": wave[0]["id"], "label": "spam"})

    post(*copies(3, PROBES[1]["text"], "regular", seconds=3600, sender="reg"))
    teach({"id": "told", "text": "claim your prize", "label": "spam", "report": True, "source": "user:reg"})

    # Mail without a tenant is erased by its position.
    minutes = {"text": "minutes", "recipients": "to: left@example.com\n", "message_id": "<1@example.com>"}
    minutes |= {"links": "example.com", "pages": "example.com/minutes", "authenticated": "example.com"}
    minutes |= {"mailing_list": "a.example.com", "authenticated_list": "a.example.com"}
    minutes |= {"replies_to": "<0@example.com>", "hashed": "A" * 16}
    mail = {"parsed_mail": minutes, "label": "ham"}
    teach({"id": "imported", **mail}, {"rule": {"action": "deny", "sender": "trudy"}})
    service.order(erasure(tenant="left@example.com"))
    service.order(erasure(sender="trudy"))
    service.order(erasure(id="r2", tenant="acme"))


def write_a_team(service):
    root, app = Actor("root", clock.now()), Actor("app", clock.now(), "scorer")
    ana = Actor("ana", clock.now(), "moderator", ["chess"])
    changes = [addition(one.name, one.role, one.tenants or ())[0] for one in (root, app, ana)]
    for order in (*changes, removal("root"), Revoke(source="nobody"), erasure(id="unknown")):
        service.order(replace(order, by=root))
    about = {"id": "9", "tenant": "chess"}
    service.score(as_records([about | {"text": "a rude remark", "sender": "rude"}]))
    report = {"label": "spam", "report": True, "source": "user:9"}
    service.label(
        as_records([about | report, {"id": "unknown", **report}, {"id": "10", "deleted": True}]), app
    )
    rule = {"rule": {"action": "deny", "sender": "rude", "tenant": "chess"}}
    service.label(as_records([about | {"label": "spam", "source": "review"}, rule]), ana)
    service.label(as_records([{"id": "8", "forget": True}]), ana)


def append(pipeline, **fields):
    """For what a labeler writes only after a long wait, or on a full disk."""
    pipeline.send("labels", [encode(Batch(version=FORMAT_VERSION, **fields))])


def freeze(pipeline, service, name):
    (FOLDER / f"{name}.jsonl").write_bytes(b"".join(r.value + b"\n" for r in pipeline.records("labels")))
    (FOLDER / f"{name}.expected.json").write_text(json.dumps(state(service), indent=1) + "\n")


def main():
    with (
        some_broker() as servers,
        tempfile.TemporaryDirectory() as folder,
        Pipeline(servers, folder) as pipeline,
    ):
        service = write_every_kind_of_entry(pipeline.create())
        freeze(pipeline, service, f"labels-{FORMAT_VERSION}")
        pages = [record.value.hex() for record in pipeline.records("index")]
        (FOLDER / f"index-{FORMAT_VERSION}.hex").write_text("\n".join(pages) + "\n")
        one_off.shorten(pipeline.settings)
        service.label(as_records(labelled(2, seed=2, prefix="after")))
        freeze(pipeline, service, f"labels-{FORMAT_VERSION}-shortened")


if __name__ == "__main__":
    main()
