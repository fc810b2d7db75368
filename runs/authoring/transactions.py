"""Transactions: writes to the project's own tables, which commit together with their record."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import cached_property, lru_cache, partial, reduce, update_wrapper
from inspect import Parameter
from types import FunctionType
from typing import Any, ClassVar, ParamSpec, TypeVar, overload

from runs.authoring import closures, identity
from runs.authoring.effects import EffectDefinition, Operation, in_workflow
from runs.authoring.errors import WorkflowMistake
from runs.authoring.sensitive import marked_parameters
from runs.authoring.steps import options_of

P = ParamSpec("P")
R = TypeVar("R")
_RESULT = "result"


class Transaction(EffectDefinition[P, R]):
    """What `@transactional` makes of a function. To the rules for writes it is an effect."""

    is_transaction: ClassVar[bool] = True

    def __init__(
        self, body: Callable[P, R], label: str = "", *, gets_result: bool = False, **options: Any
    ) -> None:
        inner = body.func if isinstance(body, partial) else body
        label = label or getattr(inner, "__name__", "").replace("_", " ").strip().capitalize()
        if inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner):
            raise TypeError(f"{label}: the function of a transaction is a plain def")
        self.body, usual = body, options_of(body)
        limits = {name: getattr(usual, name) for name in ("timeout", "attempts", "backoff")}
        fn = _taking_op(body, inner, gets_result=gets_result)
        super().__init__(fn, label, **(limits | options))
        self.bound = closures.bound_to(body)
        self.captured = identity.captured(inner, in_workflow.get()) if in_workflow.get() else []

    @cached_property
    def marked(self) -> frozenset[str]:
        return marked_parameters.__wrapped__(self.body)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:  # type: ignore[override]
        """Call the function itself, with no record, as the rest of the project may."""
        return self.body(*args, **kwargs)

    def verify(self, lookup: Any) -> Any:
        raise TypeError(f"{self.label} is a transaction, so its outcome needs no lookup.")

    def undo(self, fn: Callable[..., Any] | str | None = None, /, **options: Any) -> Any:
        """Register the undo: a transaction too, called with the same arguments.

        If it has a further parameter named `result`, that gets what this transaction returned.
        """
        label = fn if isinstance(fn, str) else f"Undo: {self.label}"

        def register(undo: Callable[..., Any]) -> EffectDefinition[..., Any]:
            if not isinstance(undo, EffectDefinition):
                further = _signature(undo).parameters.keys() - self.call_signature.parameters.keys()
                undo = Transaction(undo, label, gets_result=_RESULT in further, **options)
                undo.undoes_label = self.label
            self.compensation = undo
            return undo

        return register(fn) if callable(fn) else register


class _Undeclared(Transaction[P, R]):
    """Of a plain function. It has no undo, so nothing has to find it outside its call."""

    def __init__(self, body: Callable[P, R], names: tuple[str, ...]) -> None:
        super().__init__(body, names[0])
        self.names = names

    def register(self) -> None:
        pass

    def made(self, record: identity.Recorded) -> bool:
        """It keeps its identity through a new name for either the call or the function."""
        if identity.closes_over_other_values(self, record):
            return False
        if record.source == self.source:
            return not self.by_label or record.label in self.names
        return record.label in self.names and _is_gone(record.source)


def _is_gone(source: str) -> bool:
    module, _, name = source.partition(":")
    found = reduce(
        lambda at, part: getattr(at, part, None), name.split("."), sys.modules.get(module)
    )
    return bool(name) and found is None


def _signature(fn: Callable[..., Any]) -> inspect.Signature:
    try:
        # A decorator may supply arguments, so the function inside it says nothing.
        outer = inspect.signature(fn, follow_wrapped=False)
        is_open = any(each.kind == each.VAR_POSITIONAL for each in outer.parameters.values())
        return inspect.signature(fn) if is_open else outer
    except ValueError:  # a built-in function
        return inspect.signature(lambda *args, **kwargs: None)


def _taking_op(body: Callable[..., R], inner: Any, *, gets_result: bool) -> Callable[..., R]:
    """The function as the engine calls an effect's."""

    def fn(op: Operation, /, *args: Any, **kwargs: Any) -> R:
        return body(*args, **kwargs, **({_RESULT: op.result} if gets_result else {}))

    fn.__annotations__ = {}
    update_wrapper(
        fn, inner if hasattr(inner, "__qualname__") else type(inner).__call__, updated=()
    )
    signature = _signature(body)
    own = [p for p in signature.parameters.values() if not (gets_result and p.name == _RESULT)]
    first = Parameter("_operation", Parameter.POSITIONAL_ONLY)
    vars(fn)["__signature__"] = signature.replace(parameters=[first, *own])
    return fn


def transaction_of(fn: Callable[..., Any], names: tuple[str, ...]) -> Transaction[..., Any]:
    """`names` are those of the call: its own, and then its earlier ones."""
    if isinstance(fn, Transaction):
        return fn
    if isinstance(fn, EffectDefinition):
        raise WorkflowMistake(f"{fn.label} is an effect: call it with run.effect.")
    if not (isinstance(names[0], str) and callable(fn)):
        raise WorkflowMistake("run.transaction takes a name, a function, and its arguments.")
    is_global = type(fn) is FunctionType and not identity.is_from_factory(fn.__qualname__)
    return _of_global(fn, names) if is_global else _Undeclared(fn, names)


_of_global = lru_cache(maxsize=1024)(_Undeclared)


@overload
def transactional(label: Callable[P, R], /) -> Transaction[P, R]: ...
@overload
def transactional(
    label: str = "",
    /,
    *,
    describe: str | Callable[..., str] | None = None,
    approval: bool | Callable[..., bool] = False,
    timeout: float = 3600,
    attempts: int = 5,
    backoff: float = 1,
    once: Callable[..., str] | None = None,
    once_for: float | None = None,
) -> Callable[[Callable[P, R]], Transaction[P, R]]: ...
def transactional(label: Any = "", /, **options: Any) -> Any:
    """Give the function of a transaction a label, options, and `.undo`.

    Optional: `run.transaction` takes any function. docs/own-tables.md has the options.
    """
    if callable(label):
        return Transaction(label)
    return lambda fn: Transaction(fn, label, **options)
