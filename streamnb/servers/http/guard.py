"""Access control: check a request's Host and Origin, and find the caller by its token or its proxy."""

import hmac
import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from enum import Flag, auto

from starlette.requests import Request

from streamnb.data.accounts import Account
from streamnb.errors import ForbiddenError, InputError, UnavailableError
from streamnb.intake import clock
from streamnb.intake.accounts import hash_of
from streamnb.ledger.entries import Actor
from streamnb.servers.http.responses import Refusal
from streamnb.service.embedded import Service

USER_HEADER = "X-Forwarded-User"
_HOST = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:.]+)\]|(?P<plain>[\w.-]+?)\.?)(?::\d+)?", re.ASCII)


class Who(Flag):
    """The kinds of caller. A route is open to some of them."""

    ADMIN = auto()
    MODERATOR = auto()
    """A moderator whose account is not limited to some tenants."""
    TENANT_MODERATOR = auto()
    SCORER = auto()
    SCORING_TOKEN = auto()
    PUBLIC = auto()
    """Anybody, under any host name."""
    MONITOR = auto()
    """Anybody too, but only with --public-metrics."""

    def __str__(self) -> str:
        return ", ".join(_IN_WORDS[one] for one in self)


_IN_WORDS = {
    Who.ADMIN: "an admin",
    Who.MODERATOR: "a moderator of all tenants",
    Who.TENANT_MODERATOR: "a moderator of some tenants",
    Who.SCORER: "a scorer",
    Who.SCORING_TOKEN: "the scoring token",
    Who.PUBLIC: "anybody",
    Who.MONITOR: "anybody with --public-metrics",
}


class Guard:
    def __init__(
        self,
        service: Service,
        *,
        token: str | None = None,
        score_token: str | None = None,
        allowed_hosts: Iterable[str] = (),
        public_metrics: bool = False,
        trusted_proxies: Iterable[str] = (),
        user_header: str = USER_HEADER,
    ) -> None:
        for name, value in (("token", token), ("scoring token", score_token)):
            if value is not None and not re.fullmatch(r"[!-~]+", value):
                raise InputError(f"the {name} must be one or more ASCII characters, with no spaces")
        try:
            self._proxies = [ipaddress.ip_network(proxy) for proxy in trusted_proxies]
        except ValueError as error:
            raise InputError(f"a trusted proxy is an IP address or a network: {error}") from None
        self._service, self._user_header = service, user_header
        self._token, self._score_token = token, score_token
        self.open = not (token or score_token or self._proxies)
        """Whether requests need no token, for as long as there has been no account."""
        no_admin = not (token or self._proxies or service.engine.accounts.used) and service.knows_accounts()
        if score_token is not None and (score_token == token or no_admin):
            raise InputError("a scoring token needs a different main token beside it: set --token too")
        self._public = Who.PUBLIC | Who.MONITOR if public_metrics else Who.PUBLIC
        self._hosts = {"localhost"}
        for host in allowed_hosts:
            allowed = _host_name(host)
            if allowed is None:
                raise InputError(f"an allowed host is a name such as spam.example.org, not {host!r}")
            self._hosts.add(allowed)

    def is_open(self) -> bool:
        return self.open and not self._service.engine.accounts.used

    def check_host(self, request: Request) -> str:
        """Returns the Host, or raises `Refusal`. The page's files hold no data, and get only this check."""
        host = request.headers.get("host", "localhost")
        if not self._is_ours(_host_name(host)):
            raise Refusal(403, f"this server does not answer to {host[:100]!r}: name it with --allow-host")
        return host

    def admit(self, who: Who, request: Request) -> Actor | None:
        """Returns the caller, or None for a public route. Raises an error unless the caller is in `who`."""
        if who & self._public:
            return None
        host, headers = self.check_host(request), request.headers
        # Browsers set these headers and pages cannot. Other clients send neither.
        origin, site = headers.get("origin"), headers.get("sec-fetch-site", "none")
        foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if foreign or site not in ("same-origin", "none"):
            raise Refusal(403, "pages of other sites may not use this server; a proxy must pass Host on")
        kind, actor = self._identify(request, scoring=Who.SCORING_TOKEN in who)
        if kind not in who:
            raise ForbiddenError(f"this is not for {kind}, but for {who & ~Who.MONITOR}")
        return actor

    def _is_ours(self, name: str | None) -> bool:
        """Another site can point a name of its own at this machine, but it cannot own an IP address."""
        if name in self._hosts:
            return True
        with suppress(ValueError):
            ipaddress.ip_address(name or "")
            return True
        return False

    def _identify(self, request: Request, scoring: bool) -> tuple[Who, Actor]:
        """A replica that is catching up may have missed a change of accounts.

        So it admits an account only to the routes for `scoring`, and tells an unknown one to try again.
        """
        accounts, name = self._service.engine.accounts, self._proxied_name(request)
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        given = credential.strip() if scheme.lower() == "bearer" and name is None else ""
        if self._token and hmac.compare_digest(given.encode(), self._token.encode()):
            return Who.ADMIN, Actor("token:main", clock.now())
        if self._score_token and hmac.compare_digest(given.encode(), self._score_token.encode()):
            return Who.SCORING_TOKEN, Actor("token:score", clock.now(), "scorer")
        account = (
            accounts.by_name.get(name.casefold()) if name else accounts.by_token_hash.get(hash_of(given))
        )
        admitted = account is not None or self.is_open()
        in_doubt = not scoring if admitted else bool(name or given)
        if in_doubt and not self._service.knows_accounts():
            raise UnavailableError("this replica is catching up, and may not know all accounts yet")
        if account:
            return _kind(account), Actor(account.name, clock.now(), account.role, account.tenants or None)
        if admitted:
            return Who.ADMIN, Actor("token:none", clock.now())
        if name:
            raise ForbiddenError(f"{name[:100]!r} has no account: ask an administrator for one")
        reason = "the token is wrong" if given else "send the header Authorization: Bearer TOKEN"
        raise Refusal(401, reason, {"WWW-Authenticate": "Bearer"})

    def _proxied_name(self, request: Request) -> str | None:
        names = request.headers.getlist(self._user_header) if self._proxies else []
        if not any(names) or request.client is None:
            return None
        address = ipaddress.ip_address(request.client.host)
        if not any(address in proxy for proxy in self._proxies):
            return None
        if len(names) > 1:
            raise ForbiddenError(f"the proxy must replace {self._user_header}, and not add another")
        return names[0].encode("latin-1").decode(errors="replace")


def _kind(account: Account) -> Who:
    if account.role == "moderator":
        return Who.TENANT_MODERATOR if account.tenants else Who.MODERATOR
    return Who.ADMIN if account.role == "admin" else Who.SCORER


def _host_name(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found and (found["bracketed"] or found["plain"])
