"""The table of the API's routes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from streamnb.servers.http.guard import Who
from streamnb.servers.http.routes.account_routes import AccountRoutes
from streamnb.servers.http.routes.label_routes import LabelRoutes
from streamnb.servers.http.routes.review_routes import ReviewRoutes
from streamnb.servers.http.routes.scoring_routes import ScoringRoutes
from streamnb.servers.http.routes.status_routes import StatusRoutes
from streamnb.servers.http.routes.traffic_routes import TrafficRoutes

Lane = Literal["score", "read", "status", "write"]
"""Each lane has threads of its own, so that a slow call holds up only calls of the same kind. The status and
the revisions are apart from other reads, since the digest and pending revisions take a moment."""


class Api(AccountRoutes, LabelRoutes, ReviewRoutes, ScoringRoutes, StatusRoutes, TrafficRoutes):
    """All the handlers."""


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST"]
    path: str
    handler: Callable[..., object]
    """A method of `Api`. It is given those of `by` (the caller), `query` and `body` that it names.

    The query and the body are decoded as their annotated types, except that a `Body` is passed as it came.
    A handler that is open to accounts of only some tenants must narrow its answer to the tenants of `by`."""
    who: Who
    lane: Lane

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.handler)


_OVERSEERS = Who.ADMIN | Who.MODERATOR
_REVIEWERS = _OVERSEERS | Who.TENANT_MODERATOR
_SCORERS = Who.ADMIN | Who.SCORER | Who.SCORING_TOKEN

ROUTES = (
    Route("POST", "/v1/score", Api.score, _SCORERS, "score"),
    Route("POST", "/v1/labels", Api.labels, _REVIEWERS | Who.SCORER, "write"),
    Route("POST", "/v1/explain", Api.explain, _REVIEWERS, "read"),
    Route("GET", "/v1/review", Api.queue, _REVIEWERS, "read"),
    Route("POST", "/v1/review", Api.desk, _REVIEWERS, "read"),
    Route("GET", "/v1/reports", Api.reports, _REVIEWERS, "read"),
    Route("GET", "/v1/reporter", Api.reporter, _REVIEWERS, "read"),
    Route("GET", "/v1/message", Api.message, _REVIEWERS, "read"),
    Route("POST", "/v1/message", Api.draft, _REVIEWERS, "read"),
    Route("GET", "/v1/revisions", Api.revisions, _OVERSEERS | Who.SCORER, "status"),
    Route("GET", "/v1/search", Api.search, _REVIEWERS, "read"),
    Route("GET", "/v1/like", Api.like, _REVIEWERS, "read"),
    Route("GET", "/v1/rules", Api.rules, _REVIEWERS, "read"),
    Route("POST", "/v1/rules", Api.rule, _REVIEWERS, "write"),
    Route("POST", "/v1/rules/preview", Api.preview_rule, _REVIEWERS, "read"),
    Route("GET", "/v1/tenants", Api.tenants, _REVIEWERS, "read"),
    Route("GET", "/v1/sources", Api.sources, _OVERSEERS, "read"),
    Route("GET", "/v1/source", Api.source, _OVERSEERS, "read"),
    Route("GET", "/v1/dashboard", Api.dashboard, _REVIEWERS, "read"),
    Route("POST", "/v1/revoke", Api.revoke, _REVIEWERS, "write"),
    Route("POST", "/v1/erase", Api.erase, Who.ADMIN, "write"),
    Route("POST", "/v1/rebuild", Api.rebuild, Who.ADMIN, "write"),
    Route("GET", "/v1/me", Api.me, _REVIEWERS | _SCORERS, "read"),
    Route("GET", "/v1/users", Api.users, Who.ADMIN, "read"),
    Route("POST", "/v1/users", Api.add_user, Who.ADMIN, "write"),
    Route("POST", "/v1/users/remove", Api.remove_user, Who.ADMIN, "write"),
    Route("GET", "/v1/audit", Api.audit, Who.ADMIN, "read"),
    Route("GET", "/v1/audit.csv", Api.export_audit, Who.ADMIN, "read"),
    Route("GET", "/v1/status", Api.status, _OVERSEERS | _SCORERS, "status"),
    Route("GET", "/metrics", Api.metrics, _OVERSEERS | _SCORERS | Who.MONITOR, "read"),
    Route("GET", "/healthz", Api.healthz, Who.PUBLIC, "score"),
    Route("GET", "/readyz", Api.readyz, Who.PUBLIC, "score"),
)
