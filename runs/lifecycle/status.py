"""Derives a run's state from its blockers, and moves it there. Callers hold its lock."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import BooleanField, Count, ExpressionWrapper, Min, Q

from approvals import lifecycle
from ledger import audit
from ledger.common import clock
from ledger.common.text import clean, counted
from ledger.models import Blocker, Checkpoint, Effect
from runs.lifecycle import clean_up, family, release, turns
from runs.lifecycle.transitions import move, save
from runs.models import Run
from runs.models.causes import Cause, NextAction
from runs.models.states import Ending, State

# The run shows the first of these that any of its blockers has.
_SHOWN = {
    "released": State.QUEUED,
    "retrying": State.RETRYING,
    "blocked": State.BLOCKED,
    "awaiting_approval": State.AWAITING_APPROVAL,
    "waiting": State.WAITING,
    "failed": State.PARTIAL_COMPLETE,
}
_FOR_A_PERSON = (State.BLOCKED, State.AWAITING_APPROVAL, State.PARTIAL_COMPLETE)


@dataclass(frozen=True)
class Group:
    """Blockers in one state."""

    state: str
    root: bool
    requested: bool
    count: int
    first: int
    wake_at: datetime | None
    since: datetime

    @property
    def shown(self) -> State:
        stuck = self.state in Blocker.STUCK
        return State.AWAITING_APPROVAL if self.requested and stuck else _SHOWN[self.state]

    @property
    def holds_everything(self) -> bool:
        return self.root and self.state in Blocker.STUCK


def ranked(groups: list[Group]) -> list[Group]:
    """The groups that count, the deciding one first."""
    order = list(_SHOWN.values())
    return [group for group in groups if group.holds_everything] or sorted(
        groups, key=lambda group: (order.index(group.shown), not group.root)
    )


def _groups(run: Run) -> list[Group]:
    rows = (
        Blocker.objects.of(run)
        .reached()
        .values_list(
            "state",
            ExpressionWrapper(Q(scope=""), BooleanField()),
            ExpressionWrapper(Q(request__isnull=False), BooleanField()),
        )
        .annotate(Count("pk"), Min("pk"), Min("wake_at"), Min("since"))
    )
    return ranked([Group(*row) for row in rows])


def park(run: Run, actor: audit.Actor, *, again: str = "", kind: str = "state") -> None:
    """Take a run out of `running`. `again` is a reason to queue it whatever its blockers say."""
    if run.cancel_fence == run.fence and run.state == State.RUNNING:
        release.for_a_cancel(run, Blocker.objects.of(run))  # The pass did not know of the cancel.
    if run.pause_asked:
        pause(run, actor)
    else:
        _settle(run, actor, again, kind)


def pause(run: Run, actor: audit.Actor, reason: str = "") -> None:
    run.cause, run.subject, run.next_action = Cause.PAUSED, "", NextAction.SAFE_TO_RETRY
    run.summary, run.needs_person_since = "A person paused it at a checkpoint.", clock.now()
    move(run, run.pause, actor=actor, message="Paused at a checkpoint.", reason=reason)


def unpause(run: Run, actor: audit.Actor) -> None:
    _settle(run, actor, "Resumed.")


def wake(run: Run, actor: audit.Actor, why: str) -> None:
    """Something happened that the workflow should see. A running worker checks the counter."""
    run.wakes += 1
    recompute(run, actor, why)


def recompute(run: Run, actor: audit.Actor, again: str = "") -> None:
    """Bring the run in line with its blockers, after they changed."""
    if run.ended_at:
        _describe_ended(run)
    elif run.state in (State.RUNNING, State.QUEUED):
        _describe(run, _groups(run), State(run.state))
    elif run.state != State.PAUSED:
        _settle(run, actor, again)
        return
    save(run)


def _settle(run: Run, actor: audit.Actor, again: str, kind: str = "state") -> None:
    groups = _groups(run)
    held = bool(groups) and groups[0].holds_everything
    state = State.QUEUED if not groups or (again and not held) else groups[0].shown
    before = run.summary
    _describe(run, groups, state)
    if state == State.QUEUED:
        move(run, run.enqueue, actor=actor, kind=kind, message=again or "Ready to go on.")
        return
    run.due_at = min((group.wake_at for group in groups if group.wake_at), default=None)
    if state != run.state or run.summary != before:
        data = {"cause": run.cause}
        # The summary is about what needs a person, which need not be why the run retries.
        other = state == State.RETRYING and run.needs_person_since
        message = _summary_of(groups[:1])[1] if other else run.summary
        move(run, run.rest, state, actor=actor, kind=kind, message=message, data=data)
    else:
        save(run)


def _describe(run: Run, groups: list[Group], state: State) -> None:
    """Copy the leading blocker to the run's row, so that lists need no join."""
    groups = [group for group in groups if group.shown != State.QUEUED]
    personal = [group for group in groups if group.shown in _FOR_A_PERSON]
    moving = state in (State.QUEUED, State.RUNNING)
    run.cause = run.subject = run.summary = run.next_action = ""
    run.needs_person_since = min((group.since for group in personal), default=None)
    if leading := personal if moving else personal or groups:
        lead, run.summary = _summary_of(leading)
        run.cause, run.subject = lead.cause, lead.subject
        if personal and not moving:
            asked = lead.request or lead.needs_new_request
            run.next_action = (
                NextAction.NEEDS_APPROVAL if asked else Cause(lead.cause).info.next_action
            )
    if not personal and run.has_gaps:
        _flag_loose_writes(run, Q(waived=True))


