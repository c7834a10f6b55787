"""Ask a schema registry or a token endpoint for JSON, and log in to them."""

import base64
import re
import ssl
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote_plus, urlencode, urlsplit
from urllib.request import Request, urlopen

import msgspec

from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb_consumers.client.tls import Certificates

_SECONDS = 5
_MAX_BYTES = 16 * 2**20
_REFUSED_CERTIFICATE = re.compile(r"CERTIFICATE|UNKNOWN_CA")
"""In OpenSSL's name for a failure, when either side does not accept the other's certificate."""
_RENEW_AT = 0.8
"""The share of a token's life after which it is renewed. The rest allows for an endpoint that is down."""
_UNSTATED_SECONDS = 60
"""The life of a token whose endpoint states none."""

_lock = threading.Lock()
_tokens: dict["OAuthClient", tuple[str, float, float]] = {}
"""For each login, the token that this whole process shares, when it came, and its life."""


def checked_url(url: str) -> str:
    """Raises `ValueError` unless it is an HTTP address without a login."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
        raise ValueError("write an address that starts with https:// or http://")
    if parts.username is not None:
        raise ValueError("give the user and the password in settings of their own, since this one is logged")
    return url


def basic(user: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def ask(
    url: str, headers: Mapping[str, str], certificates: Certificates, form: bytes | None = None
) -> tuple[int, dict[str, Any]]:
    """The status, and the answer if that is a JSON object. Transient trouble is an `UnavailableError`."""
    request = Request(url, form, {"Accept": "application/json"})
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):  # the library's own error would quote the secret
            raise InputError(f"the {name} header for {url} must be one line of ASCII")
        request.add_unredirected_header(name, value)
    context = certificates.context()
    try:
        try:
            response = urlopen(request, timeout=_SECONDS, context=context)
        except HTTPError as refusal:
            response = refusal
        with response:
            status, body = response.status, response.read(_MAX_BYTES)
    except (OSError, HTTPException) as error:
        cause = error.reason if isinstance(error, URLError) else error
        permanent = isinstance(cause, ssl.SSLError) and _REFUSED_CERTIFICATE.search(str(cause))
        raise (StreamnbError if permanent else UnavailableError)(f"cannot reach {url}: {cause}") from None
    if status >= 500 or status in (408, 429):
        raise UnavailableError(f"{url} answered with status {status}")
    try:
        return status, msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, RecursionError):
        return status, {}


def read_token(file: Path) -> str:
    """From a file that something else keeps fresh."""
    try:
        return file.read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the token in {file}: {error}") from None


@dataclass(frozen=True)
class OAuthClient:
    """Gets tokens from the endpoint at `url`, by OAuth's client credentials."""

    url: str
    id: str
    secret: str = field(repr=False)
    scope: str | None
    cafile: Path | str | None
    settings: str
    """The names of the settings to check if the login is refused."""

    def token(self) -> str:
        with _lock:
            _, at, seconds = _tokens.get(self, ("", time.monotonic(), 0.0))
            if (age := time.monotonic() - at) >= _RENEW_AT * seconds:
                try:
                    _tokens[self] = self._fetch()
                except UnavailableError:
                    if age >= seconds:  # until then the old token will do
                        raise
            return _tokens[self][0]

    def _fetch(self) -> tuple[str, float, float]:
        asked = time.monotonic()
        form = {"grant_type": "client_credentials"}
        if self.scope:
            form["scope"] = self.scope
        login = basic(quote_plus(self.id), quote_plus(self.secret))  # RFC 6749, 2.3.1
        status, answer = ask(self.url, login, Certificates(self.cafile), urlencode(form).encode())
        if not isinstance(token := answer.get("access_token"), str):
            cause = f"status {status}, {str(answer.get('error'))[:80]}"
            raise StreamnbError(f"{self.url} refused the login ({cause}). Check {self.settings}.")
        seconds = str(answer.get("expires_in"))
        return token, asked, float(seconds) if seconds.isdecimal() else _UNSTATED_SECONDS
