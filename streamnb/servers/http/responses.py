"""From a handler's answer, an error or a file of the page to an HTTP response."""

import logging
from collections.abc import Mapping

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from streamnb.data.answers import Failure
from streamnb.errors import ForbiddenError, InputError, RateError, StreamnbError, UnavailableError

_log = logging.getLogger("streamnb")
_RETRY = {"Retry-After": "1"}
JSON = "application/json"
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE_HEADERS = _HEADERS | {
    # The pages put message text into text nodes only. Should that ever fail, the browser still refuses.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "same-origin",
}


class Refusal(Exception):
    """A request that is answered with an error status, and has changed nothing."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.headers = headers


class Csv(str):
    """An answer that is a table to be saved."""


def file_response(content: bytes, media_type: str) -> Response:
    return Response(content, 200, _PAGE_HEADERS, media_type)


def answer_response(answer: object) -> Response:
    """Bytes are metrics, and anything but those and `Csv` becomes JSON."""
    if isinstance(answer, Csv):
        return Response(answer, 200, _HEADERS, "text/csv")
    if isinstance(answer, bytes):
        return Response(answer, 200, _HEADERS, CONTENT_TYPE_PLAIN_0_0_4)
    return Response(msgspec.json.encode(answer), 400 if isinstance(answer, Failure) else 200, _HEADERS, JSON)


def error_response(error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    reason = str(error)
    match error:
        case Refusal():
            status, headers = error.status, error.headers
        case InputError() | ClientDisconnect():
            status = 400
        case ForbiddenError():
            status = 403
        case RateError(seconds=None):
            status = 413
        case RateError():
            status, headers = 429, {"Retry-After": str(error.seconds)}
        case UnavailableError():
            status, headers = 503, _RETRY
        case MemoryError():
            status, headers, reason = 503, _RETRY, "the server is out of memory: send the request again"
            _log.warning("a request was refused for lack of memory")
        case HTTPException():
            status, headers, reason = error.status_code, error.headers, f"{error.detail}: see /docs"
        case StreamnbError():
            status = 500
            _log.error("a request failed: %s", error)
        case _:
            status, reason = 500, "an internal error: see the server's log"
    return Response(msgspec.json.encode(Failure(None, reason)), status, {**_HEADERS, **(headers or {})}, JSON)
