"""The ASGI application: it guards each request, reads its body, and hands it to a lane's threads."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.resources import files
from typing import get_type_hints

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb.records import MAX_RECORD_BYTES, Failure
from streamnb.servers.http import openapi
from streamnb.servers.http.bodies import MAIL_TYPE, Body, read_query
from streamnb.servers.http.guard import Access, Guard, Refusal
from streamnb.servers.http.routes import ROUTES, Api, Route

MAX_BODY_BYTES = MAX_RECORD_BYTES
MAX_HELD_BYTES = 3 * MAX_BODY_BYTES
"""The most that the large bodies of all requests under way may hold together."""
MAX_WAITING = 1000
"""The most requests in one lane."""
BODY_SECONDS = 60

_log = logging.getLogger("streamnb")
_SMALL_BYTES = 64 * 1024
"""A larger body is scored in the bulk lane, so that single messages do not queue behind batches."""
_THREADS = {"score": 16, "bulk": 2, "read": 8, "status": 2, "write": 32}
"""Writers mostly wait, for the disk or the broker. So does a message for which a label is parked."""
_RETRY = {"Retry-After": "1"}
_JSON = "application/json"
_FILE_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE_HEADERS = _HEADERS | {
    # The pages put message text into text nodes only. Should that ever fail, the browser still refuses.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "same-origin",
}

Endpoint = Callable[[Request], Awaitable[Response]]


class App:
    """Its counters belong to the event loop's thread."""

    def __init__(self, api: Api, guard: Guard) -> None:
        self._api = api
        self._guard = guard
        self._lanes = {
            lane: ThreadPoolExecutor(threads, f"streamnb-http-{lane}") for lane, threads in _THREADS.items()
        }
        self._load: Counter[str] = Counter()
        """The requests in each lane, and the `bytes` of large bodies."""
        routes = [routing.Route(r.path, self._endpoint(r), methods=[r.method]) for r in ROUTES]
        routes += [routing.Route(path, self._file(content, kind)) for path, content, kind in _files()]
        handlers = dict.fromkeys((Refusal, StreamnbError, HTTPException, ClientDisconnect, 500), _error)
        self.asgi = Starlette(routes=routes, exception_handlers=handlers)
        self.asgi.router.redirect_slashes = False

    def close(self) -> None:
        """Wait for the calls that have begun."""
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)

    def _file(self, content: bytes, media_type: str) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            self._guard.check(Access.PAGE, request.headers)
            return Response(content, 200, _PAGE_HEADERS, media_type)

        return endpoint

    def _endpoint(self, route: Route) -> Endpoint:
        query_type = get_type_hints(route.handler).get("query")

        async def endpoint(request: Request) -> Response:
            self._guard.check(route.access, request.headers)
            arguments = [read_query(request.scope["query_string"], query_type)] if query_type else []
            lane: str = route.lane
            with ExitStack() as held:
                if route.takes is not None:
                    body = await self._read(request, held)
                    # Passing a short text to a thread and back takes longer than scoring it.
                    if route.handler is Api.score and self._api.scores_at_once(arguments[0], body):
                        return _response(self._api.score(arguments[0], body))
                    arguments.append(body)
                    if lane == "score" and len(body.data) > _SMALL_BYTES:
                        lane = "bulk"
                self._hold(lane, 1, MAX_WAITING, held)
                return await asyncio.get_running_loop().run_in_executor(
                    self._lanes[lane], lambda: _response(route.handler(self._api, *arguments))
                )

        return endpoint

    def _hold(self, what: str, amount: int, limit: int, held: ExitStack) -> None:
        if self._load[what] + amount > limit:
            raise UnavailableError("the server is busy: send the request again")
        self._load[what] += amount
        held.callback(self._load.subtract, {what: amount})

    async def _read(self, request: Request, held: ExitStack) -> Body:
        _check_size(int(request.headers.get("content-length", 0)))
        data = bytearray()
        counted = _SMALL_BYTES
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    data += chunk
                    _check_size(len(data))
                    if len(data) > counted:
                        more = len(data) - counted + _SMALL_BYTES
                        self._hold("bytes", more, MAX_HELD_BYTES, held)
                        counted += more
        except TimeoutError:
            raise Refusal(408, f"the body took more than {BODY_SECONDS} s", {"Connection": "close"}) from None
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        return Body(bytes(data), media_type == MAIL_TYPE)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"the body is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB")


def _files() -> Iterator[tuple[str, bytes, str]]:
    yield "/openapi.json", msgspec.json.encode(openapi.document()), _JSON
    pages = {"review.html": "/", "docs.html": "/docs"}
    for file in files(__package__).joinpath("page").iterdir():
        if media_type := _FILE_TYPES.get(file.name.rpartition(".")[2]):
            yield pages.get(file.name, f"/page/{file.name}"), file.read_bytes(), media_type


def _response(answer: object) -> Response:
    if isinstance(answer, bytes):
        return Response(answer, 200, _HEADERS, CONTENT_TYPE_PLAIN_0_0_4)
    return Response(msgspec.json.encode(answer), 400 if isinstance(answer, Failure) else 200, _HEADERS, _JSON)


async def _error(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    reason = str(error)
    match error:
        case Refusal():
            status, headers = error.status, error.headers
        case InputError() | ClientDisconnect():
            status = 400
        case UnavailableError():
            status, headers = 503, _RETRY
        case HTTPException():
            status, headers, reason = error.status_code, error.headers, f"{error.detail}: see /docs"
        case StreamnbError():
            status = 500
            _log.error("a request failed: %s", error)
        case _:
            status, reason = 500, "an internal error: see the server's log"
    return Response(
        msgspec.json.encode(Failure(None, reason)), status, {**_HEADERS, **(headers or {})}, _JSON
    )
