"""Changes part of a run's input."""

from typing import Any

from approvals import lifecycle
from approvals.models import Approval, ApprovalQuerySet
from ledger.errors import Invalid
from runs import descriptions
from runs.recovery.actions.base import Action
from runs.recovery.changes import VOIDED, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, need_forward, writes_made
from runs.registry import catalog, inputs
from runs.serialization.marked import wrap
from runs.serialization.plain import shown

REDONE = (
    "Steps whose arguments change, or whose function closes over values. A write that already "
    "happened is not changed or repeated."
)


class ReplaceInput(Action):
    name, label, tier = "replace_input", "Replace an input", 2

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        if not facts.inputs and not request.input:
            raise Unavailable("The workflow takes no input.")
        return Option(
            "Changes part of the input, and enters every item again against its record.",
            kept=["Every result whose arguments stay the same.", *writes_made(facts)],
            redone=[REDONE],
            needs=("input",),
            terms=change_terms(facts, request),
            tier=3 if touches_a_rule(facts, request) else 2,
        )

    def reach(self, context: ActionContext) -> Reach:
        return context.reach_of_entering_again().add(VOIDED, unused_approvals(context))

    def apply(self, context: ActionContext) -> None:
        if not context.request.input:
            raise Invalid("Give the inputs to replace, by name.")
        set_input(context, context.request.input)


def change_terms(facts: Facts, request: Request) -> list[tuple[str, str]]:
    now = {**{name: limit or "no limit" for name, limit in facts.budgets.items()}, **facts.inputs}
    return [
        (name, f"from {shown(now.get(name), 10_000)} to {shown(value, 10_000)}")
        for name, value in wrap(request.input or {}, facts.marked).items()
    ]


def touches_a_rule(facts: Facts, request: Request) -> bool:
    return not facts.rules.isdisjoint(request.input or ())


def merged_input(context: ActionContext, changes: dict[str, Any]) -> str:
    """The run's input with these changes, checked. A parameter that the code lost is dropped."""
    return inputs.store(catalog.find(context.run.workflow), changes, over=context.run.input)


def set_input(context: ActionContext, changes: dict[str, Any]) -> None:
    stored = merged_input(context, changes)
    if stored == context.run.input:
        raise Invalid("That is the input it has already. To read a source again, use replay.")
    context.run.input = stored
    context.run.title = descriptions.of_run(catalog.find(context.run.workflow), stored)
    void_approvals(context, "The run's input was changed.")
    context.enter_everything_again()
    context.run.input_epoch = context.run.epoch


def unused_approvals(context: ActionContext) -> ApprovalQuerySet:
    """An approval shows a call's arguments, and a write may depend on the input in other ways."""
    return Approval.objects.in_force(context.run.ledger_id)


def void_approvals(context: ActionContext, why: str) -> None:
    for approval in unused_approvals(context):
        lifecycle.void(context.run.ledger, approval, why)
