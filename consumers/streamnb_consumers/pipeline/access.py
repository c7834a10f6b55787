"""The `[registry]` table of a pipeline file: where the schema registry is, and how to log in."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from streamnb_consumers.client import web
from streamnb_consumers.client.tls import Certificates
from streamnb_consumers.pipeline.toml_table import Table

_KEYS = (
    *("url", "headers", "username", "password", "token", "token_file"),
    *("oauth_url", "oauth_scope", "oauth_cafile", "cafile", "certfile", "keyfile", "key_password"),
)
_NEEDS = {
    "oauth_url": "username",
    "oauth_scope": "oauth_url",
    "oauth_cafile": "oauth_url",
    "keyfile": "certfile",
}


@dataclass(frozen=True)
class RegistryAccess:
    url: str
    certificates: Certificates = field(default_factory=Certificates)
    fixed_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: Callable[[], str] | None = field(default=None, repr=False)
    """Gives the bearer token for the next request. A password is among the `fixed_headers` instead."""

    def headers(self) -> Mapping[str, str]:
        bearer = {"Authorization": f"Bearer {self.token()}"} if self.token else {}
        return {**self.fixed_headers, **bearer}


def registry_access(file: Table) -> RegistryAccess:
    table = file.table("registry", _KEYS)
    for key, needed in _NEEDS.items():
        if table.get(key, str) and not table.get(needed, str):
            raise table.error(key, f"it needs {needed} too")
    url, certfile = _url(table, "url"), table.get("certfile", str)
    if certfile and not url.lower().startswith("https:"):
        raise table.error("certfile", "a client certificate needs a url that starts with https://")
    certificates = Certificates(
        table.get("cafile", str), certfile, table.get("keyfile", str), _secret(table, "key_password")
    )

    username, password = table.get("username", str), _secret(table, "password")
    token, token_file = _secret(table, "token"), table.get("token_file", str)
    if sum(map(bool, (username, token, token_file))) > 1:
        raise file.error("registry", "give one of username, token (or STREAMNB_REGISTRY_TOKEN), token_file")
    if username and not password:
        raise table.error("password", "a username needs one, here or in STREAMNB_REGISTRY_PASSWORD")
    headers = _headers(table.table("headers"))
    bearer: Callable[[], str] | None = None
    if token:
        bearer = token.strip
    elif token_file:
        bearer = partial(web.read_token, Path(token_file))
    elif username and password and table.get("oauth_url", str):
        scope, cafile = table.get("oauth_scope", str), table.get("oauth_cafile", str)
        names = "oauth_url, oauth_scope, username and password under [registry]"
        bearer = web.OAuthClient(_url(table, "oauth_url"), username, password, scope, cafile, names).token
    elif username and password:
        headers |= web.basic(username, password)
    return RegistryAccess(url.rstrip("/"), certificates, headers, bearer)


def _url(table: Table, key: str) -> str:
    written = table.get(key, str) or ""
    try:
        return web.checked_url(written)
    except ValueError as error:
        raise table.error(key, error) from None


def _secret(table: Table, key: str) -> str | None:
    return os.environ.get(f"STREAMNB_REGISTRY_{key.upper()}") or table.get(key, str)


def _headers(table: Table) -> dict[str, str]:
    """With a token, Confluent Cloud wants the cluster and the identity pool in headers."""
    if not all(re.fullmatch(r"[A-Za-z0-9_-]+", name) for name in table.given):
        raise table.error("NAME", "a header's name has only letters, digits, _ and -")
    return {name: table.get(name, str) or "" for name in table.given}
