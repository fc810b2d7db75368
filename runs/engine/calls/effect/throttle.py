"""Spaces the attempts at an effect evenly, across all runs and workers.

A run that must wait long is parked, and reserves nothing: the line is the runs that are parked now.
So one that ends gives up its place, and a new rate applies to all of them.
"""

import time
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef

from ledger import transactions
from ledger.common import clock
from ledger.common.text import clean
from ledger.models import Blocker
from ledger.models.blocker import BlockerQuerySet
from runs.authoring.effects import EffectDefinition
from runs.engine.call import Call
from runs.models import Run, Throttle
from runs.models.causes import Cause
from runs.models.states import MOVING

# A longer wait gives the worker back.
MAX_WAIT_SECONDS = 10.0
MAX_CALLED_UP = 200


def wait_for_turn(call: Call, definition: EffectDefinition[..., Any]) -> None:
    if not definition.interval:
        return
    label, execution = clean(definition.label, 200), call.execution
    # The run as a whole waits: every other item of a batch would only find the same.
    root = call.scope.chain[0]
    was_parked = root.prior and root.prior.cause == Cause.RATE and root.prior.path == call.path
    since = root.prior.since if root.prior and was_parked else clock.now()
    at, granted = execution.writer.unfenced(lambda: _book(label, definition.interval, since))
    if not granted:
        raise Call(root, call.path, call.name, call.kind).stop(
            Cause.RATE,
            f"{label} is limited to {definition.rate}, and waits for its turn.",
            Blocker.State.RETRYING,
            subject=label,
            wake_at=clock.at(at),
            released_by=call.released_by,
        )
    while (left := at - clock.seconds()) > 0:
        execution.before_new_work()
        time.sleep(min(left, 0.25))


def _book(label: str, interval: float, since: datetime) -> tuple[float, bool]:
    """A time to send at or, if that is far off, a time to ask again."""
    with transactions.atomic(flush=False):
        row, _ = Throttle.objects.select_for_update().get_or_create(label=label)
        now, ahead = clock.seconds(), 0
        at = max(now, row.last_at + interval)
        if row.parked_until > now:
            ahead = _line(label).filter(since__lt=since, wake_at__gt=clock.at(now)).count()
        granted = at + ahead * interval - now <= MAX_WAIT_SECONDS
        if granted:
            row.last_at = at
        else:
            at += ahead * interval
            row.parked_until = max(row.parked_until, at)
        row.interval = interval
        row.save()
    return at, granted


def _line(label: str) -> BlockerQuerySet:
    moving = Run.objects.filter(ledger=OuterRef("ledger"), state__in=MOVING)
    return Blocker.objects.caused_by(Cause.RATE).reached().filter(Exists(moving), subject=label)


def early_turns(within: float) -> BlockerQuerySet:
    """The parked runs whose turn comes in so many seconds, though they were told a later time."""
    soon = clock.seconds() + within
    found: list[int] = []
    for row in Throttle.objects.filter(parked_until__gt=soon, interval__gt=0):
        first_at = max(clock.seconds(), row.last_at + row.interval)
        if first_at <= soon:
            turns = min(int((soon - first_at) / row.interval) + 1, MAX_CALLED_UP)
            found += _line(row.label).order_by("since").values_list("pk", flat=True)[:turns]
    return Blocker.objects.with_ids(found).caused_by(Cause.RATE).filter(wake_at__gt=clock.at(soon))
