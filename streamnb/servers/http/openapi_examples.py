"""A request and an answer for each route, by its handler's name. Tests hold them to the routes' types."""

from typing import Any

_TIME, _LATER = "2026-03-01T14:00:00Z", "2026-03-01T15:00:00Z"
_TEXT = "win a prize"
_WHOSE = {"id": "m1", "tenant": "ann"}
_NAMED = _WHOSE | {"version": "d2298958984e6f96b1abfb64"}
_MESSAGE = _WHOSE | {"text": _TEXT}
_RULE = {"action": "deny", "host": "bad.example", "source": "mod-7"}
_NEW_ACCOUNT = {"name": "ana", "role": "moderator", "tenants": ["ann"]}

REQUESTS: dict[str, Any] = {
    "score": _MESSAGE,
    "labels": _NAMED | {"label": "ham", "source": "mod-7"},
    "explain": _MESSAGE,
    "desk": {"desk": "ana-1", "claim": [_NAMED]},
    "draft": _MESSAGE,
    "rule": _RULE,
    "revoke": {"source": "mod-7", "dry_run": True},
    "preview_rule": _RULE,
    "erase": _WHOSE,
    "add_user": _NEW_ACCOUNT,
    "remove_user": {"name": "ana"},
}


def _record(kind: str, **fields: object) -> dict[str, object]:
    return {"type": kind, **fields}


_ODDS = {"label": "spam", "action": "review", "score": 2.2, "decided_by": "score"}
_VERDICT = _record(
    "verdict", **_NAMED, **_ODDS, probabilities={"ham": 0.1, "spam": 0.9}, ready=True, model=412
)
_EXPLAINED = _VERDICT | {
    "clues": [
        {"text": "prize", "field": "text", "contribution": 1.9, "spans": [[6, 11]]},
        {"text": "everything else", "field": "other", "contribution": 0.3},
    ],
    "teachers": [
        _NAMED | {"id": "m0", "label": "spam", "source": "ana", "similarity": 1.0, "excerpt": _TEXT}
    ],
}
_LISTED = _NAMED | {"time": _TIME, "excerpt": _TEXT}
_MATCH = _record("match", **_LISTED, subject="", sender="eve", action="review")
_LABELS = {"ham": 260, "spam": 152}
_ITEM = _LISTED | {"subject": "", "audit": False, "verdict": _VERDICT, "copies": [], "held_until": _LATER}
_QUEUE = _record(
    "queue",
    items=[_ITEM | {"held": 0, "reporters": 2, "appeal": False}],
    uncertain=1,
    waves=0,
    reported=1,
    audits=0,
    labels=_LABELS,
    multiclass=False,
    unready=None,
    autopilot=False,
    remembered=5120,
    reviews_left=None,
    claimed=0,
    lost=[],
)
_VIEW = _record(
    "message",
    **_NAMED,
    document={"text": _TEXT},
    verdict=_EXPLAINED,
    scored=None,
    labels=[],
    cuts={},
    edited_to=None,
    versions=[],
)
_AUDIT = {"rate": 0.02, "low": 0.006, "high": 0.07, "labelled": 100}
_ERRORS = {"start": _TIME, "end": _LATER, "audit": _AUDIT, "complaints": 8, "complaint_rate": 0.0016}
_SOURCE = {
    "source": "mod-7",
    "labels": 60,
    "standing": 60,
    "auto": 0,
    "judged": 60,
    "disagreed": 41,
    "reports": 0,
}
_COMPARED = {"compared": 60, "contradicted": 57}
_STATUS = _record(
    "status",
    labels=_LABELS,
    ready=True,
    model=412,
    checkpoint=412,
    checkpoint_age=0.0,
    parked=0,
    expired=0,
    remembered=5120,
    digest="5f0c2a41d7e3b698" * 4,
    settings={"model": "default", "multiclass": False, "memory": 64, "window": 100_000, "alpha": 1.0},
)
_ACCOUNT = _record("account", **_NEW_ACCOUNT, created=_TIME)
_REPORTED = {"reporters": {"spam": 1}, "sources": ["user:7"], "moderated": None, "handled": False}

