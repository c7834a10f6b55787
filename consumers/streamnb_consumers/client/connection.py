"""What all clients share: their options, their creation, and the meaning of their errors."""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from kafka import errors
from kafka.net.compat import KafkaNetClient

from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb_consumers.client.logs import sieve
from streamnb_consumers.settings import KafkaSettings

REQUEST_MS = 20_000
_REFUSED_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


class BrokerError(UnavailableError):
    """The cluster did not answer, or not as expected. Try again with a new client."""


@contextmanager
def translated() -> Iterator[None]:
    """Wrap calls into the library, and nothing else: whatever it raises, the client is then discarded."""
    try:
        yield
    except StreamnbError:
        raise
    except _REFUSED_LOGIN as error:
        raise StreamnbError(
            f"Kafka refused the login ({error}). Check sasl_mechanism, sasl_username and sasl_password."
        ) from error
    except errors.AuthorizationError as error:
        raise StreamnbError(
            f"Kafka denied access ({error}). Grant this user the topics and groups under the prefix."
        ) from error
    except Exception as error:
        raise BrokerError(f"Kafka is unavailable: {error!r}") from error


class Client:
    """One of the library's clients, connected. Use it as a context manager."""

    def __init__(self, kind: Any, settings: KafkaSettings, **options: object) -> None:
        networks = []

        def network(**given: object) -> object:
            networks.append(made := KafkaNetClient(**given))
            # The clients accept this option, but do not pass it on to where it counts.
            made.cluster.config["allow_auto_create_topics"] = False
            return made

        options |= _security(settings)
        begun = time.monotonic()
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
                causes = [cause for at, cause in sieve.bootstrap_failures.copy() if at >= begun]
                for cause in causes:
                    if isinstance(cause, _REFUSED_LOGIN):
                        raise cause from None
                told = "; ".join(dict.fromkeys(map(str, causes))) or "no answer"
                # A broker hangs up after a refusal, and the library sometimes reports only that.
                if settings.sasl_password and "socket disconnected" in told:
                    told += ". It may have refused the login: check sasl_username and sasl_password"
                where = f"{settings.servers} over {settings.security_protocol}"
                raise BrokerError(f"cannot reach Kafka at {where}: {told}") from error

    def _close(self) -> None:
        self._kafka.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(StreamnbError), translated():
            self._close()


def _security(settings: KafkaSettings) -> dict[str, object]:
    options: dict[str, object] = {"security_protocol": settings.security_protocol}
    if settings.security_protocol.endswith("SSL"):
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=settings.ssl_cafile)
            if settings.ssl_certfile:
                password = settings.ssl_password.get_secret_value() if settings.ssl_password else ""
                context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password)
        except OSError as error:
            raise InputError(f"Kafka settings: cannot load the certificates or the key: {error}") from None
    if settings.sasl_password:
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = settings.sasl_username
        options["sasl_plain_password"] = settings.sasl_password.get_secret_value()
    return options
