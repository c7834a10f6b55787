"""The exceptions that streamnb raises on purpose. Their messages are written for the user."""


class StreamnbError(Exception):
    """The base of every error below."""


class InputError(StreamnbError, ValueError):
    """A record, file or setting is malformed or past a limit. Nothing was changed."""


class ForbiddenError(StreamnbError):
    """An account has asked for what its role or its tenants do not allow. Nothing was changed."""


class DatabaseError(StreamnbError):
    """The database file is missing, locked, damaged, foreign or too new. It was left untouched."""


class UnavailableError(StreamnbError):
    """A label could not be made durable just now (a full disk, a broker that is down). Send it again."""


class RateError(UnavailableError):
    """A source is past its label rate. `seconds` is how long to wait, or None if no wait would do."""

    def __init__(self, message: str, seconds: int | None) -> None:
        super().__init__(message)
        self.seconds = seconds
