"""The moderation client in examples/."""

import subprocess
import sys
from pathlib import Path

from tests.http.running import TOKENS, ids

EXAMPLE = Path(__file__).parents[2] / "examples" / "moderation.py"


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
