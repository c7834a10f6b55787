"""The routes that report on the process and its model."""

from typing import Annotated

import msgspec
from msgspec import Meta
from prometheus_client import generate_latest

from streamnb.data.status import Status, Tenants
from streamnb.errors import UnavailableError
from streamnb.ledger.entries import Actor
from streamnb.servers.http.request_bodies import Query
from streamnb.servers.http.routes.handlers import Handlers


class TenantsQuery(Query):
    search: Annotated[str, Meta(description="A part of the name.")] = ""
    limit: Annotated[int, Meta(ge=1, le=100_000, description="The most tenants to list.")] = 100


class Health(msgspec.Struct, tag_field="type", tag="health"):
    """The answer to a health check that passes."""

    ok: bool
    """Always true: a check that fails gets status 503."""


class StatusRoutes(Handlers):
    def status(self, by: Actor) -> Status:
        """Report the label counts, the log position and the digest. A scorer gets no tenants."""
        status = self.service.status()
        return msgspec.structs.replace(status, tenants=None) if by.role == "scorer" else status

    def tenants(self, by: Actor, query: TenantsQuery) -> Tenants:
        """List the tenants, with their labels, rules and remembered messages."""
        return self.service.engine.tenants(query.search, query.limit, by.tenants)

    def metrics(self) -> bytes:
        """Report metrics, in Prometheus's text format."""
        return generate_latest(self.service.registry)

    def healthz(self) -> Health:
        """Check that the process answers."""
        return Health(True)

    def readyz(self) -> Health:
        """Check that the process should get traffic. An untrained model should."""
        problem = self.service.problem()
        if problem is not None:
            raise UnavailableError(f"not ready: {problem}")
        return Health(True)
