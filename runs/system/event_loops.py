"""Runs coroutines for the engine's threads.

Calls share one event loop, because an async client or lock works only on the loop where it was
first used. While blocking code holds that loop, new calls begin on a spare one.
"""

import asyncio
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Container, Iterator
from concurrent.futures import Executor, Future
from contextlib import suppress
from contextvars import Context, ContextVar
from functools import cache, partial
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext

from runs.authoring.errors import Retryable

log = logging.getLogger(__name__)

R = TypeVar("R")

BLOCKED_AFTER_SECONDS = 2.0
SOONEST_BLOCKED_SECONDS = 0.25
CLOSING_SECONDS = 30

_current: "ContextVar[AsyncCall | None]" = ContextVar("async_call", default=None)
lent_thread: "ContextVar[AsyncCall | None]" = ContextVar("lent_thread", default=None)
"""While it is set, that call's waiting thread takes the place of the loop's default pool."""
_by_thread: "dict[int, AsyncCall]" = {}
_starting = threading.Lock()


class NotBegun(TimeoutError):
    """The time limit passed before the coroutine's first line."""


class CallCancelled(Exception):
    """Nothing waits for the call's result any more."""


if sys.platform == "win32":
    _UsualLoop = asyncio.ProactorEventLoop
else:
    _UsualLoop = asyncio.SelectorEventLoop


class _Loop(_UsualLoop):
    is_blocked = False

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        """Tasks that are ready run before timers that are due. So after the loop was blocked, a
        timer alone would let a task take one more step, and write, past its deadline."""
        call = context.get(_current) if context else None
        if call and call.is_on_time:
            return super().call_soon(call.step, callback, *args, context=context)
        return super().call_soon(callback, *args, context=context)

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        if executor is None and (call := lent_thread.get()) and call.is_idle:
            executor = call
        return super().run_in_executor(executor, func, *args)


@cache
def _loop(_pid: int, number: int) -> _Loop:
    loop = _Loop()
    threading.Thread(
        target=_run_forever, args=[loop], name="runsconsole-async", daemon=True
    ).start()
    return loop


def _run_forever(loop: _Loop) -> None:
    while True:
        # asyncio lets these two out of any task, which would end the loop for every run.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _free_loops() -> Iterator[tuple[_Loop, bool]]:
    """Each loop that is not known to be blocked, and whether it is a spare."""
    for number in count():
        with _starting:
            loop = _loop(os.getpid(), number)
        if not loop.is_blocked:
            yield loop, number > 0


