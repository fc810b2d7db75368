"""A child's side of the rule that it sends nothing on terms which its parent no longer has.

Before each attempt it reads the runs above it. If one has been through a recovery and has not come
back to the call, differs from it there, or assumed something that has changed, the child waits and
has that parent woken. `child_terms` is the parent's side.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from approvals.models import Approval
from ledger import paths
from ledger.common import clock
from ledger.models import Adoption, Assumption, Blocker, Checkpoint, Item
from ledger.models.assumption import AssumptionQuerySet
from runs.engine.call import Call
from runs.engine.calls import assume
from runs.engine.interrupts import ScopeSuspended
from runs.engine.scope import Scope
from runs.lifecycle import turns
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.causes import Cause

_LIVE = Assumption.objects.current().in_state(Assumption.State.HOLDS, Assumption.State.CHANGED)
_DIFFERING = Blocker.objects.caused_by(Cause.CHANGED_CALL)


class ChildCall(NamedTuple):
    """The call at which a parent waits for a child."""

    child_id: str
    path: str
    epoch: int
    """The parent's, when its code last made the call."""

    @property
    def scopes(self) -> list[str]:
        return ["", *paths.items_around(self.path)]


def check(call: Call, approval: Approval | None) -> None:
    """Stop unless every run above this one still wants its work as it was handed down."""
    execution, read = call.execution, call.execution.writer.unfenced
    if execution.run.parent_id is None:
        return
    for depth, child, parent, at in read(lambda: list(_to_check(execution.run))):
        why = read(partial(_objection, parent, at))
        why = why or _check_assumptions(call, approval, parent, at, depth)
        if why:
            execution.waits_for_parent = True
            raise call.stop(
                Cause.PARENT,
                f"{call.name} was not sent: it works for the run {parent}, {why}.",
                Blocker.State.WAITING,
                subject=str(child.lineage),
                detail={"depth": depth},
                released_by=call.released_by,
            )


def _to_check(child: Run) -> Iterator[tuple[int, Run, Run, ChildCall]]:
    """The runs above whose terms can have changed. Any other costs one query."""
    mine = {"ledger": OuterRef("ledger")}
    parents = Run.objects.annotate(
        may_differ=Exists(_LIVE.filter(**mine)) | Exists(_DIFFERING.filter(**mine))
    )
    depth = 0
    while child.parent_id:
        parent = parents.get(children=child.pk)  # A restart may have replaced it during the pass.
        if parent.ended_at or parent.rolling_back:
            return
        if (parent.epoch or parent.may_differ) and (at := _call_of(child, parent)):
            yield depth, child, parent, at
        child, depth = parent, depth + 1


def _call_of(child: Run, parent: Run) -> ChildCall | None:
    """None if the parent has gone on without the child, which a person has since restarted."""
    child = (child.chain and turns.in_chain(child).last()) or child
    while child.restart_of:
        child = child.restart_of
    child_id = str(child.pk)
    calls = Checkpoint.objects.of(parent).current()
    started = calls.children().filter(value=json.dumps(child_id))
    if not (first := started.values_list("path", "epoch").first()):
        return None
    adopted = Adoption.objects.of(parent).current().with_key(child_id).order_by("pk")
    at = ChildCall(child_id, adopted.values_list("path", flat=True).last() or first[0], first[1])
    results = calls.at_paths(
        [at.path + end for end in ("/~result", f"/~result/{child_id}", paths.FAILED)]
    )
    items = Item.objects.of(parent).at_paths(at.scopes)
    given_up = items.exclude(skipped_by="") | items.in_state(Item.State.REMOVED)
    return None if results.exists() or given_up.exists() else at


def _objection(parent: Run, at: ChildCall) -> str:
    if _DIFFERING.filter(ledger_id=parent.ledger_id, scope=at.scopes[-1], path=at.path).exists():
        return "which now calls this child in another way than it was started"
    if at.epoch < parent.epoch:
        return "which is going over its work again, and has not come back to this child"
    return ""


def _check_assumptions(
    call: Call, approval: Approval | None, parent: Run, at: ChildCall, depth: int
) -> str:
    """Probe the parent's assumptions when the parent would, if it made this write itself."""
    execution = call.execution
    live = _LIVE.filter(ledger_id=parent.ledger_id, scope__in=at.scopes)
    rows = execution.writer.unfenced(lambda: list(live.defer("value", "seen", "arguments")))
    moments = [execution.is_resume and execution.run.changed_at, approval and approval.decided_at]
    since = max((each for each in moments if each), default=parent.created_at)
    if not (due := {row.pk: row for row in rows if _is_due(row, since)}):
        return ""
    unsure = "" if _was_answered(call, depth) else "which has to check what it assumed"
    if (reached := execution.surveys.held_by(parent, at.child_id)) is None:
        return unsure
    began, probed = clock.now(), list[int]()
    for held in (each for each in reached if each.row.pk in due):
        # In a scope of its own: a probe that fails is for the parent to retry, and to report.
        aside = Call(Scope(execution), f"~parent/{held.row.path}", held.row.name, held.call.kind)
        changed = due[held.row.pk].state == Assumption.State.CHANGED
        try:
            if changed or assume.probe_again(replace(held, call=aside)):
                return f"and what that run assumed about {held.row.name} has changed"
        except ScopeSuspended:
            return unsure
        probed.append(held.row.pk)
    if probed:
        execution.writer.unfenced(partial(_note_checked, parent, live.filter(pk__in=probed), began))
    return ""


def _is_due(row: Assumption, since: datetime) -> bool:
    aged = clock.seconds() - row.checked_at.timestamp() >= row.interval
    return aged or row.checked_at < since or row.state == Assumption.State.CHANGED


def _was_answered(call: Call, depth: int) -> bool:
    """Whether that parent has just probed for this call, which could not do so itself."""
    prior = call.prior
    if not (prior and prior.cause == Cause.PARENT and prior.state == Blocker.State.RELEASED):
        return False
    return bool(prior.detail["depth"] >= depth)


def _note_checked(parent: Run, rows: AssumptionQuerySet, at: datetime) -> None:
    """So that its other children need not each replay the parent to find the probe."""
    with locked(parent.pk):
        rows.in_state(Assumption.State.HOLDS).filter(checked_at__lt=at).update(checked_at=at)
