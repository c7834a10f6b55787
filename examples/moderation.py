"""Moderate from a terminal, with nothing but the standard library.

    python examples/moderation.py http://127.0.0.1:8700 ana [--wave]

It works through the review queue, and after each label does what a chat service would: it reads the feed of
revisions, and pulls or restores those messages. With --wave, 200 synthetic accounts first post copies of one
advert. Start the server with --autopilot or --hold-waves, so that they are held.

If the server has a token, put it in STREAMNB_TOKEN.
"""

import json
import os
import secrets
import sys
from collections import Counter
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

LABELS = {"s": "spam", "h": "ham"}
DEEDS = {"reject": "pulled", "accept": "restored", "review": "held"}

Name = tuple[str | None, str]
"""A message is its tenant and its id."""


def call(url: str, body: object = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ.get('STREAMNB_TOKEN', '')}"}
    request = Request(url, None if body is None else json.dumps(body).encode(), headers)
    try:
        with urlopen(request, timeout=60) as response:
            return json.load(response)
    except HTTPError as error:
        sys.exit(f"{error.code}: {json.load(error)['error']}")
    except URLError as error:
        sys.exit(f"cannot reach {url}: {error.reason}")


def post_wave(server: str) -> None:
    batch = secrets.token_hex(3)
    advert = "Get 5,000 real followers tonight, no password needed! Visit follow-me.example"
    copies = [{"id": f"{batch}-{n}", "sender": f"bot{n}", "text": f"{advert} #{n}"} for n in range(200)]
    actions = Counter(verdict["action"] for verdict in call(f"{server}/v1/score", copies))
    print("A wave arrives:", ", ".join(f"{count} get {action}" for action, count in actions.items()))


def revisions(server: str, cursor: int) -> tuple[dict[Name, str], int]:
    """The new action of each message that was revised after the cursor, and the cursor to keep.

    A service that allows edits also ignores a revision whose `version` is not that of its last verdict.
    """
    actions: dict[Name, str] = {}
    while (page := call(f"{server}/v1/revisions?after={cursor}"))["revisions"]:
        actions.update(((r.get("tenant"), r["id"]), r["action"]) for r in page["revisions"])
        cursor = page["cursor"]
    return actions, page["cursor"]


def moderate(server: str, name: str) -> None:
    # This form of source tells the dashboard that the queue chose the messages, not the moderator.
    source = f"review:{name}"
    items = call(f"{server}/v1/review")["items"]
    cursor = revisions(server, 0)[1]  # a real service would store it, and act on these too
    done: list[str | None] = []  # the undo key of each answer, or None for a skip
    while len(done) < len(items):
        item = items[len(done)]
        # With its version, a label cannot land on an edit that has come since.
        shown = [{name: one[name] for name in ("id", "tenant", "version")} for one in (item, *item["copies"])]
        text = f"{item['subject']} {item['excerpt']}".strip()
        # !r keeps a message's control characters away from the terminal.
        wave = item["verdict"].get("wave")
        copies = f"a wave of {wave['copies']} copies" if wave else f"{len(shown) - 1} near-copies"
        print(f"\n{text!r}\nscore {item['verdict']['score']:+.1f}, {copies}")
        key = input("[s]pam, [h]am, s[k]ip, [u]ndo, [q]uit: ").strip().lower()
        if key in LABELS:
            done.append(secrets.token_hex(8))
            given = {"label": LABELS[key], "source": source, "undo_key": done[-1]}
            answer = call(f"{server}/v1/labels", [one | given for one in shown])[0]
            print(answer.get("result") or answer["error"])
        elif key == "k":
            done.append(None)
        elif key == "u" and done and (last := done.pop()):
            print("took back", call(f"{server}/v1/revoke", {"source": source, "undo_key": last})["removed"])
        elif key == "q":
            return
        actions, cursor = revisions(server, cursor)
        for action, count in Counter(actions.values()).items():
            print(DEEDS[action], count)
    print("\nThat was the last one.")


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["--wave"]):
        sys.exit(__doc__)
    if sys.argv[3:]:
        post_wave(sys.argv[1].rstrip("/"))
    try:
        moderate(sys.argv[1].rstrip("/"), sys.argv[2])
    except (EOFError, KeyboardInterrupt):
        print()
