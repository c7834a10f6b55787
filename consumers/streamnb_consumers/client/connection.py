"""What all clients share: their options, their creation, and the meaning of their errors."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from kafka import errors
from kafka.net.compat import KafkaNetClient

from streamnb.errors import StreamnbError, UnavailableError
from streamnb_consumers.client import log_filter, repairs
from streamnb_consumers.client.oauth import Tokens
from streamnb_consumers.client.tls import Certificates
from streamnb_consumers.cluster.kafka_settings import KafkaSettings

log_filter.install()
repairs.install()

REQUEST_MS = 20_000
_REFUSED_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
_PERMANENT = {
    errors.InvalidRecordError: "A compacted topic needs a key on every record: set cleanup.policy=delete",
    errors.InvalidTimestampError: "Routed records keep their timestamps: lift the topic's limit on those",
    errors.InvalidSessionTimeoutError: "Set session_seconds to what the cluster allows",
    errors.InconsistentGroupProtocolError: "Another kind of program is in the group: name another group",
    errors.OffsetMetadataTooLargeError: "Raise the brokers' offset.metadata.max.bytes to 4096",
    errors.UnsupportedVersionError: "streamnb needs Kafka 2.4 or later",
    errors.IncompatibleBrokerVersion: "streamnb needs Kafka 2.4 or later",
    errors.UnsupportedForMessageFormatError: "Raise the topic's message.format.version",
    errors.InvalidTopicError: "Check the topic's name",
    errors.InvalidGroupIdError: "Check the group's name",
    errors.PolicyViolationError: "Ask who runs the cluster",
}
"""Refusals that no second attempt can change, and what to do about each."""


class BrokerError(UnavailableError):
    """The cluster did not answer, or not as expected. Try again with a new client."""


@contextmanager
def translated(about: str = "") -> Iterator[None]:
    """Wrap calls into the library, and nothing else: whatever it raises, the client is then discarded."""
    try:
        yield
    except StreamnbError:
        raise
    except _REFUSED_LOGIN as error:
        raise StreamnbError(
            f"Kafka refused the login ({error}). Check sasl_mechanism, and the user and password or token."
        ) from error
    except errors.AuthorizationError as error:
        raise StreamnbError(
            f"Kafka denied access ({error}). Grant this user the topics and groups under the prefix, "
            "and those that the pipeline file names."
        ) from error
    except tuple(_PERMANENT) as error:
        remedy = next(remedy for kind, remedy in _PERMANENT.items() if isinstance(error, kind))
        raise StreamnbError(f"Kafka refused {about or 'a request'} ({error}). {remedy}.") from error
    except Exception as error:
        if errors.ClusterAuthorizationFailedError.__name__ in str(error):  # a producer wraps it
            raise StreamnbError("Kafka denied access: this user may write to no topic.") from error
        raise BrokerError(f"Kafka is unavailable: {error!r}") from error


class Client:
    """One of the library's clients, connected. Use it as a context manager."""

    def __init__(self, kind: Any, settings: KafkaSettings, **options: object) -> None:
        networks = []
        failures: list[BaseException] = []

        def network(**given: object) -> object:
            networks.append(made := KafkaNetClient(**given))
            # The clients accept this option, but do not pass it on to where it counts.
            made.cluster.config["allow_auto_create_topics"] = False
            _watch_bootstrap(made._manager, failures)
            return made

        options |= _security(settings)
        with translated():
            try:
                self._kafka = kind(
                    bootstrap_servers=settings.servers.split(","),
                    client_id="streamnb",
                    bootstrap_timeout_ms=5000,
                    request_timeout_ms=REQUEST_MS,
                    reconnect_backoff_max_ms=2000,
                    metadata_max_age_ms=30_000,
                    kafka_client=network,
                    **options,
                )
            except Exception as error:
                # A constructor that fails leaves its I/O thread and sockets behind.
                for unused in networks:
                    unused.close()
                if not isinstance(error, errors.KafkaTimeoutError):
                    raise
                causes = "; ".join(dict.fromkeys(map(str, failures))) or "no answer"
                where = f"{settings.servers} over {settings.security_protocol}"
                raise BrokerError(f"cannot reach Kafka at {where}: {causes}") from error
        for made in networks:
            del made._manager.update_backoff  # undo `_watch_bootstrap`

    def _close(self) -> None:
        self._kafka.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(StreamnbError), translated():
            self._close()


def _watch_bootstrap(manager: Any, failures: list[BaseException]) -> None:
    """Collect why the first connection fails: the library retries, and then raises only a timeout.

    It backs off while it handles each failure. That is the place to keep the cause, and to give up at a
    refused login, since trying again could get the account locked.
    """
    update_backoff = manager.update_backoff

    def back_off(node: object) -> Any:
        if failure := sys.exception():
            if isinstance(failure, _REFUSED_LOGIN):
                raise failure
            failures.append(failure)
        return update_backoff(node)

    manager.update_backoff = back_off


def _security(settings: KafkaSettings) -> dict[str, object]:
    options: dict[str, object] = {"security_protocol": settings.security_protocol}
    if settings.security_protocol.endswith("SSL"):
        password = settings.ssl_password.get_secret_value() if settings.ssl_password else None
        certificates = Certificates(
            settings.ssl_cafile, settings.ssl_certfile, settings.ssl_keyfile, password
        )
        options["ssl_context"] = certificates.context()
    if settings.sasl_mechanism == "OAUTHBEARER":
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_oauth_token_provider"] = tokens = Tokens(settings)
        tokens.token()  # on the library's own thread, an error would only look like a failed connection
    elif settings.sasl_password:
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = settings.sasl_username
        options["sasl_plain_password"] = settings.sasl_password.get_secret_value()
    return options
