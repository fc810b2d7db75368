"""Waits for a run, by polling its row."""

import math
import time
from typing import Any

from django.db import connection
from django.db.models import Q

from ledger.errors import NotFound, Refused
from runs.client.references import Ref, run_for
from runs.handoff import Handoff, handoff
from runs.handoff.progress import liveness
from runs.lifecycle import turns
from runs.models import Run
from runs.models.states import FINISHED, State
from runs.registry import catalog
from runs.serialization.codec import codec_of
from runs.serialization.plain import readable

FIRST_PAUSE, LONGEST_PAUSE = 0.01, 0.5


class NoResult(Refused):
    """The run has stopped without a whole result. Its `handoff` says why, and what is safe next."""

    def __init__(self, stopped: Handoff, advice: str = "") -> None:
        parts = (f"Run {stopped['id']} is {stopped['state']}.", stopped["summary"], advice)
        super().__init__(" ".join(filter(None, parts)))
        self.handoff = stopped


def wait(
    run: Ref, *, timeout: float | None = None, through_stops: bool = False, user: Any = None
) -> Handoff:
    """Until the run ends or, unless `through_stops`, is paused or needs a person."""
    return handoff(_await(run_for(run, user), timeout, through_stops), user)


def result(
    run: Ref,
    *,
    timeout: float | None = None,
    through_stops: bool = False,
    partial: bool = False,
    user: Any = None,
) -> Any:
    """Wait, and return what the workflow returned: in its own types, if it is loaded here.

    A result that lacks skipped work looks like a whole one, so it is given only with `partial`.
    """
    ended = _await(run_for(run, user), timeout, through_stops)
    if ended.continued_as or not (ended.ended_at and ended.state in FINISHED):
        raise NoResult(handoff(ended, user))
    if not partial and turns.has_gaps(ended):
        earlier = "" if ended.has_gaps else "An operator skipped something in an earlier turn. "
        advice = f"{earlier}To take its result as it is, pass partial=True."
        raise NoResult(handoff(ended, user), advice)
    try:
        return codec_of(catalog.find(ended.workflow).fn).loads(ended.result)
    except NotFound:
        return readable(ended.result)


def _await(run: Run, timeout: float | None, through_stops: bool) -> Run:
    there = Q(ended_at__isnull=False)
    if not through_stops:
        there |= Q(needs_person_since__isnull=False) | Q(state=State.PAUSED)
    limit, pause = time.monotonic() + (math.inf if timeout is None else timeout), FIRST_PAUSE
    while True:
        if arrived := Run.objects.filter(there, pk=run.pk).first():
            run = turns.current(arrived)
            if run.pk == arrived.pk:
                return arrived
            if run.ended_at or run.needs_person_since:
                continue
        if connection.in_atomic_block:
            raise Refused("Wait after the transaction: until it commits, no worker sees its runs.")
        if (left := limit - time.monotonic()) <= 0:
            run = Run.objects.get(pk=run.pk)
            workers = "" if liveness(run)[0] else " No worker is alive."
            raise TimeoutError(f"Run {run.pk} is still {run.state} after {timeout} s.{workers}")
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, LONGEST_PAUSE)
