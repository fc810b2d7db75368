"""The calls that a workflow makes. The engine implements them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar, overload

from runs.authoring.effects import EffectDefinition
from runs.authoring.results import Artifact, Results, Verdict
from runs.authoring.secrets import Secret
from runs.authoring.steps import NO_DEFAULT
from runs.authoring.workflows import Workflow

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

ArtifactKind: TypeAlias = Literal["draft", "working", "deliverable"]
Tolerance: TypeAlias = float | Decimal | Callable[[Any, Any], bool]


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
    def step(self, name: str, fn: Callable[..., Any], /, *a: Any, **k: Any) -> Any:
        """Call a function that only reads or computes, and record its result."""
        return self._step(name, fn, a, k)

    @overload
    def effect(
        self, name: str, eff: EffectDefinition[P, Awaitable[R]], /, *a: P.args, **k: P.kwargs
    ) -> R: ...
    @overload
    def effect(self, name: str, eff: EffectDefinition[P, R], /, *a: P.args, **k: P.kwargs) -> R: ...
    def effect(self, name: str, eff: EffectDefinition[..., Any], /, *a: Any, **k: Any) -> Any:
        """Record the intent, make the write, and record its outcome."""
        return self._effect(name, eff, a, k)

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
    def skip(self, key: object, reason: str) -> None:
        """Note in the ledger that an item is left out on purpose."""

    @abstractmethod
    def assume(
        self,
        name: str,
        probe: Callable[..., Awaitable[R]] | Callable[..., R],
        /,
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
    def review(
        self, name: str, artifact: Artifact | str, *, evidence: Mapping[str, Any] | None = None
    ) -> Verdict:
        """Stop for a reviewer's verdict on a draft."""

    @abstractmethod
    def ask(self, name: str, schema: type[T], *, prompt: str = "") -> T:
        """Stop for typed input from an operator."""

    @abstractmethod
    def sleep(self, name: str, seconds: float) -> None:
        """Wait without holding a worker."""

    @abstractmethod
    def wait_for(
        self, name: str, timeout: float | None = None, *, default: Any = NO_DEFAULT
    ) -> Any:
        """Return the data of the next signal of this name; on timeout, `default` or `TimedOut`."""

    @overload
    def child(self, name: str, workflow: Workflow[R], /, **given: Any) -> R: ...
    @overload
    def child(self, name: str, workflow: str, /, **given: Any) -> Any: ...
    def child(self, name: str, workflow: Workflow[Any] | str, /, **given: Any) -> Any:
        """Start a dependent run, wait for it, and return its result."""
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
        content: str | bytes | Callable[[], str | bytes],
        kind: ArtifactKind = "working",
        *,
        partial: bool = False,
        validate: Callable[[Any], bool] | None = None,
    ) -> Artifact:
        """Keep an output, with a version and a digest."""
