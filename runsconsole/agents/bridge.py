"""Joins an agent, which lives on an event loop, to a context, which belongs to a thread.

The workflow's thread starts the agent on the loop, then does the jobs that the agent hands back.
A pause is therefore raised in the workflow's own thread, where no task group can wrap it and no
hook can catch it. The agent is only cancelled.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future, wait
from contextvars import Context, ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from pydantic_ai import Agent

from runs.authoring.errors import WorkflowMistake

R = TypeVar("R")

CLOSING_SECONDS = 30
_in_call: ContextVar[bool] = ContextVar("in_call", default=False)


class Bridge(Executor):
    """Runs one coroutine on the loop, and its jobs in the thread that waits for it."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def submit(self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        future: Future[R] = Future()
        self._jobs.put((future, partial(fn, *args, **kwargs)))
        return future

    async def ask(self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
        """From the loop: have the workflow's thread call `fn`."""
        if _in_call.get():
            raise WorkflowMistake("A tool of a durable agent cannot call that agent's other tools.")
        return await asyncio.wrap_future(self.submit(fn, *args, **kwargs))

    def drive(self, work: Callable[[], Awaitable[R]], *, forward_errors: bool = False) -> R:
        """Return what `work` gives. A job's error cancels it, unless errors are forwarded."""
        outcome: Future[R] = Future()

        async def main() -> None:
            try:
                outcome.set_result(await work())
            except BaseException as error:  # a SystemExit would end the loop for everyone
                outcome.set_exception(error)
            self._jobs.put(None)

        task = asyncio.run_coroutine_threadsafe(main(), _engine_loop())
        try:
            while job := self._jobs.get():
                _do(*job, forward_errors=forward_errors)
        except BaseException:
            task.cancel()
            wait([outcome], CLOSING_SECONDS)  # so that it closes its MCP servers first
            raise
        return outcome.result()


def _do(future: Future[Any], fn: Callable[[], Any], *, forward_errors: bool) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(fn())
    except Exception as error:
        if not forward_errors:
            raise
        future.set_exception(error)


def blocking(work: Callable[[], Awaitable[R]], context: Context, seconds: float) -> R:
    """Inside a step or an effect: await `work` with the agent's context variables.

    A plain `def` tool runs in this thread. In a pool it could outlive its time limit unseen, and
    write after the engine had taken the attempt for ended.
    """
    bridge = Bridge()

    async def limited() -> R:
        _in_call.set(True)
        with Agent.using_thread_executor(bridge):
            async with asyncio.timeout(seconds):
                return await work()

    return context.run(copy_context).run(bridge.drive, limited, forward_errors=True)


def _engine_loop() -> asyncio.AbstractEventLoop:
    """The loop of async steps and lookups, so that tools can share their clients with those."""
    from runs.engine.invoking import completed  # needs Django, which defining an agent does not

    async def running() -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    loop: asyncio.AbstractEventLoop = completed(running(), CLOSING_SECONDS)
    return loop
