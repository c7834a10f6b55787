"""A revocation that takes back no more than its preview showed.

The preview's answer carries a token: the end of the label log as the preview saw it, and a hash of what was
asked. The token needs no state, so it outlives a restart and holds on every replica.
"""

import hashlib
import re

import msgspec
from msgspec.structs import replace

from streamnb.data.answers import Revocation
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.ledger.entries import Revoke

_TOKEN = re.compile(r"([0-9]{1,18})-([0-9]{1,18})-[0-9a-f]+")


def preview(engine: Engine, asked: Revoke) -> Revocation:
    with engine.query() as tables:
        last_parked = max((label.time for label in tables.parked.find(asked.parked)), default=0)
    entry = replace(asked, as_of=engine.position, parked_before=last_parked + 1)
    return replace(engine.preview(entry), preview=_token(entry))


def as_previewed(asked: Revoke, token: str) -> Revoke:
    """Raises `InputError` unless the token comes from a preview of this very revocation."""
    if found := _TOKEN.fullmatch(token):
        entry = replace(asked, as_of=int(found[1]), parked_before=int(found[2]))
        if _token(entry) == token:
            return entry
    raise InputError("the preview was not of this source, time and id: ask for a new one with dry_run")


def _token(entry: Revoke) -> str:
    asked = hashlib.blake2b(msgspec.json.encode(entry), digest_size=8).hexdigest()
    return f"{entry.as_of}-{entry.parked_before}-{asked}"
