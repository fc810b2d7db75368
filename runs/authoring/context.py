"""The calls that a workflow makes. The engine implements them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, NoReturn, ParamSpec, TypeAlias, TypeVar, overload

from runs.authoring.effects import EffectDefinition
from runs.authoring.errors import FailureKind, WorkflowMistake
from runs.authoring.results import Artifact, Results, Verdict
from runs.authoring.secrets import Secret
from runs.authoring.steps import NO_DEFAULT
from runs.authoring.workflows import Workflow

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

ArtifactKind: TypeAlias = Literal["draft", "working", "deliverable"]
When: TypeAlias = float | timedelta | datetime
"""Seconds or a span from now, or a time with its zone."""
Tolerance: TypeAlias = float | Decimal | Callable[[Any, Any], bool]


def _first_two(call: str, second: str, args: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
    """A call's own two arguments. Given by position, they leave their names to the callee."""
    if len(args) >= 2:
        return [args[0], args[1]]
    wanted = ("name", second)[len(args) :]
    if missing := [word for word in wanted if word not in named]:
        raise WorkflowMistake(f"run.{call}(name, {second}, ...) lacks its {missing[0]}.")
    return [*args[:2], *map(named.pop, wanted)]


class Context(ABC):
    """A run, or one item of a batch, as the workflow sees it."""

    @property
    @abstractmethod
    def id(self) -> str:
        """The run's id."""

    @overload
    def step(self, name: str, fn: Callable[P, Awaitable[R]], /, *a: P.args, **k: P.kwargs) -> R: ...
    @overload
    def step(self, name: str, fn: Callable[P, R], /, *a: P.args, **k: P.kwargs) -> R: ...
    @overload
    def step(self, /, name: str, *, fn: Callable[..., Any], **k: Any) -> Any: ...
    def step(self, /, *a: Any, **k: Any) -> Any:
        """Call a function that only reads or computes, and record its result."""
        name, fn = _first_two("step", "fn", a, k)
        return self._step(name, fn, a[2:], k)

    @overload
    def effect(
        self, name: str, eff: EffectDefinition[P, Awaitable[R]], /, *a: P.args, **k: P.kwargs
    ) -> R: ...
    @overload
    def effect(self, name: str, eff: EffectDefinition[P, R], /, *a: P.args, **k: P.kwargs) -> R: ...
    @overload
    def effect(self, /, name: str, *, eff: EffectDefinition[..., Any], **k: Any) -> Any: ...
    def effect(self, /, *a: Any, **k: Any) -> Any:
        """Record the intent, make the write, and record its outcome."""
        name, eff = _first_two("effect", "eff", a, k)
        return self._effect(name, eff, a[2:], k)

    @overload
    def transaction(self, name: str, fn: Callable[P, R], /, *a: P.args, **k: P.kwargs) -> R: ...
    @overload
    def transaction(self, /, name: str, *, fn: Callable[..., Any], **k: Any) -> Any: ...
    def transaction(self, /, *a: Any, **k: Any) -> Any:
        """Change the project's own tables exactly once: the rows commit with their record."""
        name, fn = _first_two("transaction", "fn", a, k)
        return self._transaction(name, fn, a[2:], k)

    @abstractmethod
    def _transaction(
        self, name: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any: ...

    @abstractmethod
    def _step(
        self, name: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any: ...

    @abstractmethod
    def _effect(
        self,
        name: str,
        eff: EffectDefinition[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any: ...

    @abstractmethod
    def each(
        self,
        name: str,
        items: Iterable[T],
        fn: Callable[[Context, T], R],
        key: Callable[[T], object] | None = None,
        parallel: int = 1,
        *,
        former_key: Callable[[T], object] | None = None,
        breaker: int | None = None,
    ) -> Results[R]:
        """Call `fn(item_context, item)` for every item; return once all are done or skipped."""

    @abstractmethod
    def gather(self, name: str, /, **branches: Callable[[Context], Any]) -> dict[str, Any]:
        """Run each `branch(context)` side by side, and return their results by name."""

    @abstractmethod
    def continue_as_new(self, /, **given: Any) -> NoReturn:
        """End this run as a return would, and go on as a new one with this input."""

    @abstractmethod
    def patched(self, name: str) -> bool:
        """Whether to take the new side of a change: false where the old code has been already."""

    @abstractmethod
    def publish(self, name: str, value: object) -> None:
        """Let callers read a value while the run is open."""

    @abstractmethod
    def skip(self, key: object, reason: str) -> None:
        """Note in the ledger that an item is left out on purpose."""

    @abstractmethod
    def assume(
        self,
        name: str,
        probe: Callable[..., Awaitable[R]] | Callable[..., R],
        *args: Any,
        tolerance: Tolerance | None = None,
        max_age: float | None = None,
        every: float | None = None,
        auto_refresh: bool = False,
        until: str | None = None,
    ) -> R:
        """Record and return `probe(*args)`, and check before later work that it still holds."""

    @abstractmethod
    def resting_on(self, *assumptions: str | tuple[str | int, ...]) -> Context:
        """This context, resting only on these assumptions, or their `(name, key, ...)` parts."""

    @abstractmethod
    def catching(self, *kinds: FailureKind) -> Context:
        """This context, whose calls raise `Failed` where they would stop for a person."""

    @abstractmethod
    def undo(self, name: str) -> None:
        """Undo this scope's write of that name."""

    @abstractmethod
    def saga(self) -> AbstractContextManager[None]:
        """A block whose writes are undone, newest first, if `Failed`, `TimedOut`, `Cancelled` or
        `FailClosed` leaves it."""

    @abstractmethod
    def review(
        self, name: str, artifact: object, *, evidence: Mapping[str, Any] | None = None
    ) -> Verdict:
        """Stop for a reviewer's verdict on a draft."""

    @abstractmethod
    def ask(self, name: str, schema: type[T] | Mapping[str, Any], *, prompt: str = "") -> T:
        """Stop for typed input from an operator."""

    @abstractmethod
    def sleep(self, name: str, seconds: When) -> None:
        """Wait without holding a worker."""

    @abstractmethod
    def wait_for(self, name: str, timeout: When | None = None, *, default: Any = NO_DEFAULT) -> Any:
        """Return the data of the next signal of this name; on timeout, `default` or `TimedOut`."""

    @abstractmethod
    def wait_any(
        self,
        name: str,
        *signals: str,
        timeout: When | None = None,
        default: Any = NO_DEFAULT,
    ) -> tuple[str, Any]:
        """Return the name and data of the first of these signals to have arrived."""

    @overload
    def child(self, name: str, workflow: Workflow[R], /, **given: Any) -> R: ...
    @overload
    def child(self, name: str, workflow: str, /, **given: Any) -> Any: ...
    @overload
    def child(self, /, name: str, *, workflow: Workflow[Any] | str, **given: Any) -> Any: ...
    def child(self, /, *a: Any, **given: Any) -> Any:
        """Start a dependent run, wait for it, and return its result."""
        if len(a) > 2:
            raise WorkflowMistake("run.child takes the child's input by name, as in path=path.")
        name, workflow = _first_two("child", "workflow", a, given)
        return self._child(name, workflow, given)

    @abstractmethod
    def _child(self, name: str, workflow: Workflow[Any] | str, given: dict[str, Any]) -> Any: ...

    @abstractmethod
    def secret(self, name: str) -> Secret:
        """A handle to a credential. The run blocks on it while it is missing or expired."""

    @abstractmethod
    def spend(self, budget: str, amount: Decimal | float) -> None:
        """Count an amount against a budget. The run blocks before it would pass the limit."""

    @abstractmethod
    def artifact(
        self,
        name: str,
        content: object,
        kind: ArtifactKind = "working",
        *,
        partial: bool = False,
        validate: Callable[[Any], bool] | None = None,
    ) -> Artifact:
        """Keep text, bytes or data, or what a function makes, with a version and a digest."""
