"""The main job through the installed command, with the files that only a complete wheel has."""

import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests import synthetic
from tests.command import lines

COMMAND = Path(sys.executable).with_name("streamnb")


def test_learn_evaluate_and_serve_the_review_page(tmp_path):
    (tmp_path / "labels.jsonl").write_bytes(lines(synthetic.labelled(200)))
    for job in (["learn", "--memory", "2"], ["eval", "--report", "report.html"]):
        subprocess.run([COMMAND, *job, "labels.jsonl"], cwd=tmp_path, check=True, capture_output=True)
    assert "<svg" in (tmp_path / "report.html").read_text()

    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with subprocess.Popen([COMMAND, "serve", "--http", "0"], cwd=tmp_path, stderr=subprocess.PIPE) as server:
        try:
            url = next(
                line["http"] for line in map(json.loads, server.stderr) if line["message"] == "serving"
            )
            assets = re.findall(r'(?:src|href)="([^"#]+\.(?:js|css))"', fetch(url).read().decode())
            assert assets
            assert all(fetch(f"{url}/{asset.lstrip('/')}").read() for asset in assets)
            verdict = json.load(
                fetch(f"{url}/v1/score", b'{"text": "win a free cash prize, claim the bonus"}')
            )
            assert (verdict["label"], verdict["ready"]) == ("spam", True)
            fetch(f"{url}/v1/score", json.dumps(synthetic.labelled(100, 1, prefix="n")).encode()).close()
            assert "reject" in json.load(fetch(f"{url}/v1/dashboard"))["watched"]  # this loads river
        finally:
            server.terminate()
    assert server.returncode == 0


def test_the_kafka_package_is_there():
    subprocess.run([sys.executable, "-c", "import streamnb_consumers.replica.kafka_service"], check=True)
