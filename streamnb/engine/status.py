"""The state of a filter, as `status` reports it."""

import heapq
from collections.abc import Collection

from streamnb.data.durations import DAY
from streamnb.data.status import Losses, Status, TenantCounts, Tenants
from streamnb.engine.autopilot import Autopilot, last_used
from streamnb.engine.losses import losses
from streamnb.engine.readiness import readiness_of
from streamnb.engine.store import Store
from streamnb.intake import clock
from streamnb.storage.activity import ACTIVITY_DAYS

LISTED_TENANTS = 100


def status(store: Store, autopilot: Autopilot | None, reject_above: float, *, whole: bool) -> Status:
    """Unless `whole`, without the digest, the tenants and the estimates, which take a moment."""
    progress, digest = store.digest() if whole else (store.state.committed, None)
    reason, listed = store.state.unready(progress), tenants(store) if whole else None
    autopilot, lost = autopilot or last_used(store), losses_of(store) if whole else None
    adapted = autopilot.kept().status if autopilot else None
    line = adapted.reject_above if adapted else reject_above
    with store.database.reading() as tables:
        return Status(
            labels=store.state.labels(progress),
            ready=reason is None,
            model=progress.position,
            settings=store.state.settings,
            checkpoint=store.saved.position,
            checkpoint_age=round(store.unsaved()[1], 1),
            parked=sum(list(store.awaited.values())),
            expired=progress.expired,
            remembered=tables.recent.count(),
            digest=digest,
            reason=reason,
            autopilot=adapted,
            tenants=listed if listed and listed.total else None,
            rules=len(store.state.committed_rules),
            losses=lost,
            switch=readiness_of(tables, line) if whole and store.state.settings.layered else None,
        )


def losses_of(
    store: Store, since: int | None = None, tenants: Collection[str] | None = None
) -> Losses | None:
    if not store.state.settings.layered:  # the estimates rest on the scale of its scores
        return None
    with store.database.reading() as tables:
        return losses(tables.scores, clock.now() - ACTIVITY_DAYS * DAY if since is None else since, tenants)


def tenants(
    store: Store, search: str = "", limit: int = LISTED_TENANTS, among: Collection[str] | None = None
) -> Tenants:
    """Those whose name holds `search`."""
    with store.database.reading() as tables:
        found = [counts for counts in tables.tenants(search) if among is None or counts[0] in among]
    busiest = heapq.nlargest(limit, found, key=lambda counts: sum(counts[1:]))
    return Tenants([TenantCounts(*counts) for counts in busiest], len(found))
