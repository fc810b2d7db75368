"""The panels that the inbox adds to other pages, and the filters of its own."""

from typing import Any

from django import template

from approvals import roles
from approvals.models import Role
from ledger.models.effect import Outcome
from runs.bulk import review
from runs.console.presenters import values
from runs.engine.calls.effect.write import named_arguments
from runs.lifecycle import ownership
from runs.models import Run

register = template.Library()
NOTES_SHOWN = 8


@register.inclusion_tag("runsconsole/inbox/owner_panel.html", takes_context=True)
def owner_panel(context: Any, run: Run) -> dict[str, Any]:
    visitor = context.request.visitor
    may_own = visitor.may(Role.OPERATOR, run.workflow)
    notes = list(ownership.history(run)[: NOTES_SHOWN + 1])
    return {
        "run": run,
        "user": visitor.user,
        "operators": roles.holders(Role.OPERATOR, run.workflow)[:200] if may_own else (),
        "may_own": may_own,
        "may_note": ownership.may_note(visitor.grants, run),
        "notes": notes[:NOTES_SHOWN],
        "has_more": len(notes) > NOTES_SHOWN,
        "limit": ownership.MAX_NOTE,
    }


@register.simple_tag(takes_context=True)
def bulk_requests(context: Any) -> list[dict[str, Any]]:
    return review.open_requests(context.request.user)


@register.filter
def stored_value(stored: str | None) -> str:
    return values.brief_of(stored)


@register.filter
def stored_arguments(stored: str) -> str:
    return values.in_words(named_arguments(stored), 600)


@register.filter
def outcome_label(outcome: str) -> str:
    return str(Outcome(outcome).label)


@register.filter
def sum_of(tally: Any, states: str) -> int:
    return int(tally.of(*states.split()))
