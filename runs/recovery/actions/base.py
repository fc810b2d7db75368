"""What every recovery action has."""

from abc import ABC, abstractmethod

from runs.recovery.changes import Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request


class Action(ABC):
    name: str
    label: str
    tier: int
    """The lowest. `plan` can raise it."""
    on_runs = on_items = False
    """Whether it is offered in bulk for those. It is not, if each needs a value of its own."""
    whole_run = False
    """Its button beside an item's blocker still acts on the whole run."""
    urgent = False
    """New stops do not outdate its preview."""
    routine = False
    """It is part of the workflow's normal course: it needs no reason, and is no disturbance."""
    keeps_still = False
    """It does not queue the run."""
    stops_the_run = False
    """A run that stands still or fails closed afterwards is what was asked for."""
    winds_down = False
    """It is done only once the run has cleaned up and ended."""

    @abstractmethod
    def plan(self, facts: Facts, request: Request) -> Option:
        """Its preview, from the facts alone. Raises `Unavailable` if it is not legal now."""

    def reach(self, context: ActionContext) -> Reach:
        """The rows that `apply` would change, for its preview. It writes nothing."""
        if context.option.stops:
            return Reach().releasing(context.blockers_of_stops)
        return Reach().releasing(context.target) if context.option.stopped else Reach()

    @abstractmethod
    def apply(self, context: ActionContext) -> None:
        """Called under the run's lock, once `plan` has allowed it."""
