"""Gets a parallel item's call its place in the pool of connections before the call begins.

A wait inside the call would use up its time, and a connection that is refused after the intent
would leave a write in doubt. Calls that make no query must not be held to the pool's size, so the
process learns which functions do.
"""

import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from types import FunctionType
from typing import Any, TypeVar

from django.db import Error, connections

from runs.authoring.effects import EffectDefinition
from runs.authoring.errors import NotSent
from runs.engine import failures
from runs.engine.call import Call
from runs.system import connection_pool
from runs.system.connection_pool import Borrower

T = TypeVar("T")

FORGET_AFTER_CALLS = 20
_NONE: frozenset[str] = frozenset()
_NOTHING = nullcontext()
_queries: dict[tuple[Any, ...], tuple[frozenset[str], int]] = {}
"""By function, the databases that it queries, and how many of its calls have not done so since."""


def for_a_write(call: Call, *, in_doubt: bool) -> AbstractContextManager[None]:
    """Around an attempt, from before its intent."""
    mine = connection_pool.borrower()
    if mine is None or _databases_of(call, "") == _NONE:
        return _NOTHING
    return _connected(mine, call, in_doubt=in_doubt)


@contextmanager
def _connected(mine: Borrower, call: Call, *, in_doubt: bool) -> Iterator[None]:
    definition: EffectDefinition[..., Any] = call.target
    with _placed(mine, call, ""):
        try:
            # A write that is in doubt must not be stopped as one that did not happen.
            for alias in () if in_doubt else _databases_of(call, "") or ():
                connections[alias].ensure_connection()
        except Error as error:
            refused = NotSent(f"It got no database connection: {failures.describe(error)}")
            stop = failures.stop_for(call, refused, definition.attempts, definition.backoff)
            raise stop from None
        yield


def for_user_code(
    mine: Borrower, call: Call, purpose: str, limit: float, code: Callable[[], T]
) -> T:
    # The items' other threads may hold all places while they wait for this very probe.
    is_for_all = len(call.scope.chain) <= mine.depth
    with _placed(mine, call, purpose, waits=not is_for_all):
        outer = mine.used, mine.patience
        mine.used, mine.patience = set(), 0 if is_for_all else limit / 2
        try:
            return code()
        finally:
            _learn(_function_of(call, purpose), mine.used)
            mine.used, mine.patience = outer


@contextmanager
def _placed(mine: Borrower, call: Call, purpose: str, *, waits: bool = True) -> Iterator[None]:
    if mine.is_in_call or mine.has_place:
        yield
        return
    mine.is_in_call = True
    try:
        if waits and _databases_of(call, purpose) != _NONE:
            mine.wait_for_place(partial(_while_waiting, call, purpose))
            if (databases := _databases_of(call, purpose)) is None:
                mine.may_not_need_it()
            elif not databases:  # Another thread has found that out meanwhile.
                mine.give_back()
        yield
    finally:
        mine.is_in_call = False
        mine.give_back()


def _while_waiting(call: Call, purpose: str) -> None:
    call.execution.active_at = time.monotonic()
    if not purpose:
        call.scope.raise_if_stopped()
        call.execution.before_new_work()


def _databases_of(call: Call, purpose: str) -> frozenset[str] | None:
    """`None` until one of the function's calls has ended."""
    known = _queries.get(_function_of(call, purpose))
    return known[0] if known else None


def _function_of(call: Call, purpose: str) -> tuple[Any, ...]:
    fn = call.target.fn if isinstance(call.target, EffectDefinition) else call.target
    fn = fn.func if isinstance(fn, partial) else fn
    if type(fn) is FunctionType:
        return fn.__module__, fn.__qualname__, fn.__code__.co_firstlineno, purpose
    if not inspect.isroutine(fn):
        return type(fn).__module__, type(fn).__qualname__, purpose
    line = getattr(getattr(fn, "__code__", None), "co_firstlineno", 0)
    return getattr(fn, "__module__", ""), getattr(fn, "__qualname__", ""), line, purpose


def _learn(function: tuple[Any, ...], used: set[str]) -> None:
    databases, quiet = _queries.get(function, (_NONE, 0))
    if used:
        _queries[function] = databases | used, 0
    elif quiet < FORGET_AFTER_CALLS:
        _queries[function] = databases, quiet + 1
    else:
        _queries[function] = _NONE, 0
