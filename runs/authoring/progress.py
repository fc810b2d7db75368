"""`progress`: how far a long step or effect has come."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import SupportsFloat

reporter: ContextVar[Callable[[float, float | None, str], None] | None] = ContextVar(
    "runsconsole_progress", default=None
)


def progress(done: SupportsFloat, total: SupportsFloat | None = None, note: str = "") -> None:
    """Say how far this call has come. It never waits, and outside a run it does nothing."""
    if (report := reporter.get()) and (amount := _number(done)) is not None:
        report(amount, None if total is None else _number(total), note)


def _number(given: SupportsFloat) -> float | None:
    """JSON has no NaN and no infinity."""
    if type(given) is int:
        return given
    return number if math.isfinite(number := float(given)) else None