class AsyncCall(Executor):
    """One coroutine on a loop, and an executor whose jobs run in the thread that waits for it.

    `sync_to_async`, and so Django's async queries, use that executor. By default they would share
    one thread with all other runs, and a database connection that nothing ever renews.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], None]] | None] = SimpleQueue()
        self._deadline = math.inf
        self._loop: _Loop | None = None
        self._on_spare = self._finished = False
        self._task: asyncio.Task[None] | None = None
        self._cancelled: set[asyncio.Task[Any]] = set()
        self._why_cancelled: BaseException | None = None
        self._value: Any = None
        self._submitted: Future[Any] | None = None
        # Not kept in a Future, whose result() takes a falsy exception for none.
        self._error: BaseException | None = None

    def run(self, work: Callable[[], Awaitable[R]], limit: float = math.inf) -> R:
        """Return what `work` gives. After `limit` seconds it is cancelled, with a TimeoutError."""
        thread, self._deadline = threading.get_ident(), time.monotonic() + limit
        outer, _by_thread[thread] = _by_thread.get(thread), self
        try:
            self._begin(work, limit)
            self._do_jobs()
        finally:
            if outer:
                _by_thread[thread] = outer
            else:
                del _by_thread[thread]
        if self._on_spare and type(self._error) is RuntimeError:
            # What asyncio raises for a client or a lock that belongs to the shared loop.
            raise Retryable(f"It failed on a spare event loop: {self._error}") from self._error
        if self._error is not None:
            raise self._error
        value: R = self._value
        return value

    def submit(self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        self._submitted = self.hand_over(partial(fn, *args, **kwargs), forwarded=(Exception,))
        return self._submitted

    @property
    def is_idle(self) -> bool:
        """Whether its thread waits for jobs, and is in none that could wait for another."""
        return not self._finished and (self._submitted is None or self._submitted.done())

    def hand_over(
        self, fn: Callable[[], R], forwarded: tuple[type[BaseException], ...] = ()
    ) -> Future[R]:
        """Have the waiting thread call `fn`. An error that is not `forwarded` to the future
        cancels the coroutine, and `run` raises it."""
        future: Future[R] = Future()

        def job() -> None:
            try:
                future.set_result(fn())
            except forwarded as error:
                future.set_exception(error)

        self._jobs.put((future, job))
        return future

    def cancel(self, why: BaseException) -> None:
        """From any thread. `run` raises `why`, unless the coroutine still comes to a result."""
        if self._loop:
            self._loop.call_soon_threadsafe(self._cancel, why)
        else:
            self._why_cancelled = why

    @property
    def is_on_time(self) -> bool:
        """Whether it is under way with a deadline, and has not been cancelled."""
        return self._deadline < math.inf and not self._finished and self._why_cancelled is None

    def step(self, callback: Callable[..., object], *args: Any) -> None:
        """On the loop: let one of this call's tasks go on, cancelled if it is too late."""
        if time.monotonic() >= self._deadline and not self._finished:
            self._cancel(TimeoutError())
            if isinstance(task := getattr(callback, "__self__", None), asyncio.Task):
                self._cancel_once(task)
        callback(*args)

    def _begin(self, work: Callable[[], Awaitable[Any]], limit: float) -> None:
        if (outer := _current.get()) and outer._loop and not outer._finished:
            # An agent's tool needs the sessions that the agent has opened on its loop.
            self._on_spare = outer._on_spare
            if not self._offer(outer._loop, work, max(limit, SOONEST_BLOCKED_SECONDS)):
                raise NotBegun("Blocking code held its event loop until its time limit.")
            return
        patience = min(BLOCKED_AFTER_SECONDS, max(limit / 2, SOONEST_BLOCKED_SECONDS))
        for loop, is_spare in _free_loops():
            self._on_spare = is_spare
            if self._offer(loop, work, patience):
                return
            log.warning("Blocking code in an async call holds the event loop. Using a spare one.")

    def _offer(self, loop: _Loop, work: Callable[[], Awaitable[Any]], patience: float) -> bool:
        """Whether the loop took the call in time. If not, it never will."""
        offer: Future[None] = Future()

        async def take() -> None:
            if offer.set_running_or_notify_cancel():
                self._loop, self._task = loop, asyncio.current_task()
                offer.set_result(None)
                await self._main(work)

        asyncio.run_coroutine_threadsafe(take(), loop)
        with suppress(TimeoutError):
            offer.result(min(patience, threading.TIMEOUT_MAX))
        if not offer.cancel():
            return True
        loop.is_blocked = True
        loop.call_soon_threadsafe(setattr, loop, "is_blocked", False)
        return False

    async def _main(self, work: Callable[[], Awaitable[Any]]) -> None:
        _current.set(self)
        left = self._deadline - time.monotonic()
        timer = asyncio.get_running_loop().call_later(left, self._cancel, TimeoutError())
        try:
            if self._why_cancelled is not None:
                raise self._why_cancelled
            if left <= 0:
                raise NotBegun("Its time limit passed before it could begin.")
            async with ThreadSensitiveContext(executor=self):
                self._value = await work()
        except asyncio.CancelledError as error:
            self._error = error
            if self._why_cancelled is not None:
                self._error, self._why_cancelled.__cause__ = self._why_cancelled, error
        except BaseException as error:
            self._error = error
        timer.cancel()
        self._finished = True
        self._jobs.put(None)

    def _cancel(self, why: BaseException) -> None:
        if self._why_cancelled is None:
            self._why_cancelled = why
            if self._task:
                self._cancel_once(self._task)

    def _cancel_once(self, task: asyncio.Task[Any]) -> None:
        if task not in self._cancelled:
            self._cancelled.add(task)
            task.cancel()

    def _do_jobs(self) -> None:
        try:
            while job := self._jobs.get():
                if job[0].set_running_or_notify_cancel():
                    job[1]()
        except BaseException:
            self.cancel(CallCancelled())
            # Wait, so that it closes what it has opened, such as an agent's MCP servers.
            with suppress(Empty):
                while job := self._jobs.get(timeout=CLOSING_SECONDS):
                    job[0].cancel()
            raise


def cancel_calls(threads: Container[int]) -> None:
    """Cancel the coroutines that these threads wait for, because their run has ended."""
    for thread, call in _by_thread.copy().items():
        if thread in threads:
            call.cancel(CallCancelled("It was cancelled, because its run has ended."))