def _summary_of(groups: list[Group]) -> tuple[Blocker, str]:
    lead = Blocker.objects.defer("detail", "traceback").get(pk=groups[0].first)
    others = sum(group.count for group in groups) - 1
    text = f"{lead.item_key}: {lead.message}" if lead.item_key else lead.message
    if others:
        text += f" ({counted(others, 'other item')} stopped too.)"
    return lead, clean(f"{text} {lead.note}".strip())


def end(
    run: Run, state: State, actor: audit.Actor, summary: str, reason: str = "", *, ending: str = ""
) -> None:
    """End the run for good. Its ledger stays; its waits and open requests go."""
    # Any blocker, request or doubt stops a pass, so a run that finishes in its first has none.
    untroubled = state == State.COMPLETED and run.fence == 1 and not run.interventions
    if not untroubled:
        Blocker.objects.of(run).delete()
        lifecycle.void_all(run.ledger, "The run has ended.")
    if state == State.FAILED_CLOSED:
        close_children(run, actor)
    run.ended_at, run.summary, run.ending = clock.now(), clean(summary), ending
    run.tell_parent = bool(run.parent_id) and (run.rolling_back or not run.continued_as)
    if not untroubled:
        _describe_ended(run, state)
    # The table's conditions look at the run as it was.
    ended_at, run.ended_at = run.ended_at, None

    def transition() -> None:
        run.close() if state == State.FAILED_CLOSED else run.finish(state)
        run.ended_at = ended_at

    move(run, transition, actor=actor, message=run.summary, reason=reason)


def begin_rollback(run: Run, actor: audit.Actor) -> None:
    run.rolling_back, run.tell_parent = True, bool(run.parent_id)
    Blocker.objects.of(run).delete()
    lifecycle.void_all(run.ledger, "The run is being rolled back.")
    # What an earlier rollback gave up on, or asked of a child, is tried again.
    Checkpoint.objects.of(run).filter(path__startswith="~undo/").supersede("a new rollback began")
    Effect.objects.of(run).undos().set_aside_failures()
    close_children(run, actor)
    if run.ended_at:

        def reopen() -> None:
            run.reopen_to_roll_back()
            run.ended_at, run.ending = None, ""

        move(run, reopen, actor=actor, message="Reopened, to be rolled back.")
    elif run.state == State.PAUSED:
        unpause(run, actor)


def close_children(run: Run, actor: audit.Actor, did: str = "was stopped", *which: Q) -> None:
    children = run.children.filter(*which, ended_at=None)
    for child_id in children.order_by("pk").values_list("pk", flat=True):
        with turns.locked_if_open(child_id) as child:
            if not child.ended_at:
                summary = f"Its parent, the run {run}, {did}."
                end(child, State.FAILED_CLOSED, actor, summary, ending=Ending.BY_PARENT)


def _describe_ended(run: Run, state: State | None = None) -> None:
    failed = (state or run.state) == State.FAILED_CLOSED
    run.cause, run.subject, run.needs_person_since = "", "", None
    run.next_action = NextAction.MANUAL_FIX_REQUIRED if failed and not _is_undone(run) else ""
    _flag_loose_writes(run, Q())


def _is_undone(run: Run) -> bool:
    """A rollback, a cancel or a saga has left nothing to fix."""
    if run.cancel_note and not run.rolling_back:
        return clean_up.left_nothing(run)
    has_undone = run.rolling_back or Effect.objects.of(run).undone().exists()
    return has_undone and not family.has_writes(run)


def _flag_loose_writes(run: Run, which: Q) -> None:
    """A write that may have happened keeps the run in the inbox, though no call waits for it."""
    loose = Effect.objects.of(run).open().filter(which)
    since = loose.aggregate(since=Min("at"))["since"]
    if since and not run.restarts.exists():
        run.cause, run.subject, run.needs_person_since = Cause.UNKNOWN_EFFECT, "", since
        run.next_action = NextAction.MANUAL_FIX_REQUIRED
