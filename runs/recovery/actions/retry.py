"""Tries again what has failed."""

from django.db.models import Q

from ledger.models import Blocker
from ledger.models.blocker import BlockerQuerySet
from runs.models import causes
from runs.models.causes import RETRYABLE, Cause
from runs.recovery.actions.base import Action
from runs.recovery.actions.resume import IN_DOUBT
from runs.recovery.changes import Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, going_on, need_open


class Retry(Action):
    name, label, tier = "retry", "Retry", 1
    on_runs = on_items = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        backing_off = 0 if facts.running else facts.causes.get((Cause.BACKOFF, "retrying"), 0)
        if not facts.stuck_on(RETRYABLE) + backing_off:
            raise Unavailable(IN_DOUBT if facts.stuck_on(causes.UNKNOWN) else "Nothing has failed.")
        summary = "Tries again now what failed."
        if facts.stuck_on({Cause.APPROVAL_REJECTED, Cause.APPROVAL_EXPIRED}):
            summary += " Where an approval was refused or has expired, it asks the reviewers again."
        return going_on(facts, summary, "Only what had failed.")

    def reach(self, context: ActionContext) -> Reach:
        return Reach().releasing(_failed(context))

    def apply(self, context: ActionContext) -> None:
        context.release(_failed(context))


def _failed(context: ActionContext) -> BlockerQuerySet:
    which = Q(state__in=Blocker.STUCK, cause__in=RETRYABLE)
    if not context.facts.running:
        which |= Q(state=Blocker.State.RETRYING, cause=Cause.BACKOFF)
    return context.leaving_requests(context.selected.filter(which))
