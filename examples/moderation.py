"""Work through the review queue from a terminal, with nothing but the standard library.

    python examples/moderation.py http://127.0.0.1:8700 ana

If the server has a token, put it in STREAMNB_TOKEN.
"""

import json
import os
import sys
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

LABELS = {"s": "spam", "h": "ham"}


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


def moderate(server: str, name: str) -> None:
    # This form of source tells the dashboard that the queue chose the messages, not the moderator.
    source = f"review:{name}"
    items = call(f"{server}/v1/review")["items"]
    done: list[list[str]] = []  # the ids that each answer labelled
    while len(done) < len(items):
        item = items[len(done)]
        ids = [item["id"], *(copy["id"] for copy in item["copies"])]
        text = f"{item['subject']} {item['excerpt']}".strip()
        # !r keeps a message's control characters away from the terminal.
        print(f"\n{text!r}\nscore {item['verdict']['score']:+.1f}, {len(ids) - 1} near-copies")
        key = input("[s]pam, [h]am, s[k]ip, [u]ndo, [q]uit: ").strip().lower()
        if key in LABELS:
            labels = [{"id": id, "label": LABELS[key], "source": source} for id in ids]
            print(call(f"{server}/v1/labels", labels)[0]["result"])
            done.append(ids)
        elif key == "k":
            done.append([])
        elif key == "u" and done and (ids := done.pop()):
            print("took back", call(f"{server}/v1/revoke", {"source": source, "ids": ids})["removed"])
        elif key == "q":
            return
    print("\nThat was the last one.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        moderate(sys.argv[1].rstrip("/"), sys.argv[2])
    except (EOFError, KeyboardInterrupt):
        print()
