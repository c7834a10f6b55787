"""The table of the API's routes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from streamnb.records import Record, Rule
from streamnb.servers.http.guard import Access
from streamnb.servers.http.routes.review import DeskRequest, ReviewApi
from streamnb.servers.http.routes.scoring import ScoringApi
from streamnb.servers.http.routes.state import StateApi
from streamnb.servers.http.routes.teaching import EraseRequest, RevokeRequest, TeachingApi
from streamnb.servers.http.routes.traffic import TrafficApi

Lane = Literal["score", "read", "status", "write"]
"""Each lane has threads of its own, so that a slow call holds up only calls of the same kind. The status and
the revisions are apart from other reads, since the digest and pending revisions take a moment."""


class Api(ReviewApi, ScoringApi, StateApi, TeachingApi, TrafficApi):
    """All the handlers."""


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST"]
    path: str
    handler: Callable[..., object]
    """A method of `Api`. It is given a `query` and a `body` if it names them."""
    access: Access
    lane: Lane
    takes: type | None = None
    """What a JSON body holds. Where that is a Record, a list of them or a raw mail will also do."""


ROUTES = (
    Route("POST", "/v1/score", Api.score, Access.SCORE, "score", Record),
    Route("POST", "/v1/labels", Api.labels, Access.FULL, "write", Record),
    Route("POST", "/v1/explain", Api.explain, Access.FULL, "read", Record),
    Route("GET", "/v1/review", Api.queue, Access.FULL, "read"),
    Route("POST", "/v1/review", Api.desk, Access.FULL, "read", DeskRequest),
    Route("GET", "/v1/reports", Api.reports, Access.FULL, "read"),
    Route("GET", "/v1/message", Api.message, Access.FULL, "read"),
    Route("POST", "/v1/message", Api.draft, Access.FULL, "read", Record),
    Route("GET", "/v1/revisions", Api.revisions, Access.FULL, "status"),
    Route("GET", "/v1/search", Api.search, Access.FULL, "read"),
    Route("GET", "/v1/like", Api.like, Access.FULL, "read"),
    Route("GET", "/v1/rules", Api.rules, Access.FULL, "read"),
    Route("POST", "/v1/rules", Api.rule, Access.FULL, "write", Rule),
    Route("GET", "/v1/tenants", Api.tenants, Access.FULL, "read"),
    Route("GET", "/v1/sources", Api.sources, Access.FULL, "read"),
    Route("GET", "/v1/source", Api.source, Access.FULL, "read"),
    Route("GET", "/v1/dashboard", Api.dashboard, Access.FULL, "read"),
    Route("POST", "/v1/revoke", Api.revoke, Access.FULL, "write", RevokeRequest),
    Route("POST", "/v1/erase", Api.erase, Access.FULL, "write", EraseRequest),
    Route("POST", "/v1/rebuild", Api.rebuild, Access.FULL, "write"),
    Route("GET", "/v1/status", Api.status, Access.SCORE, "status"),
    Route("GET", "/metrics", Api.metrics, Access.METRICS, "read"),
    Route("GET", "/healthz", Api.healthz, Access.PROBE, "score"),
    Route("GET", "/readyz", Api.readyz, Access.PROBE, "score"),
)
