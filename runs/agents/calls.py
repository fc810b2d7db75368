"""What an agent's adapter needs of the engine, beyond the calls of a workflow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from runs.agents import directions
from runs.authoring.context import Context
from runs.engine.calls import namesakes
from runs.engine.context import LiveContext
from runs.engine.interrupts import Interrupt
from runs.engine.scope import Scope


class Withdrawn(Interrupt):
    """From the function of a tentative step: record nothing, and return this value."""

    def __init__(self, value: Any) -> None:
        super().__init__()
        self.value = value


def scope_of(run: Context) -> Scope:
    assert isinstance(run, LiveContext)
    return run._scope


def created_at(run: Context) -> datetime:
    return scope_of(run).execution.run.created_at


def directions_since(run: Context, heard: int) -> list[directions.Direction]:
    return scope_of(run).execution.writer.unfenced(lambda: directions.since(run.id, heard))


def has_limit(run: Context, budget: str) -> bool:
    workflow = scope_of(run).execution.workflow
    return workflow is not None and budget in workflow.budgets


@contextmanager
def spending(run: Context, budget: str) -> Iterator[None]:
    """Around a call of unknown cost, which is not made if the budget has run out."""
    scope = scope_of(run)
    scope.spending = budget if has_limit(run, budget) else ""
    try:
        yield
    finally:
        scope.spending = ""


def declinable(run: Context) -> Context:
    """This context, in which a reviewer's "no" raises `Failed` as well."""
    assert isinstance(run, LiveContext)
    return run.catching("declined", *run._catches)  # type: ignore[arg-type]


def tentative_step(run: Context, name: str, fn: Callable[..., Any], *args: Any) -> Any:
    """A step that rests on no assumption. If it is withdrawn, the next of its name has its place.

    So the model that answers is recorded where a resume first looks, however many failed before it.
    """
    try:
        return run.resting_on().step(name, fn, *args)
    except Withdrawn as withdrawn:
        call = scope_of(run).last_call
        assert call is not None
        namesakes.give_back(call)
        return withdrawn.value
