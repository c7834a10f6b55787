"""A rolling upgrade from real processes of release 1.0."""

import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from streamnb.errors import StreamnbError
from streamnb_consumers import commands, reports
from tests.command import lines, streamnb
from tests.kafka.broker import cached
from tests.kafka.embedded import embedded_digest
from tests.kafka.pipeline import MEMORY, eventually
from tests.synthetic import OTHER, labelled, unlabelled

RELEASE_1 = "96d0c8a"
RUN = "import sys; sys.path[:0] = sys.argv[1:3]; del sys.argv[1:3]; import streamnb.cli.main as m; m.main()"


@pytest.fixture(scope="module")
def release_1():
    """Its command. The source stays in the user's cache, where its kernels are compiled once."""

    def extract(folder):
        archive = ["git", "archive", RELEASE_1, "streamnb", "consumers"]
        try:
            source = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip(f"release 1.0 is commit {RELEASE_1}, which this copy of the repository lacks")
        folder.mkdir()
        subprocess.run(["tar", "-x"], cwd=folder, input=source.stdout, check=True)

    folder = cached(f"release-{RELEASE_1}", extract)
    command = [sys.executable, "-c", RUN, folder, folder / "consumers"]
    if not any(folder.rglob("*.nbi")):  # or each of three processes would compile them
        with tempfile.TemporaryDirectory() as work:
            subprocess.run([*command, "run", "-"], cwd=work, input=lines(labelled(2)), check=True)
    return command


def upgrade(process):
    if process.process.poll() is None:
        assert process.stop(signal.SIGTERM) == 0
    process.program = None
    process.restart()


def test_processes_are_upgraded_one_at_a_time_and_nothing_is_lost(pipeline, release_1):
    labeler, first, second = (
        pipeline.serve(name, "--role", role, "--memory", MEMORY, program=release_1)
        for name, role in (("labeler", "labeler"), ("first", "scorer"), ("second", "scorer"))
    )
    eventually(lambda: all(process.logged("caught up") for process in (labeler, first, second)), 400)
    verdicts, taught = pipeline.watch(), []

    def work(name):
        """Labels by id, and labels by way of each scorer."""
        records = labelled(60, seed=len(taught), prefix=name)
        for partition in range(3):
            pipeline.send("messages", unlabelled(records[partition:45:3]), partition=partition)
            pipeline.send("messages", records[45 + partition :: 3], partition=partition)
        pipeline.send("feedback", [{"id": r["id"], "label": r["label"]} for r in records[:45]])
        taught.extend(records)
        eventually(
            lambda: {r["id"] for r in verdicts.of("receipt", result="learned")} >= {r["id"] for r in taught}
        )

    def positions():
        return [replica["model"] for replica in reports.replicas(pipeline.settings)["replicas"]]

    work("old")
    upgrade(first)
    work("mixed")
    upgrade(labeler)
    work("later")
    eventually(lambda: positions() == [180] * 3, what=positions)
    with pytest.raises(StreamnbError, match=r"runs release 1\.0"):
        commands.shorten(pipeline.settings)
    assert {json.loads(record.value)["version"] for record in pipeline.records("labels")} == {1}

    pipeline.send("feedback", [{"id": "old0", "label": OTHER[taught[0]["label"]], "report": True}])
    assert second.process.wait(60) == 2 and second.logged("Upgrade it")
    upgrade(second)
    streamnb("rebuild", *pipeline.options)
    new = pipeline.replica("new", "scorer")
    assert new.status().digest == embedded_digest(
        [t for x in new.engine.labels() for t in taught if t["id"] == x.id]
    )
    eventually(lambda: positions() == [182] * 4, what=positions)
    assert len({replica["digest"] for replica in reports.replicas(pipeline.settings)["replicas"]}) == 1
    assert len({verdict["id"] for verdict in verdicts.of("verdict")}) == 135


def test_a_request_that_a_labeler_of_release_1_would_misread_waits_for_its_upgrade(pipeline, release_1):
    labeler = pipeline.serve("labeler", "--role", "labeler", "--memory", MEMORY, program=release_1)
    streamnb("send", "-", *pipeline.options, input=lines(labelled(1, report=True)))
    assert labeler.process.wait(400) == 2 and labeler.logged("Upgrade it")
    assert not pipeline.records("labels")
    service = pipeline.replica("labeler")
    [label] = eventually(lambda: list(service.engine.labels()))
    assert label.report
