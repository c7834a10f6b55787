"""Three brokers, three scorers and two labelers, and the faults that the fault runs inflict on them."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from streamnb.data.batching import batched
from streamnb.engine.engine import Engine
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.cluster import topics
from tests.kafka.broker import Cluster
from tests.kafka.foreign import Foreign
from tests.kafka.pipeline import Pipeline, eventually, split

SESSION_SECONDS = 3
QUIET_SECONDS = 3
STEP_SECONDS, STEP_SENDS = 3, 20
"""Each fault falls in a step, during which its share of the records is sent in this many parts."""
FAULTS = [
    ("scorer", signal.SIGKILL),
    ("scorer", signal.SIGSTOP),
    ("scorer", signal.SIGTERM),
    ("labeler", signal.SIGKILL),
    ("labeler", signal.SIGSTOP),
    ("broker", signal.SIGKILL),
    ("broker", signal.SIGTERM),
    ("scorer that loses its file", signal.SIGKILL),
]


def rounds_of(chance, faults):
    """Each full round has every fault once, in an order of its own."""
    return [chance.sample(FAULTS, len(some)) for some in batched(range(faults), len(FAULTS))]


def is_active(labeler):
    log = labeler.log.read_text()
    return log.rfind("labeler is active") > max(log.rfind("no longer active"), log.rfind("joining Kafka"))


def is_idle(labeler):
    with Engine(labeler.db, readonly=True) as engine, engine.query() as tables:
        return not tables.causes.last() and not tables.record_keys.displaced()


def is_shortening(labeler):
    """A second shortening beside it could be refused."""
    last = labeler.log.read_text().rfind
    ends = ("label log finished", "label log was interrupted", "joining Kafka")
    return last("label log started") > max(map(last, ends))


class Rig(ExitStack):
    """With `routes`, messages go to the topic `comments`, and labels may go to `decisions`."""

    def __init__(self, folder, chance, routes, compacted=False):
        super().__init__()
        # The routes inherit the delay, so the checks still find every record that was written.
        self._policy = {"cleanup_policy": "compact", "min_compaction_lag_ms": 86_400_000} if compacted else {}
        self._folder, self._chance, self._routes, self._struck = folder, chance, routes, 0
        self.input = "comments" if routes else "messages"

    def __enter__(self):
        with ExitStack() as opened:
            self._cluster = opened.enter_context(Cluster(3))
            self.pipeline = opened.enter_context(
                Pipeline(self._cluster.servers, self._folder, partitions=6, session_seconds=SESSION_SECONDS)
            ).create()
            self._feeder = opened.enter_context(ThreadPoolExecutor(1))
            self.foreign = Foreign(self.pipeline, 6, self.input, min_insync_replicas=2, **self._policy)
            self._groups = {self.input: "scorers", "feedback": "labelers"}
            if self._routes:
                self.foreign.create("decisions", 2, min_insync_replicas=2)
                self._groups = {"decisions": "relays", **self._groups}
            self.push(opened.pop_all())
        return self

    def describe(self, fields, feedback):
        """Write the pipeline file, and return the option that names it."""
        more = f'[feedback]\ntopic = "{self.pipeline.topic("decisions")}"\n[feedback.fields]\n{feedback}'
        self.foreign.describe(fields, more=more)
        return "--pipeline", self.foreign.file

    def start(self, *options):
        self._options = ("--memory", 16, *options)
        self.scorers = [self._serve(f"scorer{n}", "scorer") for n in range(3)]
        self.labelers = [self._serve(f"labeler{n}", "labeler") for n in range(2)]
        self._await(self.replicas)
        self.begun = time.monotonic()

    def add_scorer(self):
        self.scorers.append(new := self._serve("new", "scorer"))
        self._await([new])

    def _serve(self, name, role):
        return self.pipeline.serve(name, "--role", role, *self._options)

    def _await(self, replicas):
        eventually(lambda: self._are_running() and all(r.logged("caught up") for r in replicas), 400)

    def _are_running(self):
        for replica in self.replicas:
            assert replica.process.poll() is None, replica.log.read_text()[-2000:]
        return True

    @property
    def replicas(self):
        return self.scorers + self.labelers

    def step(self, fault, pairs, before=lambda: None):
        """Send pairs of a topic and the client's arguments. Meanwhile call `before`, and then strike."""
        feeding = self._feeder.submit(self.feed, pairs)
        time.sleep(self._chance.uniform(0.3, 1))
        before()
        time.sleep(self._chance.uniform(0, 0.7))
        self._struck += 1
        seconds = time.monotonic() - self.begun
        print(f"{seconds:6.1f} s  {self._struck:3}: {fault[1].name} to a {fault[0]}", file=sys.stderr)
        self._strike(*fault)
        feeding.result()

    def feed(self, pairs):
        def paced():
            for part in split(pairs, STEP_SENDS):
                yield from (options | {"topic": self.pipeline.topic(kind)} for kind, options in part)
                time.sleep(STEP_SECONDS / STEP_SENDS)

        self.foreign.send(paced())

    def _strike(self, kind, how):
        node, scorer = self._chance.choice(self._cluster.nodes), self._chance.choice(self.scorers)
        if kind == "broker":  # it comes back during the next faults, but two are never down at once
            self._cluster.wait()
            self._cluster.stop(node, how)
            self._cluster.start(node)
            return
        victim = max(self.labelers, key=is_active) if kind == "labeler" else scorer
        if how == signal.SIGSTOP:  # for long enough that another takes over, and works
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(SESSION_SECONDS + 2)
            victim.process.send_signal(signal.SIGCONT)
        else:
            status = victim.stop(how)
            assert status == (0 if how == signal.SIGTERM else -how), victim.log.read_text()[-2000:]
            for suffix in ("", "-wal", "-shm") if "loses its file" in kind else ():
                victim.db.with_name(victim.db.name + suffix).unlink(missing_ok=True)
            victim.restart()

    def settled(self, *, parked=False):
        """The replicas' statuses, once the topics are drained and all are at one position of the log.
        Unless `parked` labels may remain, it also waits for those."""

        def level():
            time.sleep(0.5)
            self._are_running()
            if any(self.pipeline.lag(*pair) != 0 for pair in self._groups.items()):
                return None
            statuses = [replica.status() for replica in self.replicas]
            same = len({status.model for status in statuses}) == 1
            same = same and not any(map(is_shortening, self.labelers))
            return same and (parked or not any(status.parked for status in statuses)) and statuses

        self._cluster.wait()
        return eventually(level, 600, what=lambda: [replica.status() for replica in self.replicas])

    def await_revisions(self):
        """Until the active labeler owes none, and none comes for some seconds after that."""

        def finished():
            ends, idle = admin.ends(verdicts), any(is_active(one) and is_idle(one) for one in self.labelers)
            time.sleep(QUIET_SECONDS)
            return idle and ends == admin.ends(verdicts)

        with Admin(self.pipeline.settings) as admin:
            verdicts = topics.existing(admin, self.pipeline.settings).verdicts
            eventually(finished, 600)

    def stop(self):
        for replica in self.replicas:
            replica.process.send_signal(signal.SIGTERM)
        for replica in self.replicas:
            assert replica.process.wait(60) == 0, replica.log.read_text()[-2000:]
