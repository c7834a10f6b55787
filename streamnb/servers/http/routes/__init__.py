"""The table of the API's routes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from streamnb.data.records import Record, Rule
from streamnb.servers.http.guard import Who
from streamnb.servers.http.routes.account_routes import NewAccount, Removal, TeamApi
from streamnb.servers.http.routes.label_routes import EraseRequest, RevokeRequest, TeachingApi
from streamnb.servers.http.routes.review_routes import DeskRequest, ReviewApi
from streamnb.servers.http.routes.scoring_routes import ScoringApi
from streamnb.servers.http.routes.status_routes import StateApi
from streamnb.servers.http.routes.traffic_routes import TrafficApi

Lane = Literal["score", "read", "status", "write"]
"""Each lane has threads of its own, so that a slow call holds up only calls of the same kind. The status and
the revisions are apart from other reads, since the digest and pending revisions take a moment."""


class Api(ReviewApi, ScoringApi, StateApi, TeachingApi, TeamApi, TrafficApi):
    """All the handlers."""


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST"]
    path: str
    handler: Callable[..., object]
    """A method of `Api`. It is given its actor as `by`, a `query` and a `body` if it names them.

    One that is for moderators or scorers of some tenants must narrow its answer to those of `by`."""
    who: Who
    lane: Lane
    takes: type | None = None
    """What a JSON body holds. Where that is a Record, a list of them or a raw mail will also do."""


_OVERSEERS = Who.ADMIN | Who.MODERATOR
_REVIEWERS = _OVERSEERS | Who.TENANT_MODERATOR
_SCORERS = Who.ADMIN | Who.SCORER | Who.SCORING_TOKEN

ROUTES = (
    Route("POST", "/v1/score", Api.score, _SCORERS, "score", Record),
    Route("POST", "/v1/labels", Api.labels, _REVIEWERS | Who.SCORER, "write", Record),
    Route("POST", "/v1/explain", Api.explain, _REVIEWERS, "read", Record),
    Route("GET", "/v1/review", Api.queue, _REVIEWERS, "read"),
    Route("POST", "/v1/review", Api.desk, _REVIEWERS, "read", DeskRequest),
    Route("GET", "/v1/reports", Api.reports, _REVIEWERS, "read"),
    Route("GET", "/v1/reporter", Api.reporter, _REVIEWERS, "read"),
    Route("GET", "/v1/message", Api.message, _REVIEWERS, "read"),
    Route("POST", "/v1/message", Api.draft, _REVIEWERS, "read", Record),
    Route("GET", "/v1/revisions", Api.revisions, _OVERSEERS | Who.SCORER, "status"),
    Route("GET", "/v1/search", Api.search, _REVIEWERS, "read"),
    Route("GET", "/v1/like", Api.like, _REVIEWERS, "read"),
    Route("GET", "/v1/rules", Api.rules, _REVIEWERS, "read"),
    Route("POST", "/v1/rules", Api.rule, _REVIEWERS, "write", Rule),
    Route("POST", "/v1/rules/preview", Api.preview_rule, _REVIEWERS, "read", Rule),
    Route("GET", "/v1/tenants", Api.tenants, _REVIEWERS, "read"),
    Route("GET", "/v1/sources", Api.sources, _OVERSEERS, "read"),
    Route("GET", "/v1/source", Api.source, _OVERSEERS, "read"),
    Route("GET", "/v1/dashboard", Api.dashboard, _REVIEWERS, "read"),
    Route("POST", "/v1/revoke", Api.revoke, _REVIEWERS, "write", RevokeRequest),
    Route("POST", "/v1/erase", Api.erase, Who.ADMIN, "write", EraseRequest),
    Route("POST", "/v1/rebuild", Api.rebuild, Who.ADMIN, "write"),
    Route("GET", "/v1/me", Api.me, _REVIEWERS | _SCORERS, "read"),
    Route("GET", "/v1/users", Api.users, Who.ADMIN, "read"),
    Route("POST", "/v1/users", Api.add_user, Who.ADMIN, "write", NewAccount),
    Route("POST", "/v1/users/remove", Api.remove_user, Who.ADMIN, "write", Removal),
    Route("GET", "/v1/audit", Api.audit, Who.ADMIN, "read"),
    Route("GET", "/v1/audit.csv", Api.export_audit, Who.ADMIN, "read"),
    Route("GET", "/v1/status", Api.status, _OVERSEERS | _SCORERS, "status"),
    Route("GET", "/metrics", Api.metrics, _OVERSEERS | _SCORERS | Who.MONITOR, "read"),
    Route("GET", "/healthz", Api.healthz, Who.PUBLIC, "score"),
    Route("GET", "/readyz", Api.readyz, Who.PUBLIC, "score"),
)
