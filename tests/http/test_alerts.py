"""The shipped alert rules, run by the real promtool."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from streamnb.data.settings import Settings
from streamnb_consumers.replica.kafka_metrics import Metrics as KafkaMetrics
from tests.programs import require

ROOT = Path(__file__).parents[2]
RULES = ROOT / "examples/alerts.yml"
ALERTS = re.findall(r"alert: Streamnb(\w+)", RULES.read_text())

# A series has a sample a minute for an hour. "5+2x60" starts at 5 and adds 2 each time; "5x60" stays at 5.
ONCE, FROM_HALFWAY = "0x54 1x5", "0x29 1x30"
LABELERS, ALL = ("active", "standby"), ("active", "standby", "scorer")


def on(instances, name, values, **labels):
    """Series of these processes of one service."""
    name = name if name == "up" else f"streamnb_{name}"
    rest = "".join(f',{label}="{value}"' for label, value in labels.items())
    return {f'{name}{{job="streamnb",instance="{instance}"{rest}}}': values for instance in instances}


def delays(quick):
    """Ten revisions a minute, of which so many take under a second, and the others minutes."""
    buckets = {"1.0": quick, "60.0": quick, "300.0": 10, "+Inf": 10}
    found = (on(["active"], "revision_delay_seconds_bucket", f"0+{n}x60", le=le) for le, n in buckets.items())
    return {name: values for series in found for name, values in series.items()}


# Busy but well. The labelers' gauges would be over their thresholds if a rule added them up.
HEALTHY = {
    **on(LABELERS, "queue_depth", "300x60", kind="uncertain"),
    **on(LABELERS, "queue_depth", "100x60", kind="reported"),
    **on(LABELERS, "queue_depth", "2000x60", kind="audit"),
    **on(["scorer"], "queue_depth", "0x60", kind="uncertain"),
    **on(LABELERS, "queue_oldest_seconds", "50000+60x60", kind="uncertain"),
    **on(LABELERS, "queue_oldest_seconds", "500000+60x60", kind="audit"),
    **on(LABELERS, "queue_oldest_seconds", "0x50 0+60x9", kind="wave"),
    **on(LABELERS, "open_waves", "15x60"),
    **on(["active"], "revisions_total", "0+10x60", action="reject"),
    **on(["active"], "holds_timed_out_total", "7x30 0x29", action="accept"),  # it was restarted
    **delays(quick=10),
    **on(ALL, "up", "1x30 0 1x28"),
    **on(ALL, "learning_stopped", "0x60"),
    **on(ALL, "checkpoint_age_seconds", "59x60"),
    **on(ALL, "autopilot_alarms", "0x60"),
    **on(ALL, "kafka_up", "1x30 0 1x28"),
    **on(ALL, "kafka_stalled", "0x60"),
    **on(["active"], "active_labeler", "1x30 0x29"),
    **on(["standby"], "active_labeler", "0x32 1x27"),  # it takes over
    **on(["scorer"], "active_labeler", "0x60"),
    **on(ALL, "consumer_lag", "90000-1000x60", topic="messages"),  # it is catching up
    **on(ALL, "consumer_lag", "0x30 500x29", topic="feedback"),
    **on(ALL, "label_lag", "600-10x60"),
    **on(ALL, "skipped_records_total", "0x60", topic="messages"),
    **on(ALL, "unrouted_records_total", "3x60"),
    **on(ALL, "dead_letters_total", "3x60"),
    **on(ALL, "shortening_failed", "0x30 1 0x28"),
}
# For each alert, the series that differ from the healthy ones.
TROUBLE = {
    "QueueDeep": on(LABELERS, "queue_depth", "450x60", kind="uncertain"),
    "QueueOld": on(LABELERS, "queue_oldest_seconds", "85000+60x60", kind="uncertain"),
    "WaveWaiting": on(LABELERS, "queue_oldest_seconds", "0x40 0+60x19", kind="wave"),
    "ManyWaves": on(LABELERS, "open_waves", "0+1x60"),
    "HoldsTimedOut": on(["active"], "holds_timed_out_total", ONCE, action="accept"),
    "ManyRevisions": on(["active"], "revisions_total", "0x54 2000x5", action="reject"),
    "RevisionsSlow": delays(quick=8),
    "Down": on(["scorer"], "up", "1x29 0x30"),
    "LearningStopped": on(["scorer"], "learning_stopped", FROM_HALFWAY),
    "CheckpointOld": on(["scorer"], "checkpoint_age_seconds", "0+60x60"),
    "AutopilotAlarm": on(ALL, "autopilot_alarms", FROM_HALFWAY),
    "KafkaDown": on(["scorer"], "kafka_up", "1x29 0x30"),
    "KafkaStalled": on(["scorer"], "kafka_stalled", FROM_HALFWAY),
    "NoActiveLabeler": on(["standby"], "active_labeler", "0x60"),
    "ConsumerLagGrowing": on(ALL, "consumer_lag", "0+100x60", topic="messages"),
    "LabelLagGrowing": on(["scorer"], "label_lag", "0+1x60"),
    "RecordsSkipped": on(["scorer"], "skipped_records_total", ONCE, topic="messages"),
    "RecordsUnrouted": on(ALL, "unrouted_records_total", ONCE),
    "DeadLetters": on(ALL, "dead_letters_total", ONCE),
    "ShorteningFailed": on(["active"], "shortening_failed", FROM_HALFWAY),
}


def promtool(*arguments, input=None):
    done = subprocess.run([require("promtool"), *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def expect(folder, series, query, samples):
    """Run the rules on these series, and check what a query gives after an hour. JSON is YAML too."""
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "1h", "exp_samples": samples}],
    }
    (path := folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", path)


@pytest.fixture
def page(serve):
    """A real /metrics page, with what Kafka mode adds to it."""
    site = serve(Settings(autopilot=True))
    kafka = KafkaMetrics(site.service.registry)
    for by_topic in (kafka.consumer_lag, kafka.skipped):
        by_topic.labels("messages")
    return site.client.get("/metrics").text


def test_the_rules_are_valid_and_each_has_a_summary():
    promtool("check", "rules", "--lint-fatal", RULES)
    assert RULES.read_text().count("summary:") == len(ALERTS)


def test_no_alert_ever_fires_on_a_healthy_service(tmp_path):
    expect(tmp_path, HEALTHY, 'count_over_time(ALERTS{alertstate="firing"}[1h])', [])


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_fires_once_and_alone_on_its_trouble(alert, tmp_path):
    fired = [{"labels": f'{{alertname="Streamnb{alert}"}}', "value": 1}]
    expect(tmp_path, HEALTHY | TROUBLE[alert], 'count by (alertname) (ALERTS{alertstate="firing"})', fired)


def test_promtool_finds_no_fault_with_the_page(page):
    promtool("check", "metrics", input=page)


def test_every_metric_and_kind_that_a_rule_names_is_exported(page):
    rules = RULES.read_text()
    assert set(re.findall(r"streamnb_\w+", rules)) <= set(re.findall(r"^\w+", page, re.MULTILINE))
    kinds = {kind for some in re.findall(r'kind[!=~]+"(.*?)"', rules) for kind in some.split("|")}
    assert kinds == set(re.findall(r'kind="(\w+)"', page))


def test_the_manual_lists_every_metric(page):
    manual = (ROOT / "docs/operations.md").read_text()
    metrics = [name for name in re.findall(r"# TYPE streamnb_(\w+)", page) if not name.endswith("_created")]
    assert [name for name in metrics if not re.search(rf"`{name}\b", manual)] == []
