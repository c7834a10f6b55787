"""What the image and the compose file start, run without Docker and on loopback."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.command import STREAMNB

ROOT = Path(__file__).parents[2]
ON_A_CPU = """
import sys
import llvmlite.binding as llvm

if sys.argv[1] == "another":
    llvm.get_host_cpu_name = lambda: "generic"
    llvm.get_host_cpu_features = llvm.FeatureMap

from streamnb.jit.decorators import kernel

@kernel
def doubled(n):
    return 2 * n

doubled(1)
print("loaded" if doubled.stats.cache_hits else "compiled")
"""


def local(value, folder):
    return value.replace("0.0.0.0:8700", "127.0.0.1:0").replace("/data", str(folder))


@contextmanager
def serving(folder, arguments, environment):
    command = [*STREAMNB, *(local(argument, folder) for argument in arguments), "--memory", "1"]
    environment = os.environ | {name: local(value, folder) for name, value in environment.items()}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE) as process:
        try:
            address = next(line["http"] for line in map(json.loads, process.stderr) if "http" in line)
            with httpx.Client(base_url=address, trust_env=False) as client:
                yield client
        finally:
            process.send_signal(signal.SIGTERM)


def bearer(folder):
    return {"authorization": f"Bearer {(folder / 'token').read_text().strip()}"}


def test_the_image_listens_on_every_address_behind_a_token_that_it_keeps(tmp_path):
    command = json.loads(re.search(r"^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1])
    assert "0.0.0.0:8700" in command
    tokens = []
    for _ in range(2):
        with serving(tmp_path, command, {}) as client:
            tokens.append(bearer(tmp_path))
            assert [client.get(path).status_code for path in ("/v1/status", "/metrics")] == [401, 401]
            assert client.get("/v1/status", headers=tokens[0]).status_code == 200
    assert tokens[0] == tokens[1] and (tmp_path / "token").stat().st_mode & 0o077 == 0


def test_the_image_loads_its_kernels_on_another_cpu_and_with_other_file_times(tmp_path):
    before, found, after = (ROOT / "Dockerfile").read_text().partition("\nRUN streamnb compile\n")
    assert found and "NUMBA" not in after
    image = dict(re.findall(r"^ENV (NUMBA_\w+)=(\S+)", before.rpartition("\nFROM ")[2], re.MULTILINE))
    plain = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    script = tmp_path / "main.py"
    script.write_text(ON_A_CPU)

    def run(cpu, settings):
        command = [sys.executable, script, cpu]
        return subprocess.check_output(command, env=plain | settings, text=True).strip()

    assert [run("this", {}), run("another", {})] == ["compiled", "compiled"]
    for cached in tmp_path.rglob("*.nb?"):
        cached.unlink()
    assert run("this", image) == "compiled"
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    assert run("another", image) == "loaded"


def test_a_neighbour_in_the_compose_file_can_scrape_the_labeler_and_needs_the_token_for_more(tmp_path):
    labeler = (ROOT / "docker-compose.yml").read_text().partition("\n  scorer:")[0]
    environment = dict(re.findall(r'^ +(STREAMNB_(?!KAFKA)\w+): "?([^"\n]+)', labeler, re.MULTILINE))
    assert environment["STREAMNB_HTTP"] == "0.0.0.0:8700"
    with serving(tmp_path, ["serve"], environment) as client:
        client.headers["host"] = "labeler:8700"
        assert "streamnb_model_position" in client.get("/metrics").text
        assert client.get("/v1/status").status_code == 401
        assert client.get("/v1/status", headers=bearer(tmp_path)).status_code == 200
