"""Effects: calls that change the outside world."""

from __future__ import annotations

import enum
import inspect
import re
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar, Concatenate, Final, Generic, ParamSpec, TypeVar, overload

from runs.authoring import identity
from runs.authoring.sensitive import marked_parameters

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Absent(enum.Enum):
    """The type of `ABSENT`, for a lookup's return annotation."""

    ABSENT = "absent"

    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Final = Absent.ABSENT

in_workflow: ContextVar[Callable[..., Any] | None] = ContextVar("in_workflow", default=None)


@dataclass(frozen=True)
class Operation:
    """One attempt at an effect."""

    key: str
    """The idempotency key: the same for every attempt at this write, and for its lookup."""
    deadline: datetime
    """The time after which this attempt must not land."""
    attempt: int = 1
    undoes: str = ""
    """In an undo: the key of the write that is being undone."""
    result: Any = None
    """In an undo: what that write returned."""
    clock: Callable[[], float] = field(default=time.time, repr=False, compare=False)
    turned_away: int = 0
    """How many of the earlier attempts were not sent or were refused, so surely did nothing."""

    @property
    def remaining(self) -> float:
        """Seconds until the deadline; use it as the timeout of your request."""
        return max(0.0, self.deadline.astimezone(UTC).timestamp() - self.clock())


