"""How many of the day's reviews the moderators have left."""

from collections.abc import Collection
from datetime import date, datetime, time

from streamnb.engine.engine import Engine
from streamnb.intake.clock import milliseconds
from streamnb.storage.label_queries import LabelQueries


def reviews_left(engine: Engine, tenants: Collection[str] | None, everyones: float | None) -> int | None:
    """What is left of these tenants' own daily reviews or, if they have no budget, of the shared `everyones`.

    The day begins at this machine's midnight.
    """
    own = {tenant: rule.reviews_per_day for tenant in tenants or () if (rule := engine.own_budget(tenant))}
    numbers = [number for number in own.values() or [everyones] if number is not None]
    if not numbers:
        return None
    midnight = datetime.combine(date.today(), time()).astimezone()
    with engine.query() as tables:
        done = LabelQueries(tables.connection).count_reviews(milliseconds(midnight))
    if own:
        spent = sum(done.get(tenant, 0) for tenant, number in own.items() if number is not None)
    else:
        spent = sum(count for tenant, count in done.items() if not engine.own_budget(tenant))
    return max(round(sum(numbers)) - spent, 0)