ANSWERS: dict[str, Any] = {
    "score": _VERDICT,
    "labels": _record(
        "receipt", id="m1", result="learned", model=413, label="ham", score_before=2.2, score_after=-1.4
    ),
    "explain": _EXPLAINED,
    "queue": _QUEUE,
    "desk": _QUEUE,
    "reports": _record("reports", messages=[_LISTED | _REPORTED]),
    "reporter": _record("reporter", source="user:7", reports=5, confirmed=3, overruled=1, heard=True),
    "message": _VIEW
    | {"scored": {"time": _TIME, **_ODDS, "revised": None, "revised_by": None, "held_until": _LATER}},
    "draft": _VIEW,
    "revisions": _record(
        "revisions",
        revisions=[
            _record(
                "revision",
                **_NAMED,
                was="accept",
                action="reject",
                reason="a near-copy was labelled spam",
                decided_by="copy",
            )
        ],
        cursor=1,
        missed=0,
    ),
    "search": _record("matches", matches=[_MATCH]),
    "like": _record("matches", matches=[_MATCH | {"id": "m2", "similarity": 0.9}]),
    "rules": _record("rules", rules=[_RULE]),
    "rule": _record("receipt", id="host bad.example", result="learned", model=413),
    "preview_rule": _record("rule_preview", checked=2000, matches=14, warning=None),
    "tenants": _record(
        "tenants", tenants=[{"tenant": "ann", "labels": 12, "rules": 1, "messages": 340}], total=1
    ),
    "sources": _record(
        "sources",
        sources=[_SOURCE | _COMPARED | {"parked": 0, "rules": 0, "last": _TIME, "stands_out": True}],
        total=1,
    ),
    "source": _record(
        "source",
        source="mod-7",
        step_seconds=60,
        steps=[{"start": _TIME, "labels": 60, **_COMPARED}],
        suspect_since=_TIME,
    ),
    "dashboard": _record(
        "dashboard",
        step_minutes=60,
        volume=[{"start": _TIME, "accept": 3900, "review": 100, "reject": 1000}],
        errors=[_ERRORS],
        overall=_ERRORS,
        alarms=[{"signal": "source", "since": _TIME, "before": 0.05, "after": 0.95, "source": "mod-7"}],
        watched=["source", "audit", "complaints", "review", "reject", "unfamiliar"],
        caveats=[],
        reports={"spam": 8},
        autopilot=None,
        reviewer={"labels": 90, "checked": 32, "agreed": 30},
        losses={
            "since": _TIME,
            "reviews": 96,
            "spam_delivered": {"estimate": 41, "low": 18, "high": 138},
            "ham_lost": {"estimate": 4, "low": 0, "high": 34},
        },
    ),
    "revoke": _record(
        "revocation",
        source="mod-7",
        removed=60,
        restored=4,
        model=412,
        dry_run=True,
        checked=2000,
        changes=[],
        preview="412-1-9c41d7e3b6985f0a",
    ),
    "erase": _record("erasure", labels=1, messages=1, model=413),
    "rebuild": _STATUS,
    "me": _record("caller", **_NEW_ACCOUNT),
    "users": _record("accounts", accounts=[_ACCOUNT]),
    "add_user": _ACCOUNT | {"token": "snb_" + "5f0c2a41d7e3b698" * 3},
    "remove_user": _ACCOUNT,
    "audit": _record(
        "events",
        events=[
            _record("event", number=9, time=_TIME, by="ana", action="label", detail="ham: learned", **_NAMED)
        ],
    ),
    "export_audit": '"number","time","by","action","detail","source","id","tenant","version"\r\n',
    "status": _STATUS,
    "metrics": '# TYPE streamnb_labels gauge\nstreamnb_labels{label="ham"} 260.0\n',
    "healthz": _record("health", ok=True),
    "readyz": _record("health", ok=True),
}
