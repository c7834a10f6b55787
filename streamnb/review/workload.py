"""How many of the day's reviews the moderators have left."""

from collections.abc import Collection
from datetime import date, datetime, time
from itertools import compress

from streamnb.engine.engine import Engine
from streamnb.intake.clock import milliseconds
from streamnb.storage.review import ReviewQueries


def reviews_left(engine: Engine, tenants: Collection[str] | None, everyones: float | None) -> int | None:
    """Of these tenants' own reviews a day if they have any, and otherwise of `everyones`.

    The day begins at this machine's midnight.
    """

    def has_own(tenant: str | None) -> bool:
        return bool(tenant and (rule := engine.budget_rule(tenant)) and rule.tenant)

    rules = map(engine.budget_rule, filter(has_own, tenants or ()))
    own = {rule.tenant: rule.reviews_per_day for rule in rules if rule}
    if (per_day := [n for n in own.values() or [everyones] if n is not None]) == []:
        return None
    midnight = datetime.combine(date.today(), time()).astimezone()
    with engine.query() as tables:
        done = ReviewQueries(tables.connection).count_reviews(milliseconds(midnight))
    counted = (own.get(tenant) is not None if own else not has_own(tenant) for tenant in done)
    return max(round(sum(per_day)) - sum(compress(done.values(), counted)), 0)
