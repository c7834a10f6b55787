"""Tokens for OAUTHBEARER: from a file that something else keeps fresh, or by OAuth's client credentials."""

import threading
import time
from contextlib import suppress
from urllib.parse import urlencode

from kafka.net.sasl.oauth import AbstractTokenProvider

from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb_consumers import web
from streamnb_consumers.settings import KafkaSettings

_RENEW_AT = 0.8
"""Of a token's life, as in Java's client. The rest is for an endpoint that is down."""
_UNSTATED_SECONDS = 60

_lock = threading.Lock()
_fetched: dict[object, tuple[str, float, float]] = {}
"""For each login, the token that all clients of this process share, when it came, and its life."""


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    def extensions(self) -> dict[str, str]:
        return dict(self._settings.sasl_oauth_extensions)

    def token(self) -> str:
        settings = self._settings
        if settings.sasl_oauth_token_file:
            try:
                return settings.sasl_oauth_token_file.read_text(encoding="utf-8-sig").strip()
            except (OSError, ValueError) as error:
                raise InputError(f"Kafka settings: cannot read sasl_oauth_token_file: {error}") from None
        login = (
            settings.sasl_oauth_url,
            settings.sasl_username,
            settings.sasl_password,
            settings.sasl_oauth_scope,
        )
        with _lock:
            _, at, seconds = _fetched.get(login, ("", time.monotonic(), 0.0))
            if (age := time.monotonic() - at) >= _RENEW_AT * seconds:
                with suppress(*[UnavailableError] if age < seconds else []):
                    _fetched[login] = self._fetch()
            return _fetched[login][0]

    def _fetch(self) -> tuple[str, float, float]:
        settings, asked = self._settings, time.monotonic()
        assert settings.sasl_oauth_url and settings.sasl_username and settings.sasl_password
        form = {"grant_type": "client_credentials"}
        if settings.sasl_oauth_scope:
            form["scope"] = settings.sasl_oauth_scope
        login = settings.sasl_username, settings.sasl_password.get_secret_value()
        status, answer = web.ask(settings.sasl_oauth_url, login, form=urlencode(form).encode())
        if not isinstance(token := answer.get("access_token"), str):
            cause = f"status {status}, {str(answer.get('error'))[:80]}"
            raise StreamnbError(
                f"{settings.sasl_oauth_url} refused the login ({cause}). "
                "Check sasl_oauth_url, sasl_oauth_scope, sasl_username and sasl_password."
            )
        seconds = str(answer.get("expires_in"))
        return token, asked, float(seconds) if seconds.isdecimal() else _UNSTATED_SECONDS
