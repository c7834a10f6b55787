"""The state of a filter, as `status` reports it."""

import heapq

from msgspec.structs import replace

from streamnb.engine.autopilot import Autopilot, kept_in
from streamnb.engine.store import Store
from streamnb.models.base import SPAM_CLASSES
from streamnb.records import Status, TenantCounts, Tenants

LISTED_TENANTS = 100


def status(store: Store, autopilot: Autopilot | None, *, whole: bool) -> Status:
    """Unless `whole`, without the digest and the tenants, which take a moment."""
    progress, digest = store.digest() if whole else (store.state.committed, None)
    reason, listed = store.state.unready(progress), tenants(store) if whole else None
    own = {label: progress.own.get(label, 0) for label in SPAM_CLASSES}
    with store.database.reading() as tables:
        kept = autopilot.kept() if autopilot else kept_in(tables)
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
            autopilot=replace(kept.status, labels=own) if kept else None,
            tenants=listed if listed and listed.total else None,
            rules=len(store.state.committed_rules),
        )


def tenants(store: Store, search: str = "", limit: int = LISTED_TENANTS) -> Tenants:
    """Those whose name holds `search`."""
    with store.database.reading() as tables:
        found = list(tables.tenants(search))
    busiest = heapq.nlargest(limit, found, key=lambda counts: sum(counts[1:]))
    return Tenants([TenantCounts(*counts) for counts in busiest], len(found))
