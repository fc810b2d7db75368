"""Workflows, and the registry that finds them by name."""

from __future__ import annotations

import inspect
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Generic, TypeVar

from runs.authoring.effects import check_wording
from runs.authoring.sources import fingerprint

R = TypeVar("R")

MAX_NAME = 100
MAX_PRIORITY = 1000
DEFAULT_QUEUE, EVERY_QUEUE = "default", "*"
QUEUE_NAME = re.compile(r"\w[\w.-]{0,99}")
_LARGEST = 10**9


@dataclass(eq=False)
class Workflow(Generic[R]):
    """What `@workflow` makes of a function."""

    name: str
    fn: Callable[..., R]
    goal: str
    outline: tuple[str, ...]
    rules: frozenset[str]
    budgets: Mapping[str, Decimal]
    aliases: Mapping[str, tuple[str, ...]]
    formerly: tuple[str, ...]
    approval_seconds: float | None
    concurrency: int | None
    concurrency_key: str | Callable[..., object] | None
    concurrency_per_key: int
    priority: int
    deadline: float | None
    title: str | Callable[..., str] | None = None
    queue: str = DEFAULT_QUEUE
    edition: str = field(default_factory=lambda: secrets.token_hex(8))
    """New each time the code is loaded. A run that only ever met one edition met no deploy."""
    source: str = field(init=False)
    """The same in every process, until a deploy changes its source."""

    def __post_init__(self) -> None:
        self.source = fingerprint(self.fn)

    def __call__(self, *args: Any, **kwargs: Any) -> R:
        """Call the function itself: one workflow can use another as a plain helper."""
        return self.fn(*args, **kwargs)


registry: dict[str, Workflow[Any]] = {}


def workflow(
    name: str,
    *,
    title: str | Callable[..., str] | None = None,
    goal: str = "",
    outline: Iterable[str] = (),
    rules: Iterable[str] = (),
    budgets: Mapping[str, Decimal | float] | None = None,
    aliases: Mapping[str, str | Iterable[str]] | None = None,
    formerly: str | Iterable[str] = (),
    approval_seconds: float | None = None,
    concurrency: int | None = None,
    concurrency_key: str | Callable[..., object] | None = None,
    concurrency_per_key: int = 1,
    priority: int = 0,
    deadline: float | None = None,
    queue: str = DEFAULT_QUEUE,
) -> Callable[[Callable[..., R]], Workflow[R]]:
    """Register a workflow under a name. docs/workflows.md has the options."""
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME:
        raise TypeError(
            f'A workflow needs a name of up to {MAX_NAME} characters: @workflow("pay").'
        )

    def register(fn: Callable[..., R]) -> Workflow[R]:
        made = Workflow(
            name=name,
            fn=fn,
            goal=goal or (inspect.getdoc(fn) or "").split("\n\n")[0].replace("\n", " "),
            outline=_names(outline),
            rules=frozenset(_names(rules)),
            budgets={key: Decimal(str(limit)) for key, limit in (budgets or {}).items()},
            aliases={new: _names(old) for new, old in (aliases or {}).items()},
            formerly=_names(formerly),
            approval_seconds=approval_seconds,
            concurrency=concurrency,
            concurrency_key=concurrency_key,
            concurrency_per_key=concurrency_per_key,
            priority=priority,
            deadline=deadline,
            title=title,
            queue=queue,
        )
        _check(made)
        registry[name] = made
        return made

    return register


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _check(made: Workflow[Any]) -> None:
    if inspect.iscoroutinefunction(made.fn):
        raise TypeError(f"{made.name}: a workflow is a plain def; its steps may be async def.")
    check_wording(made.title, f"{made.name}: title")
    parameters = list(inspect.signature(made.fn).parameters)
    if not parameters:
        raise TypeError(f"{made.name}: a workflow's first parameter is its Context.")
    if unknown := made.rules.difference(parameters[1:]):
        raise TypeError(
            f"{made.name}: rules names {', '.join(sorted(unknown))}, which is no input."
        )
    if isinstance(made.concurrency_key, str) and made.concurrency_key not in parameters[1:]:
        raise TypeError(f"{made.name}: concurrency_key names {made.concurrency_key}, no input.")
    for option in ("concurrency", "concurrency_per_key", "deadline", "approval_seconds"):
        if (value := getattr(made, option)) is not None and not 0 < value <= _LARGEST:
            raise ValueError(f"{made.name}: {option} must be above 0, and at most {_LARGEST:,}.")
    if abs(made.priority) > MAX_PRIORITY:
        raise ValueError(f"{made.name}: a priority lies within {MAX_PRIORITY:,} of 0.")
    if not (isinstance(made.queue, str) and QUEUE_NAME.fullmatch(made.queue)):
        raise ValueError(f"{made.name}: a queue's name has up to 100 letters, digits and ._-")
    rival = registry.get(made.name)
    if rival and rival.fn.__module__ != made.fn.__module__:
        raise ValueError(
            f"Two workflows are named {made.name}: "
            f"one in {rival.fn.__module__} and one in {made.fn.__module__}."
        )
