"""Tokens for OAUTHBEARER: from a file that something else keeps fresh, or by OAuth's client credentials."""

from kafka.net.sasl.oauth import AbstractTokenProvider

from streamnb_consumers.client import web
from streamnb_consumers.cluster.kafka_settings import KafkaSettings


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    def extensions(self) -> dict[str, str]:
        return dict(self._settings.sasl_oauth_extensions)

    def token(self) -> str:
        settings = self._settings
        if settings.sasl_oauth_token_file:
            return web.read_token(settings.sasl_oauth_token_file)
        assert settings.sasl_oauth_url and settings.sasl_username and settings.sasl_password
        return web.OAuthClient(
            settings.sasl_oauth_url,
            settings.sasl_username,
            settings.sasl_password.get_secret_value(),
            settings.sasl_oauth_scope,
            settings.sasl_oauth_cafile,
            "sasl_oauth_url, sasl_oauth_scope, sasl_username and sasl_password",
        ).token()
