"""Changes one of a run's business rules or budgets."""

from decimal import Decimal, InvalidOperation
from typing import Any

from ledger.errors import Invalid
from ledger.models import Budget
from ledger.models.blocker import BlockerQuerySet
from runs.models.causes import Cause
from runs.recovery.actions.base import Action
from runs.recovery.actions.replace_input import (
    REDONE,
    change_terms,
    set_input,
    unused_approvals,
    void_approvals,
)
from runs.recovery.changes import RELEASED, VOIDED, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, all_that_is_done, need_forward
from runs.registry.inputs import InputMismatch


class ChangeRule(Action):
    name, label, tier = "change_rule", "Change a rule or budget", 3
    whole_run = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        if not (names := sorted({*facts.rules, *facts.budgets})):
            raise Unavailable("The workflow has no business rule and no budget.")
        return Option(
            f"Changes, for this run, one of: {', '.join(names)}.",
            kept=all_that_is_done(facts),
            redone=[REDONE] if facts.rules else [],
            needs=("input",),
            terms=change_terms(facts, request),
        )

    def reach(self, context: ActionContext) -> Reach:
        given = set(context.request.input or ())
        if given & context.facts.rules:
            reach = context.reach_of_entering_again()
        else:
            reach = Reach().add(RELEASED, _short_of(context, given))
        return reach.add(VOIDED, unused_approvals(context))

    def apply(self, context: ActionContext) -> None:
        facts, given = context.facts, context.request.input or {}
        names = sorted({*facts.rules, *facts.budgets})
        if not given or not set(given) <= set(names):
            raise Invalid(f"Give a new value for one or more of: {', '.join(names)}.")
        void_approvals(context, "A business rule was changed.")
        for name in set(given) - facts.rules:
            limit = budget_limit(name, given)
            Budget.objects.of(context.run).filter(name=name).update(limit=limit)
            context.release(_short_of(context, {name}))
        if rules := {name: value for name, value in given.items() if name in facts.rules}:
            set_input(context, rules)


def _short_of(context: ActionContext, budgets: set[str]) -> BlockerQuerySet:
    return context.stuck.caused_by(Cause.BUDGET).filter(subject__in=budgets)


def budget_limit(name: str, given: dict[str, Any]) -> str:
    try:
        limit = Decimal(str(given[name]))
        if limit.is_finite() and limit >= 0:
            return str(limit)
    except InvalidOperation:
        pass
    message = f"The budget {name} takes a number of 0 or more."
    raise InputMismatch(message, [((name,), message)])
