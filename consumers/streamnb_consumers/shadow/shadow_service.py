"""The Service of a shadow."""

import re
from collections.abc import Sequence

from streamnb.data.answers import Failure, Verdict
from streamnb.data.message import Message
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.ledger.ledger import Outcome
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.log.log_records import Item
from streamnb_consumers.pipeline.file import Start
from streamnb_consumers.replica.kafka_service import KafkaService
from streamnb_consumers.shadow.paced_follower import ShadowFollower
from streamnb_consumers.shadow.shadow_scorer import ShadowScorer
from streamnb_consumers.wire import inputs
from streamnb_consumers.workers.heartbeat import Reporter
from streamnb_consumers.workers.worker import Context


class ShadowService(KafkaService):
    """It writes to its own topic and its own groups, and nowhere else."""

    def __init__(self, engine: Engine, settings: KafkaSettings, name: str, start: Start = "latest") -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,40}", name):
            raise InputError("a shadow's name has 1 to 40 letters, digits and . _ -")
        self._name, self._start = name, start
        super().__init__(engine, settings)

    def _create_workers(self, context: Context) -> None:
        self._role, self._labeler = "shadow", None
        self._follower = follower = ShadowFollower(context)
        self._reporter = Reporter(context, follower, self._role, self._name)
        self._workers = [self._reporter]
        for source in inputs.of(self._settings):
            self._workers.append(ShadowScorer(context, follower, source, self._name, self._start))

    def _score(self, items: Sequence[Message | Failure], explain: bool) -> list[Verdict | Failure]:
        return self._with_config(self.engine.score(items, explain))

    def knows_accounts(self) -> bool:
        """It holds the label log back while it replays the past."""
        return super().knows_accounts() and not self._follower.lag

    def _through_log(self, items: list[Item], seconds: float) -> list[Outcome]:
        raise InputError("this process is a shadow, and changes nothing: send that to a live one")
