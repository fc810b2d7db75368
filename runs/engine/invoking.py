"""Runs user code, plain or async, within its time limit."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from runs.engine.calls import Call
from runs.telemetry.observing import observed_call


def invoke(call: Call, limit: float, fn: Callable[[], Any], doing: str = "") -> Any:
    """A plain function cannot be interrupted; past `limit` its worker loses the lease instead."""
    name = f"{doing} {call.name}".strip()
    described: dict[str, Any]
    described = {"scope": call.scope.path, "key": call.scope.key, "path": call.path, "name": name}
    call.turn.entering(described | {"detail": call.remedies}, limit)
    try:
        if interceptor := call.turn.interceptor:
            return interceptor.invoke(call, doing, lambda: completed(fn(), limit))
        return observed_call(call, doing, lambda: completed(fn(), limit))
    finally:
        call.turn.leaving()


def completed(value: Any, limit: float) -> Any:
    """The value itself, or what it gives when awaited."""
    return _await(value, limit) if inspect.isawaitable(value) else value


@cache
def _loop(_pid: int) -> asyncio.AbstractEventLoop:
    """One loop a process, so that async clients can be shared between calls."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="runsconsole-async", daemon=True).start()
    return loop


def _await(awaitable: Awaitable[Any], limit: float) -> Any:
    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            async with asyncio.timeout(limit):
                return await awaitable, None
        except BaseException as error:  # a SystemExit would end the loop for everyone
            return None, error

    value, error = asyncio.run_coroutine_threadsafe(outcome(), _loop(os.getpid())).result()
    if error:
        raise error
    return value
