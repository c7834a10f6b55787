"""The ASGI application: check who asks, read the body, and run the handler in a thread of its lane."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from streamnb.data.records import MAX_MESSAGE_BYTES
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.servers.http import openapi
from streamnb.servers.http.guard import Guard
from streamnb.servers.http.request_bodies import MAIL_TYPE, Body, Query, read_json, read_query
from streamnb.servers.http.responses import JSON, Refusal, answer_response, error_response, file_response
from streamnb.servers.http.routes import ROUTES, Api, Route
from streamnb.servers.spool import MEDIUM_BYTES, SMALL_BYTES, Spool

MAX_BODY_BYTES = MAX_MESSAGE_BYTES
"""That of a raw mail. JSON has lower limits, which are checked once it has arrived."""
MAX_WAITING = 1000
"""The most requests in one lane."""
BODY_SECONDS = 60

_THREADS = {"score": 16, "medium": 2, "large": 1, "read": 8, "status": 2, "write": 32}
"""The threads of each lane. Writing and scoring have many, since a label waits for the disk or the broker, as
does a message for which a label is parked. Medium and large bodies are scored in lanes of their own, so that
single messages do not queue behind them."""
_FILE_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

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
        """The requests in each lane."""
        self._refusing = False
        routes = [routing.Route(r.path, self._endpoint(r), methods=[r.method]) for r in ROUTES]
        routes += [routing.Route(path, self._file(content, kind)) for path, content, kind in _files()]
        handlers = dict.fromkeys(
            (Refusal, StreamnbError, HTTPException, ClientDisconnect, MemoryError, 500), _error
        )
        self.asgi = Starlette(routes=routes, exception_handlers=handlers)
        self.asgi.router.redirect_slashes = False

    def close(self) -> None:
        """Wait for the calls that have begun."""
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)

    def refuse_queued(self) -> None:
        """From now on, a call that has not begun gets 503."""
        self._refusing = True

    def _file(self, content: bytes, media_type: str) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            self._guard.check_host(request)
            return file_response(content, media_type)

        return endpoint

    def _endpoint(self, route: Route) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            given: dict[str, Any] = {"by": self._guard.admit(route.who, request)}
            if route.path.startswith("/v1/"):
                given["query"] = read_query(request.scope["query_string"], route.types.get("query", Query))
            if "body" not in route.types:
                return await self._run(route.lane, lambda: self._call(route, given))
            media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            with Spool() as spool:
                await _read(request, spool)
                return await self._with_body(route, given, spool, media_type == MAIL_TYPE)

        return endpoint

    async def _with_body(self, route: Route, given: dict[str, Any], spool: Spool, is_mail: bool) -> Response:
        lane: str = route.lane
        if route.handler is Api.score:
            if spool.size > SMALL_BYTES:
                lane = "medium" if spool.size <= MEDIUM_BYTES else "large"
            elif answer := await self._api.score_short_text(**given, body=Body(spool.read(), is_mail)):
                return answer_response(answer)

        def call() -> Response:
            with spool.turn(writes=lane == "write"):
                return self._call(route, given | {"body": Body(spool.read(), is_mail)})

        return await self._run(lane, call)

    async def _run(self, lane: str, work: Callable[[], Response]) -> Response:
        if self._load[lane] >= MAX_WAITING:
            raise UnavailableError("the server is busy: send the request again")
        try:
            done = asyncio.get_running_loop().run_in_executor(self._lanes[lane], work)
        except RuntimeError:  # there is no memory for another thread's stack
            raise MemoryError from None
        self._load[lane] += 1
        try:
            return await done
        finally:
            self._load[lane] -= 1

    def _call(self, route: Route, given: dict[str, Any]) -> Response:
        """An error becomes an answer here, since its traceback would keep the body in memory."""
        try:
            if self._refusing:
                raise UnavailableError("the server is stopping: send the request again")
            arguments = {name: value for name, value in given.items() if name in route.types}
            if route.types.get("body", Body) is not Body:
                arguments["body"] = read_json(given["body"], route.types["body"])
            return answer_response(route.handler(self._api, **arguments))
        except (Refusal, StreamnbError, MemoryError) as error:
            return error_response(error)


async def _read(request: Request, spool: Spool) -> None:
    _check_size(int(request.headers.get("content-length", 0)))
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                _check_size(spool.size + len(chunk))
                spool.write(chunk)
    except TimeoutError:
        raise Refusal(408, f"the body took more than {BODY_SECONDS} s", {"Connection": "close"}) from None


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"the body is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB")


@cache
def _files() -> list[tuple[str, bytes, str]]:
    """The path, content and media type of each."""
    found = [("/openapi.json", msgspec.json.encode(openapi.document()), JSON)]
    pages = {"review.html": "/", "docs.html": "/docs"}
    for file in files(__package__).joinpath("page").iterdir():
        if media_type := _FILE_TYPES.get(file.name.rpartition(".")[2]):
            found.append((pages.get(file.name, f"/page/{file.name}"), file.read_bytes(), media_type))
    return found


async def _error(request: Request, error: Exception) -> Response:
    return error_response(error)
