"""Options for steps: calls that only read or compute."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Final, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

NO_DEFAULT: Final = object()
approval_given: ContextVar[bool] = ContextVar("approval_given", default=False)


@dataclass(frozen=True)
class StepOptions:
    timeout: float = 3600
    attempts: int = 5
    backoff: float = 1
    default: Any = NO_DEFAULT
    only_reads: bool = False
    """Its author's word, for drills, that what looks like a write in it is none."""


_USUAL = StepOptions()


def step(
    *,
    timeout: float = 3600,
    attempts: int = 5,
    backoff: float = 1,
    default: Any = NO_DEFAULT,
    only_reads: bool = False,
) -> Callable[[F], F]:
    """Give a step's function a time limit, a retry policy, or a default that lets it be skipped.

    Optional: `run.step` takes any function.
    """
    if timeout <= 0 or attempts < 1 or backoff < 0:
        raise ValueError(
            "A step's timeout and attempts must be above 0, and its backoff 0 or more."
        )

    def mark(fn: F) -> F:
        vars(fn)["step_options"] = StepOptions(timeout, attempts, backoff, default, only_reads)
        return fn

    return mark


def options_of(fn: Callable[..., Any]) -> StepOptions:
    options = getattr(getattr(fn, "func", fn), "step_options", _USUAL)
    return options if isinstance(options, StepOptions) else _USUAL


def approved() -> bool:
    """Whether a reviewer has approved the `NeedsApproval` that this step or function raised."""
    return approval_given.get()
