"""Calls lookups within their time limits. A plain function cannot be interrupted, so it is left."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Any

from django.db import connections

from runs.engine.invocation import completed
from runs.system.connections import close_broken

_Calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
_GRACE = 1.0
"""Lets an async lookup be cancelled, and a request time out with an error of its own."""


class LookupThread:
    """Unlike an executor's threads, one that hangs does not keep the process from ending."""

    def __init__(self) -> None:
        self._calls: _Calls | None = None

    def call(self, lookup: Callable[[], Any], limit: float) -> Any:
        if self._calls is None:
            self._calls = SimpleQueue()
            name = "runsconsole-lookup"
            threading.Thread(target=_serve, args=[self._calls], name=name, daemon=True).start()
        answer: Future[Any] = Future()
        context = contextvars.copy_context()
        self._calls.put((partial(context.run, lambda: completed(lookup(), limit)), answer))
        if not wait([answer], limit + _GRACE).done:
            self.close()
            raise TimeoutError(f"no answer within {limit:g} seconds")
        return answer.result()

    def close(self) -> None:
        if self._calls is not None:
            self._calls.put(None)
        self._calls = None


def _serve(calls: _Calls) -> None:
    for lookup, answer in iter(calls.get, None):
        try:
            answer.set_result(lookup())
        except BaseException as error:
            close_broken()
            answer.set_exception(error)
    connections.close_all()
