"""Lets blocking code wait for an agent that lives on an event loop."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from typing import Any, TypeVar

R = TypeVar("R")
Wait = Callable[[Coroutine[Any, Any, R]], R]


async def in_own_thread(fn: Callable[[Wait[Any]], R]) -> R:
    """Run blocking code that calls back into the agent, such as a framework's sync middleware.

    `fn` gets a function that awaits a coroutine for it. It cannot have the workflow's thread,
    which the coroutine needs, nor one of a pool that other runs could use up.
    """
    loop, result = asyncio.get_running_loop(), Future[R]()
    waiting: list[Future[Any]] = []
    over = threading.Event()

    def wait(coroutine: Coroutine[Any, Any, Any]) -> Any:
        waiting.append(future := asyncio.run_coroutine_threadsafe(unless_over(coroutine), loop))
        try:
            return future.result()
        except CancelledError:
            raise asyncio.CancelledError from None  # which no `except Exception` retries

    async def unless_over(work: Awaitable[Any]) -> Any:
        if over.is_set():
            raise asyncio.CancelledError
        return await work

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(fn(wait))
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    try:
        return await asyncio.wrap_future(result)
    finally:
        over.set()
        for future in waiting:
            future.cancel()
