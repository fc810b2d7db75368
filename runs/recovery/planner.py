"""From a run's facts to its legal actions, each with its tier and preview. It is pure."""

from collections.abc import Mapping
from typing import Protocol

from runs.recovery import advice
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable
from runs.serialization.plain import digest


class Plannable(Protocol):
    """The pure half of an action. The planner is given these, and so imports no query code."""

    name: str
    label: str
    tier: int
    urgent: bool
    routine: bool

    def plan(self, facts: Facts, request: Request) -> Option: ...


def plan(
    actions: Mapping[str, Plannable], facts: Facts, request: Request | None = None
) -> dict[str, Option]:
    """Every action, by name and in order of tier. Those that are not legal say why."""
    options = {name: _option(each, facts, request or Request()) for name, each in actions.items()}
    for name in advice.actions(facts):
        if options[name].available:
            options[name].recommended = True
            break
    return options


def _option(action: Plannable, facts: Facts, request: Request) -> Option:
    try:
        option = action.plan(facts, request)
    except Unavailable as why:
        option = Option(why_not=str(why))
    option.name, option.label, option.tier = action.name, action.label, option.tier or action.tier
    option.needs_reason = option.tier > 1 and not action.routine
    # What a page must have shown for its action to count. Mere progress does not outdate it.
    stuck = sorted(key for key in facts.causes if key[1] in ("blocked", "failed"))
    about = [option.stopped and option.stopped.path, option.write and option.write.repeat_digest]
    about += [call["path"] + call["digest"] for call in option.calls]
    about += option.covers
    stuck = [] if action.urgent else stuck
    option.token = digest([action.name, facts.interventions, facts.ended, stuck, about])
    return option
