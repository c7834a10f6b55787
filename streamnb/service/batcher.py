"""Score the messages of concurrent requests in one call, which costs far less than a call for each."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from streamnb.data.answers import Failure, Verdict
from streamnb.data.message import Message


@dataclass(slots=True)
class _Request:
    item: Message | Failure
    taken: bool = False
    answer: Verdict | Failure | None = None


class Batcher:
    """It has no thread and no timer, so a lone request waits for nothing.

    One caller at a time scores all that is queued. What comes meanwhile makes the next batch.
    """

    def __init__(self, score: Callable[[Sequence[Message | Failure]], list[Verdict | Failure]]) -> None:
        self._score = score
        self._queue: deque[_Request] = deque()
        self._scoring = threading.Lock()

    def submit(self, item: Message | Failure) -> Callable[[], Verdict | Failure]:
        """Queue the item, and return the call that gives its answer. An event loop can yield in between."""
        self._queue.append(request := _Request(item))
        return partial(self._answer, request)

    def _answer(self, request: _Request) -> Verdict | Failure:
        with self._scoring:
            if not request.taken:
                self._score_queue()
        return request.answer or self._score([request.item])[0]

    def _score_queue(self) -> None:
        """If the batch fails, each caller scores its own message, and so gets no error but its own."""
        batch = [self._queue.popleft() for _ in range(len(self._queue))]
        for request in batch:
            request.taken = True
        with suppress(Exception):
            for request, answer in zip(batch, self._score([one.item for one in batch]), strict=True):
                request.answer = answer
