"""Whether a queued run may be claimed: its workflow's concurrency, its lane, and its deadline.

A lane is the runs of one workflow that share a concurrency key. A run keeps its place there until
it ends, so that a wait or a retry does not let the next one in.
"""

import zlib
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet
from django.dispatch import receiver

from ledger import audit
from ledger.common import clock
from ledger.common.redaction import hiding, values_in
from ledger.common.text import clean
from ledger.errors import Invalid
from ledger.models import Blocker, Effect
from runs.authoring.workflows import Workflow
from runs.lifecycle import status
from runs.lifecycle.locking import QUEUE_ORDER, locked
from runs.lifecycle.transitions import run_changed
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.registry import inputs, serving
from runs.serialization import digests, tagged
from runs.serialization.plain import digest


@hiding()
def columns(workflow: Workflow[Any], stored: str) -> dict[str, Any]:
    """The limits of a new run. They are on its row, so that a claim needs no code."""
    key = workflow.concurrency_key
    limits: dict[str, Any] = {"concurrency": workflow.concurrency or 0}
    if workflow.deadline:
        limits["deadline"] = clock.after(workflow.deadline)
    if key is None:
        return limits
    given = tagged.loads(stored)
    try:
        value = given[key] if isinstance(key, str) else key(**given)
    except Exception as error:
        raise Invalid(
            f"The concurrency key of {workflow.name} failed: {clean(repr(error))}"
        ) from None
    if values_in(str(value)) or (isinstance(key, str) and inputs.marked_names(workflow, [key])):
        value = _hidden_lane(workflow, str(value))
    return limits | {"lane": clean(value, 200) or "-", "lane_size": workflow.concurrency_per_key}


def _hidden_lane(workflow: Workflow[Any], key: str) -> str:
    """A lane keeps its name while it has open runs, also through a change of the secret key."""
    names = [f"<hidden {digest(key, scheme)}>" for scheme in (*digests.known(), digests.FORMAT_1)]
    in_use = _open_in_lanes().filter(workflow=workflow.name, lane__in=names)
    return in_use.values_list("lane", flat=True).first() or names[0]


def claimable() -> QuerySet[Run]:
    """The queued runs that this process takes, in order, but for workflows at their limit."""
    full = (
        Run.objects.filter(state=State.RUNNING, concurrency__gt=0)
        .values("workflow")
        .annotate(running=Count("pk"), allowed=Max("concurrency"))
        .filter(running__gte=F("allowed"))
    )
    queued = Run.objects.filter(serving.runs(), state=State.QUEUED)
    return queued.exclude(workflow__in=full.values("workflow")).order_by(*QUEUE_ORDER)


def has_room(run: Run) -> bool:
    if not run.concurrency:
        return True
    _one_at_a_time(run)
    return Run.objects.filter(state=State.RUNNING, workflow=run.workflow).count() < run.concurrency


def turns_away(run: Run) -> bool:
    """Under its lock: end a run that is past its deadline, or park one whose lane is full."""
    if run.is_overdue:
        end_overdue(run)
        return True
    if not run.lane or run.in_lane:
        return False
    _one_at_a_time(run)
    ahead = list(
        _lane(run).filter(Q(in_lane=True) | Q(created_at__lt=run.created_at))[: run.lane_size]
    )
    Blocker.objects.of(run).caused_by(Cause.TURN).delete()
    run.in_lane = len(ahead) < run.lane_size
    if not run.in_lane:
        Blocker.objects.create(
            ledger=run.ledger,
            state=Blocker.State.WAITING,
            cause=Cause.TURN,
            subject=run.lane,
            message=f"It waits its turn for {run.lane}, behind the run {ahead[0]}.",
            since=clock.now(),
        )
        status.park(run, audit.ENGINE)
    return not run.in_lane


def end_overdue(run: Run) -> None:
    summary = f"Its deadline, {run.deadline:%Y-%m-%d %H:%M:%S} UTC, has passed."
    status.end(run, State.FAILED_CLOSED, audit.ENGINE, summary)
    if "verify" in run.auto:
        in_doubt = Effect.objects.of(run)
        in_doubt.schedule_lookup()


def _one_at_a_time(run: Run) -> None:
    """No other transaction admits a run of this workflow meanwhile. SQLite has one writer."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [zlib.crc32(run.workflow.encode())])


def _open_in_lanes() -> QuerySet[Run]:
    return Run.objects.filter(lane__gt="", ended_at=None).order_by("created_at")


def _lane(run: Run) -> QuerySet[Run]:
    return _open_in_lanes().filter(workflow=run.workflow, lane=run.lane).exclude(pk=run.pk)


def first_in_line() -> QuerySet[Run]:
    """Runs that wait for a lane in which nobody is ahead of them."""
    same = _open_in_lanes().filter(workflow=OuterRef("workflow"), lane=OuterRef("lane"))
    ahead = same.filter(Q(in_lane=True) | Q(created_at__lt=OuterRef("created_at")))
    return _open_in_lanes().filter(~Exists(ahead), state=State.WAITING, cause=Cause.TURN)


def call_up(run: Run) -> None:
    status.wake(run, audit.ENGINE, "Its turn has come.")


@receiver(run_changed)
def _make_way(run: Run, before: dict[str, Any], **_: Any) -> None:
    # After the commit, as two runs are never locked out of order. The sweep covers a crash.
    if run.lane and run.ended_at and not before["ended_at"]:
        transaction.on_commit(partial(_call_up_next, run), robust=True)


def _call_up_next(ended: Run) -> None:
    for run_id in _lane(ended).values_list("pk", flat=True)[: ended.lane_size]:
        with locked(run_id) as run:
            if run.state == State.WAITING and run.cause == Cause.TURN:
                call_up(run)
