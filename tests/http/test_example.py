"""The moderation guide, and the client in examples/."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

from streamnb.data.settings import Settings
from tests.http.running import TOKENS, ids
from tests.kafka.pipeline import eventually
from tests.programs import require

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "moderation.py"


def moderate(site, keys, token):
    command = [sys.executable, EXAMPLE, site.url, "ana"]
    return subprocess.run(
        command, input="\n".join(keys), env={"STREAMNB_TOKEN": token}, capture_output=True, text=True
    )


def test_it_labels_skips_and_undoes(serve):
    site = serve(**TOKENS)
    texts = ["win \x1b[2J a prize", "lunch at noon?", "the report is attached"]
    site.post("score", [{"id": id, "text": text} for id, text in zip(ids(3), texts, strict=True)])
    first, _, third = (item["id"] for item in site.get("review")["items"])
    done = moderate(site, "shuks", TOKENS["token"])
    assert done.returncode == 0, done.stderr
    assert site.standing() == {first: ("spam", "review:ana"), third: ("spam", "review:ana")}
    assert r"win \x1b[2J a prize" in done.stdout
    assert moderate(site, "s", "guess").stderr == "401: the token is wrong\n"


def test_it_labels_and_undoes_one_tenants_message_and_not_anothers_with_that_id(site):
    [id], texts = ids(1), {"ann": "win a prize", "bob": "lunch at noon?", "cy": "the report is attached"}
    site.post("score", [{"id": id, "tenant": tenant, "text": text} for tenant, text in texts.items()])
    first, _, third = (item["tenant"] for item in site.get("review")["items"])
    done = moderate(site, "shuks", "")
    assert done.returncode == 0, done.stderr
    assert site.taught() == {(tenant, texts[tenant], "spam") for tenant in (first, third)}


def test_it_applies_a_revision_to_each_tenants_message(site):
    [id] = ids(1)
    site.post("score", [{"id": id, "tenant": tenant, "text": "win a prize"} for tenant in ("ann", "bob")])
    site.post("labels", {"id": id, "label": "spam"})
    revised, _ = runpy.run_path(str(EXAMPLE))["revisions"](site.url, 0)
    assert revised == {("ann", id): "reject", ("bob", id): "reject"}


def test_one_label_on_a_wave_pulls_every_copy(serve):
    site = serve(Settings(autopilot=True))
    done = subprocess.run(
        [sys.executable, EXAMPLE, site.url, "ana", "--wave"],
        input="s\n",
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "4 get accept, 196 get review" in done.stdout
    assert "a wave of 200 copies" in done.stdout
    assert "pulled 200" in done.stdout


def test_the_guides_calls_give_what_it_says(serve):
    site, guide = serve(Settings(autopilot=True)), (ROOT / "docs/moderation.md").read_text()
    *before, label, poll = (block for block in re.findall(r"```sh\n(.*?)```", guide, re.S) if "curl" in block)

    def run(calls):
        script = f'curl() {{ {require("curl")} -s "$@"; echo; }}\n' + calls.replace(
            "localhost:8700", site.url
        )
        printed = subprocess.check_output(["sh", "-e", "-c", script], env={}, text=True, timeout=120)
        return [json.loads(line) for line in printed.splitlines() if line]

    answers = run("".join(before))
    eventually(lambda: site.get("revisions")["cursor"] == 5)
    answers += run(label)
    eventually(lambda: site.get("revisions")["cursor"] >= 13)
    [feed] = run(poll)
    said = [answer.get("action") or answer["result"] for answer in answers]
    assert said == ["accept"] * 2 + ["learned"] + ["accept"] * 4 + ["review"] * 4 + ["learned"]
    moves = [(revision["id"][0], revision["action"]) for revision in feed["revisions"]]
    assert moves == [("m", "review")] + [("w", "review")] * 4 + [("w", "reject")] * 8
    assert json.loads(re.search(r"```json\n(.*?)```", guide, re.S)[1]) in feed["revisions"]
