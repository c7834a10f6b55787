"""The Service of a shadow."""

import re
from collections.abc import Sequence

from streamnb.data.answers import Failure, Verdict
from streamnb.data.message import Message
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.ledger.ledger import Outcome
from streamnb_consumers.cluster import groups
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.log.log_records import Item
from streamnb_consumers.pipeline.file import Start
from streamnb_consumers.replica.kafka_service import KafkaService
from streamnb_consumers.shadow.paced_follower import PacedFollower
from streamnb_consumers.shadow.shadow_scorer import ShadowScorer
from streamnb_consumers.workers.heartbeat import Heartbeat


class ShadowService(KafkaService):
    """It writes to its own topic and its own groups, and nowhere else."""

    def __init__(self, engine: Engine, settings: KafkaSettings, name: str, start: Start = "latest") -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,40}", name):
            raise InputError("a shadow's name has 1 to 40 letters, digits and . _ -")
        self._name, self._start = name, start
        super().__init__(engine, settings)

    def _create_workers(self) -> None:
        settings, name = self._context.settings, self._name
        self._role = "shadow"
        self._follower = follower = PacedFollower(self._context)
        watched = {source.topic: groups.shadow(settings, name, source) for source in settings.inputs}
        self._heartbeat = Heartbeat(follower, self._role, watched, name)
        scorers = [ShadowScorer(follower, source, name, self._start) for source in settings.inputs]
        self._workers = [self._heartbeat, *scorers]

    def _score(self, items: Sequence[Message | Failure], explain: bool) -> list[Verdict | Failure]:
        return self._with_config(self.engine.score(items, explain))

    def knows_accounts(self) -> bool:
        """A shadow holds the label log back while it replays the past, and the accounts with it."""
        return super().knows_accounts() and not self._follower.lag

    def _through_log(self, items: list[Item], seconds: float) -> list[Outcome]:
        raise InputError("this process is a shadow, and changes nothing: send that to a live one")
