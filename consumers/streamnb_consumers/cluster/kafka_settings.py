"""How to reach the cluster, and how to create the topics."""

import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import (
    Field,
    FilePath,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from streamnb.data.records import MAX_MESSAGE_BYTES
from streamnb.errors import InputError
from streamnb_consumers.client import web
from streamnb_consumers.pipeline import file

_ENV_PREFIX = "STREAMNB_KAFKA_"


class KafkaSettings(BaseSettings):
    """The settings of Kafka mode. Each can be a key in a TOML file or a STREAMNB_KAFKA_* variable."""

    model_config = SettingsConfigDict(env_prefix=_ENV_PREFIX, env_ignore_empty=True, frozen=True)

    servers: str
    prefix: str = Field("streamnb", pattern=r"^[A-Za-z0-9._-]{1,200}$")

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    ssl_cafile: FilePath | None = None
    ssl_certfile: FilePath | None = None
    ssl_keyfile: FilePath | None = None
    ssl_password: SecretStr | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_oauth_url: str | None = None
    """The token endpoint, at which the user and the password are the client's id and secret."""
    sasl_oauth_scope: str | None = None
    sasl_oauth_cafile: FilePath | None = None
    """The authorities to trust at the token endpoint, which are seldom those of the brokers."""
    sasl_oauth_token_file: FilePath | None = None
    """In place of an endpoint. It is read at each login."""
    sasl_oauth_extensions: dict[str, str] = {}

    partitions: int = Field(6, ge=1)
    """Of a new `messages` or `verdicts` topic. It caps the number of scorers that have work."""
    replication_factor: int | None = Field(None, ge=1)
    """Of new topics. By default 3, or the number of brokers if there are fewer."""
    max_record_bytes: int = Field(MAX_MESSAGE_BYTES + 2**20, ge=2**20)
    """The `max.message.bytes` of a new `messages` or `feedback` topic."""
    session_seconds: float = Field(10, ge=1, le=300)
    """How long a silent scorer or labeler keeps its partitions."""
    label_seconds: float = Field(10, gt=0, le=3600)
    """How long a label given over HTTP or spamd waits for its receipt."""
    erase_hours: float = Field(24, ge=0, le=10**6)
    """How soon after an erasure the label log is shortened, at the latest. 0 leaves that to the command."""
    shorten_hours: float = Field(30 * 24, ge=0, le=10**6)
    """Shorten the log whenever its first record is this old, erasure or not. With 0 it can grow for ever."""

    _pipeline: file.Pipeline | None = PrivateAttr(None)

    @property
    def pipeline(self) -> file.Pipeline | None:
        return self._pipeline

    @property
    def own_topics(self) -> list[str]:
        kinds = "feedback", "labels", "verdicts", "dead-letters", "index"
        return [f"{self.prefix}.{kind}" for kind in kinds]

    @property
    def inputs(self) -> tuple[file.Source, ...]:
        """The topics to score. Those of a pipeline file take the place of `messages`."""
        return self._pipeline.inputs if self._pipeline else (file.Source(f"{self.prefix}.messages"),)

    @property
    def mapped_feedback(self) -> tuple[file.Source, ...]:
        """The user's own topics of labels."""
        return self._pipeline.feedback if self._pipeline else ()

    @property
    def has_routes(self) -> bool:
        return bool(self._pipeline and self._pipeline.route_topics)

    def with_pipeline(self, path: Path) -> Self:
        """These settings, for the topics of a pipeline file. Raises `InputError`."""
        copy = self.model_copy()
        copy._pipeline = found = file.load(path)
        if taken := found.topics.intersection(self.own_topics):
            raise InputError(
                f"{path}: {taken.pop()} is one of streamnb's own topics. Choose another --prefix."
            )
        return copy

    @classmethod
    def load(cls, servers: str, prefix: str = "streamnb", config: Path | None = None) -> Self:
        """Read the settings, or raise `InputError`. The environment outranks the file."""
        try:
            written = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read the Kafka settings in {config}: {error}") from None
        if misplaced := sorted(written.keys() & {"servers", "prefix"}):
            raise InputError(f"{config} cannot set {misplaced[0]}: use --kafka and --prefix")
        try:
            return cls(**{**written, **EnvSettingsSource(cls)(), "servers": servers, "prefix": prefix})
        except SettingsError:
            raise InputError(f"{_ENV_PREFIX}SASL_OAUTH_EXTENSIONS must be a JSON object") from None
        except ValidationError as error:
            # The error's own text would quote the values, passwords among them.
            first = error.errors()[0]
            cause = "no such setting" if first["type"] == "extra_forbidden" else first["msg"]
            where = "".join(f"{name}: " for name in first["loc"])
            raise InputError(f"Kafka settings: {where}{cause.removeprefix('Value error, ')}") from None

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.upper() if isinstance(value, str) else value

    @field_validator("servers")
    @classmethod
    def _addresses(cls, servers: str) -> str:
        addresses = [address.strip() for address in servers.split(",")]
        for address in addresses:
            host, _, port = address.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
                raise ValueError("write them as HOST:PORT, with commas between")
        return ",".join(addresses)

    @field_validator("sasl_oauth_url")
    @classmethod
    def _url(cls, url: str | None) -> str | None:
        return url and web.checked_url(url)

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        sasl = self.security_protocol.startswith("SASL")
        tokens = [source for source in (self.sasl_oauth_url, self.sasl_oauth_token_file) if source]
        if len(tokens) != (self.sasl_mechanism == "OAUTHBEARER") or (tokens and not sasl):
            raise ValueError(
                "tokens need a SASL security_protocol, sasl_mechanism OAUTHBEARER, "
                "and either sasl_oauth_url or sasl_oauth_token_file"
            )
        if self.sasl_oauth_cafile and not self.sasl_oauth_url:
            raise ValueError("sasl_oauth_cafile needs sasl_oauth_url")
        if sasl and not self.sasl_oauth_token_file and not (self.sasl_username and self.sasl_password):
            raise ValueError(f"{self.security_protocol} needs sasl_username and sasl_password")
        if not sasl and (self.sasl_username or self.sasl_password):
            raise ValueError("a SASL user needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if not self.security_protocol.endswith("SSL") and (self.ssl_cafile or self.ssl_certfile):
            raise ValueError("a certificate needs security_protocol SSL or SASL_SSL")
        return self
