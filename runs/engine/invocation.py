"""Runs user code, plain or async, to its end and within its time limit."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ledger.common import clock
from runs.authoring.errors import NotSent, Rejected
from runs.engine import borrowing, failures
from runs.engine.call import Call
from runs.engine.passes import Purpose
from runs.system import connection_pool, connections, process
from runs.system.event_loops import AsyncCall, NotBegun
from runs.system.process import Process
from runs.telemetry.hooks import observed_call

_PREFIXES = {
    "": "",
    "lookup": "The lookup of ",
    "lookup test": "The test of the lookup of ",
    "assumption": "The check of ",
}
_NEVER_LAZY = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict})


class PartlyDone(Exception):
    """An effect said that its write did not happen, after it had yielded results."""


def invoke(
    call: Call, limit: float, fn: Callable[[], Any], purpose: Purpose = "", *, deadline: float = 0
) -> Any:
    """A plain function cannot be interrupted; past `limit` its worker loses the lease instead.

    An async one is cancelled then, or at the `deadline`, which only a write has.
    """
    if borrower := connection_pool.borrower():
        code = partial(_invoke, call, limit, fn, purpose, deadline)
        return borrowing.for_user_code(borrower, call, purpose, limit, code)
    return _invoke(call, limit, fn, purpose, deadline)


def _invoke(
    call: Call, limit: float, fn: Callable[[], Any], purpose: Purpose, deadline: float
) -> Any:
    name = _PREFIXES[purpose] + call.name
    described: dict[str, Any]
    described = {"scope": call.scope.path, "key": call.scope.key, "path": call.path, "name": name}

    def go() -> Any:
        depth = Process.depth
        try:
            value = fn()
            if type(value) not in _NEVER_LAZY:
                left = deadline - clock.seconds() if deadline else limit
                value = completed(value, left, is_write=bool(deadline))
        except BaseException as error:
            if Process.depth != depth:
                process.exit_child(error)
            connections.close_broken()
            if isinstance(error, BaseExceptionGroup):
                raise failures.gravest(error)  # noqa: B904 - the error keeps its own cause
            raise
        if Process.depth != depth:
            process.exit_child(None)
        return value

    call.execution.entering(described | {"detail": call.remedies}, limit)
    entered = call.execution.activity.enter(call, name)
    try:
        if interceptor := call.execution.interceptor:
            return interceptor.invoke(call, purpose, go)
        return observed_call(
            call.scope.key, call.name, purpose or str(call.kind), call.given_name, go
        )
    finally:
        call.execution.activity.leave(entered)
        call.execution.leaving()


def completed(value: Any, limit: float, *, is_write: bool = False) -> Any:
    """The value once the code behind it has run: awaited, and a generator read into a list."""
    yielded: list[Any] = []
    try:
        if inspect.isawaitable(value) or inspect.isasyncgen(value):
            value = _await(value, limit, yielded)
        # Generators, map() and their like. Any other iterator, such as a file, is a value.
        if isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
            yielded.extend(value)
            return yielded
    except Exception as error:
        if is_write and yielded and isinstance(failures.gravest(error), NotSent | Rejected):
            said = failures.describe(error)
            raise PartlyDone(f"It failed after it had yielded a result: {said}") from error
        raise
    return value


def _await(lazy: Any, limit: float, yielded: list[Any]) -> Any:
    async def work() -> Any:
        value = lazy
        while inspect.isawaitable(value):
            value = await value
        if not inspect.isasyncgen(value):
            return value
        async for each in value:
            yielded.append(each)  # noqa: PERF401 - what came before an error is needed
        return yielded

    try:
        return AsyncCall().run(work, limit)
    except NotBegun:
        if inspect.iscoroutine(lazy):
            lazy.close()
        raise
