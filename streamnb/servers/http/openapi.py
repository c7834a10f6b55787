"""The OpenAPI document, drawn from the routes and the types that they really use."""

import inspect
from importlib.metadata import version
from typing import Any

import msgspec

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.servers.http.guard import Who
from streamnb.servers.http.openapi_examples import REQUESTS, answer_example
from streamnb.servers.http.openapi_fields import describe_fields
from streamnb.servers.http.request_bodies import MAIL_TYPE, Body
from streamnb.servers.http.responses import Csv
from streamnb.servers.http.routes import ROUTES, Route

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    400: "The query, the body or its only record is malformed, or an id needs its tenant.",
    401: "The token is missing or wrong.",
    403: "The role, the tenant, the Host or the Origin is not allowed here.",
    404: "No text is kept for this id.",
    408: "The body took too long to arrive.",
    413: "The body or the batch is too large.",
    429: "A source is past its label rate. Send the request again after Retry-After seconds.",
    503: "It cannot be done just now. Send the request again after Retry-After seconds.",
}
_TEXTS = {bytes: "text/plain", Csv: "text/csv"}


def document() -> Schema:
    components: Schema = {}
    paths: Schema = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, components)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "streamnb",
            "version": version("streamnb"),
            "description": "Score messages, teach labels, and take any of them back. "
            "A label is `spam`, or `ham` for a good message, and its `source` says who gave it. "
            "Score a message under an `id` of your own, act on the verdict's `action`, "
            "and label it later by that id, with its `tenant` if it has one and the verdict's `version`. "
            "The main token counts as an admin's. "
            "A server with neither a token nor an account asks for none.",
        },
        "paths": paths,
        "components": {
            "schemas": dict(sorted(components.items())),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, components: Schema) -> Schema:
    def json(kind: Any) -> Schema:
        (schema,), named = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
        components.update(describe_fields(kind, named))
        return {"application/json": {"schema": schema}}

    types = route.types
    summary, _, details = (inspect.getdoc(route.handler) or "").partition("\n\n")
    name = route.handler.__name__
    text = _TEXTS.get(types["return"])
    answer: Schema = {text: {"schema": {"type": "string"}}} if text else json(types["return"])
    next(iter(answer.values()))["example"] = answer_example(name, types["return"])
    responses = {"200": {"description": "The answer.", "content": answer}}
    for status in _statuses(route):
        responses[str(status)] = {"description": _ERRORS[status], "content": json(Failure)}
    operation: Schema = {
        "operationId": name,
        "summary": summary,
        "description": " ".join((*details.split(), f"It is for {route.who}.")),
        "security": [] if route.who is Who.PUBLIC else [{"token": []}, {}],
        "parameters": _parameters(types["query"]) if "query" in types else [],
        "responses": responses,
    }
    if body := types.get("body"):
        content = json(Record | list[Record] if body is Body else body)
        content["application/json"]["example"] = REQUESTS[name]
        if body is Body:
            content[MAIL_TYPE] = {"schema": {"type": "string", "format": "binary"}}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _statuses(route: Route) -> list[int]:
    guarded, has_body = route.who is not Who.PUBLIC, "body" in route.types
    possible = {
        400: route.path.startswith("/v1/"),
        401: guarded,
        403: guarded,
        404: route.method == "GET" and route.path in ("/v1/message", "/v1/like"),
        408: has_body,
        413: has_body,
        429: route.path == "/v1/labels",
    }
    return [status for status in _ERRORS if possible.get(status, True)]


def _parameters(query: type) -> list[Schema]:
    [fields] = msgspec.json.schema_components([query])[1].values()
    return [
        {
            "name": name,
            "in": "query",
            "required": name in fields["required"],
            "description": schema.pop("description"),
            # A query has no null: an optional parameter is left out.
            "schema": schema["anyOf"][0] if "anyOf" in schema else schema,
        }
        for name, schema in fields["properties"].items()
    ]
