"""`progress`: how far a long step or effect has come."""

import logging
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import SupportsFloat

log = logging.getLogger(__name__)

reporter: ContextVar[Callable[[float, float | None, str], None] | None] = ContextVar(
    "runsconsole_progress", default=None
)


def progress(done: SupportsFloat, total: SupportsFloat | None = None, note: str = "") -> None:
    """Say how far this call has come. It never waits or raises; outside a run it does nothing."""
    try:
        if (report := reporter.get()) and (amount := _number(done)) is not None:
            report(amount, None if total is None else _number(total), note)
    except Exception as error:  # In an effect, it would leave the write's outcome unknown.
        log.warning("A report of progress was left out: %r", error)


def _number(given: SupportsFloat) -> float | None:
    """JSON has no NaN and no infinity."""
    if type(given) is int:
        return given
    return number if math.isfinite(number := float(given)) else None
