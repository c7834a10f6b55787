"""Who may ask: the checks on a request's Host, Origin and token."""

import hmac
import ipaddress
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto

from streamnb.errors import InputError

_HOST = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:.]+)\]|(?P<plain>[\w.-]+?)\.?)(?::\d+)?", re.ASCII)


class Refusal(Exception):
    """A request that is answered with an error status, and has changed nothing."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.headers = headers


class Access(Enum):
    PROBE = auto()
    """Health checks: open to anyone, under any host name."""
    PAGE = auto()
    """Files that hold no data: no token, and other sites may link to them."""
    METRICS = auto()
    """As `SCORE`, or as `PROBE` if they are public."""
    SCORE = auto()
    """Either token."""
    FULL = auto()
    """The main token."""


class Guard:
    def __init__(
        self,
        token: str | None,
        score_token: str | None,
        allowed_hosts: Iterable[str],
        public_metrics: bool = False,
    ) -> None:
        for name, value in (("token", token), ("scoring token", score_token)):
            if value is not None and not re.fullmatch(r"[!-~]+", value):
                raise InputError(f"the {name} must be one or more ASCII characters, with no spaces")
        if score_token is not None and token in (None, score_token):
            raise InputError("a scoring token needs a different main token beside it: set --token too")
        self._token = token and token.encode()
        self._score_token = score_token and score_token.encode()
        self._metrics = Access.PROBE if public_metrics else Access.SCORE
        self._hosts = {"localhost"}
        for host in allowed_hosts:
            allowed = _host_name(host)
            if allowed is None:
                raise InputError(f"an allowed host is a name such as spam.example.org, not {host!r}")
            self._hosts.add(allowed)

    def check(self, access: Access, headers: Mapping[str, str]) -> None:
        """Raises `Refusal`."""
        access = self._metrics if access is Access.METRICS else access
        if access is Access.PROBE:
            return
        host = headers.get("host", "localhost")
        if not self._is_ours(_host_name(host)):
            raise Refusal(403, f"this server does not answer to {host[:100]!r}: name it with --allow-host")
        if access is Access.PAGE:
            return
        # Browsers set these headers and pages cannot. Other clients send neither.
        origin, site = headers.get("origin"), headers.get("sec-fetch-site", "none")
        foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if foreign or site not in ("same-origin", "none"):
            raise Refusal(403, "pages of other sites may not use this server; a proxy must pass Host on")
        if self._token:
            self._check_token(access, self._token, headers.get("authorization", ""))

    def _is_ours(self, name: str | None) -> bool:
        """Another site can point a name of its own at this machine, but it cannot own an IP address."""
        if name in self._hosts:
            return True
        with suppress(ValueError):
            ipaddress.ip_address(name or "")
            return True
        return False

    def _check_token(self, access: Access, token: bytes, authorization: str) -> None:
        scheme, _, credential = authorization.partition(" ")
        given = credential.strip().encode() if scheme.lower() == "bearer" else b""
        if hmac.compare_digest(given, token):
            return
        if not (self._score_token and hmac.compare_digest(given, self._score_token)):
            reason = "the token is wrong" if given else "send the header Authorization: Bearer TOKEN"
            raise Refusal(401, reason, {"WWW-Authenticate": "Bearer"})
        if access is not Access.SCORE:
            raise Refusal(403, "the scoring token can neither label nor read messages")


def _host_name(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found and (found["bracketed"] or found["plain"])
