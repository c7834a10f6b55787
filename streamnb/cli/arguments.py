"""Check the values that people type on the command line."""

import re
from datetime import datetime, timedelta

from streamnb.data.records import MAX_NAME_CHARS
from streamnb.errors import InputError

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def checked_tenant(tenant: str | None) -> str | None:
    if tenant is not None and not 0 < len(tenant) <= MAX_NAME_CHARS:
        raise InputError(f"--tenant takes a name of 1 to {MAX_NAME_CHARS} characters")
    return tenant


def moment(option: str, text: str | None) -> datetime | None:
    """An age such as 2h, seconds since 1970, or an ISO 8601 time, which is local unless it has a zone."""
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) *([mhdw])", text):
            return datetime.now().astimezone() - timedelta(**{_UNITS[age[2]]: float(age[1])})
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return datetime.fromtimestamp(float(text)).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} {text!r} is not a time. Write it like 2026-03-01, 2026-03-01T14:00Z, 30m, 2h or 7d."
        ) from None
