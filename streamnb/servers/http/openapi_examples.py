"""The examples in the OpenAPI document, by the handler's name. Tests hold them to the routes' types."""

from typing import Any, get_args

from msgspec import convert, inspect, to_builtins

_TIME = "2026-03-01T14:00:00Z"
_WHOSE = {"id": "m1", "tenant": "ann"}
_NAMED = _WHOSE | {"version": "d2298958984e6f96b1abfb64"}
_MESSAGE = _WHOSE | {"text": "win a prize"}
_RULE = {"action": "deny", "host": "bad.example", "source": "mod-7"}
_ACCOUNT = {"name": "ana", "role": "moderator", "tenants": ["ann"]}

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
    "add_user": _ACCOUNT,
    "remove_user": {"name": "ana"},
}

_VERDICT = _NAMED | {
    "label": "spam",
    "action": "review",
    "score": 2.2,
    "probabilities": {"ham": 0.1, "spam": 0.9},
    "ready": True,
    "model": 412,
    "decided_by": "score",
}
_ANSWERS: dict[str, Any] = {
    "score": _VERDICT,
    "explain": _VERDICT
    | {
        "clues": [{"text": "prize", "field": "text", "contribution": 2.2, "spans": [[6, 11]]}],
        "teachers": [{"id": "m0", "label": "spam", "source": "ana", "similarity": 0.9, "excerpt": "a prize"}],
    },
    "labels": {"id": "m1", "result": "learned", "model": 413, "label": "ham"},
    "rule": {"id": "host bad.example", "result": "learned", "model": 413},
    "rules": {"rules": [_RULE]},
    "add_user": _ACCOUNT | {"created": _TIME, "token": "snb_" + "5f0c2a41d7e3b698" * 3},
    "metrics": '# TYPE streamnb_labels gauge\nstreamnb_labels{label="ham"} 260.0\n',
    "export_audit": '"number","time","by","action","detail","source","id","tenant","version"\r\n',
}
"""The answers that client programs act on. Any other is shown with a placeholder in each required field."""
_BY_NAME: dict[str, Any] = _NAMED | {"name": "ana", "source": "mod-7", "verdict": _VERDICT}
_BY_TYPE = {
    inspect.BoolType: False,
    inspect.IntType: 1,
    inspect.FloatType: 0.5,
    inspect.DateTimeType: _TIME,
    inspect.DictType: {},
}


def answer_example(handler: str, kind: Any) -> Any:
    """`kind` is the handler's return type. Of a union, the first member is the usual answer."""
    if isinstance(example := _ANSWERS.get(handler) or _placeholder(inspect.type_info(kind)), str):
        return example
    return to_builtins(convert(example, (*get_args(kind), kind)[0]))  # this adds each record's `type`


def _placeholder(info: inspect.Type) -> Any:
    match info:
        case inspect.Metadata():
            return _placeholder(info.type)
        case inspect.UnionType():
            return _placeholder(info.types[0])
        case inspect.LiteralType():
            return info.values[0]
        case inspect.ListType():
            return [_placeholder(info.item_type)]
        case inspect.StructType() | inspect.DataclassType():
            required = (field for field in info.fields if field.required)
            return {field.name: _BY_NAME.get(field.name) or _placeholder(field.type) for field in required}
    return _BY_TYPE.get(type(info), "...")
