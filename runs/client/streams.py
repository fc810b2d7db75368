"""Follows the text that a run's agents write, by polling for it."""

import math
import time
from collections.abc import Iterator
from typing import Any

from django.db import connection

from ledger.errors import Refused
from runs.agents import streams
from runs.agents.streams import Event
from runs.client.references import Ref, run_for
from runs.lifecycle import turns
from runs.models import Run
from runs.models.states import State

BUSY_PAUSE, IDLE_PAUSE = 0.1, 0.5


def stream(
    run: Ref,
    *,
    after: int = 0,
    timeout: float | None = None,
    through_stops: bool = False,
    user: Any = None,
) -> Iterator[Event]:
    """Until the run ends or, unless `through_stops`, is paused or needs a person.

    `after` is the id of the last event that the caller has had.
    """
    return _follow(run_for(run, user), after, timeout, through_stops)


def _follow(run: Run, after: int, timeout: float | None, through_stops: bool) -> Iterator[Event]:
    limit = time.monotonic() + (math.inf if timeout is None else timeout)
    while True:
        run, events = poll(run, after)
        yield from events
        if events:
            after = events[-1]["id"]
        if len(events) == streams.PAGE:
            continue
        if run.ended_at or (not through_stops and has_stopped(run)):
            return
        if connection.in_atomic_block:
            raise Refused(
                "Follow after the transaction: until it commits, no worker sees its runs."
            )
        if (left := limit - time.monotonic()) <= 0:
            raise TimeoutError(f"Run {run.pk} is still {run.state} after {timeout} s.")
        time.sleep(min(BUSY_PAUSE if run.state == State.RUNNING else IDLE_PAUSE, left))


def poll(run: Run, after: int) -> tuple[Run, list[Event]]:
    """The run is read first: if it has ended by then, no event comes after these."""
    read = ("state", "fence", "ended_at", "needs_person_since", "chain", "continued_as")
    run = turns.current(Run.objects.only(*read).get(pk=run.pk))
    return run, streams.since(run, after)


def has_stopped(run: Run) -> bool:
    return run.needs_person_since is not None or run.state == State.PAUSED
