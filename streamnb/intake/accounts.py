"""Check an account, and make its token."""

import hashlib
import re
import secrets
from collections.abc import Iterable

from streamnb.data.accounts import Account, Role
from streamnb.errors import InputError
from streamnb.intake import clock
from streamnb.intake.content import checked_name
from streamnb.ledger.entries import DEFAULT_SOURCE, PAGE_SOURCES, AccountChange

MAX_TENANTS = 500
_NAME = re.compile(r"\w[\w.@+-]{0,99}")
"""A name has no colon, so that no account passes for a token, a reporter or the filter's own sources."""


def hash_of(token: str) -> str:
    """A token is too random to be guessed, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


def addition(name: str, role: Role, tenants: Iterable[str]) -> tuple[AccountChange, str]:
    """The entry that adds an account, and its token. Raises `InputError`."""
    account = Account(name, role, sorted(set(tenants)), clock.moment(clock.now()))
    token = f"snb_{secrets.token_hex(24)}"
    return checked_change(AccountChange(name=name, account=account, token_hash=hash_of(token))), token


def removal(name: str) -> AccountChange:
    return checked_change(AccountChange(name=name))


def checked_change(change: AccountChange) -> AccountChange:
    """Raises `InputError`. On Kafka, another program may have made the entry."""
    if not _NAME.fullmatch(change.name):
        raise InputError(
            "an account's name has 1 to 100 letters, digits and . _ @ + -, and starts with no sign"
        )
    if change.name in (DEFAULT_SOURCE, *PAGE_SOURCES):
        raise InputError(f"{change.name} is the source of labels that name nobody: choose another name")
    if account := change.account:
        has_hash = re.fullmatch("[0-9a-f]{64}", change.token_hash or "")
        if account.name != change.name or account.token or not has_hash:
            raise InputError("a new account needs its name and the hash of its token")
        if account.tenants and account.role == "admin":
            raise InputError("an admin has all tenants: leave the tenant out, or choose another role")
        if len(account.tenants) > MAX_TENANTS:
            raise InputError(f"an account may name up to {MAX_TENANTS} tenants")
        for tenant in account.tenants:
            checked_name("tenant", tenant)
    return change
