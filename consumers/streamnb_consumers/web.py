"""Ask a schema registry or a token endpoint for JSON."""

import base64
import ssl
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import msgspec

from streamnb.errors import InputError, StreamnbError, UnavailableError

_SECONDS = 5
_MAX_BYTES = 16 * 2**20


def checked_url(url: str) -> str:
    """Raises `ValueError`."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
        raise ValueError("write an address that starts with https:// or http://")
    if parts.username is not None:
        raise ValueError("give the user and the password in settings of their own, since this one is logged")
    return url


def ask(
    url: str, login: tuple[str, str] | None, cafile: str | None = None, form: bytes | None = None
) -> tuple[int, dict[str, Any]]:
    """The status, and the answer if that is a JSON object. `UnavailableError` is for what may pass."""
    request = Request(url, form, {"Accept": "application/json"})
    if login:
        secret = base64.b64encode(":".join(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {secret}")
    try:
        context = ssl.create_default_context(cafile=cafile) if cafile else None
    except OSError as error:
        raise InputError(f"cannot load the certificates in {cafile}: {error}") from None
    try:
        try:
            response = urlopen(request, timeout=_SECONDS, context=context)
        except HTTPError as refusal:
            response = refusal
        with response:
            status, body = response.status, response.read(_MAX_BYTES)
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        kind = StreamnbError if isinstance(cause, ssl.SSLCertVerificationError) else UnavailableError
        raise kind(f"cannot reach {url}: {cause}") from None
    if status >= 500 or status in (408, 429):
        raise UnavailableError(f"{url} answered with status {status}")
    try:
        return status, msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, RecursionError):
        return status, {}
