"""Move the unread copies of mail that streamnb has come to reject from its users' inboxes to Junk.

Run it as root each minute, one run at a time, and not during a trial. Dovecot runs no Sieve script for
doveadm, so these moves teach nothing.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from streamnb import Filter

MAIL_ID = re.compile(r"[0-9a-f]{24}")
"""doveadm matches any part of a header, so only a whole id will do."""
IDS_AT_ONCE = 100
SPECIAL_USE = "/private/specialuse"


def doveadm(command, user, *arguments):
    words = ["doveadm", "-f", "json", *command.split(), "-u", user, *arguments]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=300)
    return json.loads(done.stdout or "[]")


def is_one_user(tenant):
    """To doveadm, a name with a wildcard means all who match it."""
    return bool(tenant) and tenant.isprintable() and not {"*", "?"} & set(tenant)


def junk_of(user):
    """The folder with the special use \\Junk, or else the one of that name, which is made if need be."""
    folders = [row["mailbox"] for row in doveadm("mailbox list", user)]
    for folder in sorted(folders, key=lambda name: not re.search("junk|spam", name, re.I)):
        uses = doveadm("mailbox metadata get", user, "--", folder, SPECIAL_USE)
        if any("\\Junk" in row["value"] for row in uses):
            return folder
    if "Junk" not in folders:
        doveadm("mailbox create", user, "-s", "Junk")
    return "Junk"


def retract(user, ids):
    for start in range(0, len(ids), IDS_AT_ONCE):
        some = ids[start : start + IDS_AT_ONCE]
        any_id = [word for id in some for word in ("OR", "header", "X-Streamnb-Id", id)]
        query = ["mailbox", "INBOX", "unseen", "(", *any_id[1:], ")"]
        if doveadm("search", user, *query):
            doveadm("move", user, "--", junk_of(user), *query)


def follow(db, cursor, due):
    """Bring the ids that are `due` for each user up to date, and return the feed's new cursor."""
    with Filter(db, readonly=True) as spam:
        while (page := spam.revisions(cursor)).revisions:
            for revision in page.revisions:
                if is_one_user(revision.tenant) and MAIL_ID.fullmatch(revision.id):
                    ids = due.setdefault(revision.tenant, set())
                    (ids.add if revision.action == "reject" else ids.discard)(revision.id)
            cursor = page.cursor
    return page.cursor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", required=True, help="the database of streamnb serve")
    parser.add_argument("--state", required=True, type=Path, help="the file for the cursor and failed moves")
    options = parser.parse_args()

    first = not options.state.exists()
    state = {"cursor": 0, "due": {}} if first else json.loads(options.state.read_text())
    due, failed = {user: set(ids) for user, ids in state["due"].items()}, {}
    cursor = follow(options.db, state["cursor"], due)
    for user, ids in () if first else due.items():  # earlier revisions may be those of a trial
        try:
            retract(user, sorted(ids))
        except (OSError, subprocess.SubprocessError) as error:
            if getattr(error, "returncode", None) != os.EX_NOUSER:
                failed[user] = sorted(ids)
                cause = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or error
                print(f"The next run tries {user} again: {cause}", file=sys.stderr)

    draft = options.state.with_name(f"{options.state.name}.new")
    with draft.open("w") as file:
        json.dump({"cursor": cursor, "due": failed}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(options.state)
    return os.EX_TEMPFAIL if failed else os.EX_OK


if __name__ == "__main__":
    sys.exit(main())