@dataclass(eq=False)
class EffectDefinition(Generic[P, R]):
    """What `@effect` makes of a function."""

    is_transaction: ClassVar[bool] = False

    fn: Callable[Concatenate[Operation, P], R]
    label: str
    timeout: float = 30
    settle: float = 5
    approval: bool | Callable[..., bool] = False
    idempotent_for: float | None = None
    trust_absent: bool = False
    attempts: int = 5
    backoff: float = 1
    rate: str | None = None
    lookup: Callable[..., Any] | None = None
    compensation: EffectDefinition[..., Any] | None = None
    no_lookup: bool = False
    """The receiver cannot be asked, and its author knows. A drill then only notes it."""
    once: Callable[..., str] | None = None
    once_for: float | None = None
    lookup_keeps: float = 86400
    describe: str | Callable[..., str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.label, str) or not self.label.strip():
            raise TypeError('An effect needs a label, as in @effect("Post invoice").')
        if self.timeout <= 0 or self.settle < 0 or self.attempts < 1 or self.backoff < 0:
            raise ValueError(
                f"{self.label}: timeout and attempts must be above 0, and no time negative."
            )
        if self.once is not None and not callable(self.once):
            raise TypeError(
                f"{self.label}: once is a function of the effect's arguments that returns a "
                'name, as in once=lambda number, amount: f"payment:{number}".'
            )
        if self.once_for is not None and (self.once is None or not self.once_for > 0):
            raise ValueError(f"{self.label}: once_for goes with once, and must be above 0.")
        if not self.lookup_keeps >= 0:
            raise ValueError(f"{self.label}: lookup_keeps must be 0 or more seconds.")
        check_wording(self.describe, f"{self.label}: describe")
        self.interval = 0.0 if self.rate is None else interval_of(self.rate)
        name = getattr(self.fn, "__qualname__", type(self.fn).__qualname__)
        self.source = f"{self.fn.__module__}:{name}"
        self.signature = inspect.signature(self.fn)
        given = list(self.signature.parameters.values())[1:]
        first = list(self.signature.parameters.values())[:1]
        rest = [each for each in first if each.kind == each.VAR_POSITIONAL]
        self.call_signature = self.signature.replace(parameters=[*rest, *given])
        """As the workflow calls it, without `op`."""
        self.parameters = [each.name for each in given if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self.__doc__ = self.fn.__doc__
        self.made_at = _caller()
        self.by_label = identity.is_from_factory(self.source)
        self.belongs_to_a_run = bool(in_workflow.get()) and self.by_label
        self.captured = identity.captured(self.fn, in_workflow.get()) if in_workflow.get() else []
        made_at_import = self.by_label and not self.belongs_to_a_run
        self.variant = identity.variant_of(self.fn) if made_at_import else ""
        self.undoes_label = ""
        """Of the effect that it was written as the undo of."""
        self.bound: Any = None
        """What the write depends on beside its arguments, such as an agent's `deps`."""
        self.register()

    def register(self) -> None:
        """So that a lookup or an undo finds it from a record."""
        identity.register(self)

    @property
    def recorded_variant(self) -> str:
        """Kept only where it is needed, as it is a digest of settings that may be private."""
        needed = self.variant and (self.captured or identity.has_namesakes(self))
        return self.variant if needed else ""

    def made(self, record: identity.Recorded) -> bool:
        """Whether a recorded write was made by this effect, perhaps under an earlier name."""
        return identity.is_same_effect(self, record)

    def wrote(self, stored_result: str) -> bool:
        """Whether a call that returned this has left something for the lookup to find."""
        return True

    @cached_property
    def marked(self) -> frozenset[str]:
        """Read at the first call, when the names in its annotations are defined."""
        return marked_parameters.__wrapped__(self.fn)

    def __call__(self, op: Operation, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the function itself, with no checkpoint. For unit tests."""
        return self.fn(op, *args, **kwargs)

    def verify(self, lookup: F) -> F:
        """Register the lookup: it returns the result, `ABSENT`, or `None` for "cannot tell"."""
        self.lookup = lookup
        return lookup

    @overload
    def undo(self, fn: Callable[..., Any], /) -> EffectDefinition[..., Any]: ...
    @overload
    def undo(
        self, fn: str | None = None, /, **options: Any
    ) -> Callable[[Callable[..., Any]], EffectDefinition[..., Any]]: ...
    def undo(self, fn: Callable[..., Any] | str | None = None, /, **options: Any) -> Any:
        """Register the compensation: a full effect, called with the same arguments.

        Use it bare, or with a label and the options of `effect`.
        """
        label = fn if isinstance(fn, str) else f"Undo: {self.label}"

        def register(undo: Callable[..., Any]) -> EffectDefinition[..., Any]:
            shared = ("timeout", "settle", "backoff", "lookup_keeps")
            timing = {name: getattr(self, name) for name in shared}
            self.compensation = (
                undo
                if isinstance(undo, EffectDefinition)
                else effect(label, **{**timing, **options})(undo)
            )
            if self.compensation is not undo:
                self.compensation.undoes_label = self.label
            return self.compensation

        return register(fn) if callable(fn) else register


def _caller() -> tuple[str, int]:
    """Where the user's own code made an effect."""
    frame = inspect.currentframe()
    ours = ("runs.", "runsconsole.effects")
    while frame and frame.f_globals.get("__name__", "").startswith(ours):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def effect(
    label: str,
    *,
    describe: str | Callable[..., str] | None = None,
    timeout: float = 30,
    settle: float = 5,
    approval: bool | Callable[..., bool] = False,
    idempotent_for: float | None = None,
    trust_absent: bool = False,
    attempts: int = 5,
    backoff: float = 1,
    rate: str | None = None,
    no_lookup: bool = False,
    once: Callable[..., str] | None = None,
    once_for: float | None = None,
    lookup_keeps: float = 86400,
) -> Callable[[Callable[Concatenate[Operation, P], R]], EffectDefinition[P, R]]:
    """Declare a function that writes to the outside world. docs/workflows.md has the options."""
    if callable(label):
        raise TypeError('An effect needs a label, as in @effect("Post invoice").')

    def declare(fn: Callable[Concatenate[Operation, P], R]) -> EffectDefinition[P, R]:
        return EffectDefinition(
            fn,
            label,
            timeout,
            settle,
            approval,
            idempotent_for,
            trust_absent,
            attempts,
            backoff,
            rate,
            no_lookup=no_lookup,
            once=once,
            once_for=once_for,
            lookup_keeps=lookup_keeps,
            describe=describe,
        )

    return declare


def check_wording(wording: object, option: str) -> None:
    is_function = callable(wording) and not inspect.iscoroutinefunction(wording)
    if not (wording is None or isinstance(wording, str) or is_function):
        raise TypeError(f'{option} is a format string, such as "Order {{number}}", or a plain def.')


def interval_of(rate: str) -> float:
    """The seconds between two calls."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)/([smhd])", str(rate))
    if not found or not float(found[1]):
        raise ValueError(f'A rate looks like "10/s", "600/m", "100/h" or "5000/d", not {rate!r}.')
    return _SECONDS[found[2]] / float(found[1])
