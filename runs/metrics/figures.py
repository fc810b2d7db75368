"""Counts the figures, in a fixed number of queries."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Aggregate, Count, Expression, F, Min, Q, QuerySet, Sum

from approvals import roles
from ledger.common import clock
from ledger.models import Effect
from runs.metrics import populations, write_counts
from runs.metrics.populations import DISTURBED, FAILED, RESUMED
from runs.metrics.window import Window
from runs.models import Run, WriteCount
from runs.models.causes import Cause

Workflows = set[str] | None
"""None stands for all."""


@dataclass
class Tally:
    """Rates are None where there is nothing to divide by."""

    ended: int = 0
    failed: int = 0
    disturbed: int = 0
    resumed: int = 0
    writes: int = 0
    duplicates: int = 0
    doubtful: int = 0
    waits: list[float] = field(default_factory=list)

    @classmethod
    def sum(cls, parts: Iterable["Tally"]) -> "Tally":
        total = cls()
        for part in parts:
            for name, value in vars(part).items():
                vars(total)[name] += value
        return total

    @property
    def resume_rate(self) -> float | None:
        return self.resumed / self.disturbed if self.disturbed else None

    @property
    def failed_closed_rate(self) -> float | None:
        return self.failed / self.ended if self.ended else None

    @property
    def duplicate_rate(self) -> float | None:
        return self.duplicates / self.writes if self.writes else None

    @property
    def median_wait(self) -> float | None:
        return statistics.median(self.waits) if self.waits else None

    @property
    def p90_wait(self) -> float | None:
        """By nearest rank, so that nine in ten waits really were at most this long."""
        return sorted(self.waits)[math.ceil(0.9 * len(self.waits)) - 1] if self.waits else None


def over_time(window: Window, workflows: Workflows) -> list[Tally]:
    tallies = _count(window, workflows, window.part_of)
    return [tallies[part] for part in range(window.parts)]


def by_workflow(window: Window) -> dict[str, Tally]:
    return dict(_count(window, None, None))


def by_state(workflows: Workflows) -> list[tuple[str, str, int]]:
    """(workflow, state, count) of all runs that are kept."""
    rows = _runs(workflows).values_list("state", "workflow").annotate(total=Count("*"))
    as_indexed = rows.order_by("state", "workflow")
    return [(workflow, state, count) for state, workflow, count in as_indexed]


def waiting_now(workflows: Workflows) -> tuple[int, float]:
    """How many runs need a person, and the seconds that the first of them has waited."""
    waiting = _runs(workflows).filter(needs_person_since__isnull=False).exclude(cause=Cause.PAUSED)
    found = waiting.aggregate(count=Count("*"), since=Min("needs_person_since"))
    return found["count"], max((clock.now() - (found["since"] or clock.now())).total_seconds(), 0)


def _runs(workflows: Workflows) -> QuerySet[Run]:
    return roles.within(Run.objects.all(), workflows)


def _count(
    window: Window, workflows: Workflows, part_of: Callable[[str], Expression] | None
) -> defaultdict[Any, Tally]:
    """By part of the window or, without `part_of`, by workflow."""
    tallies: defaultdict[Any, Tally] = defaultdict(Tally)
    runs = _runs(workflows)

    def add(rows: QuerySet[Any], time: str, workflow: str, **figures: Aggregate) -> None:
        keyed = rows.values(group=part_of(time) if part_of else F(workflow))
        for row in keyed.annotate(**{f"n_{name}": each for name, each in figures.items()}):
            for name in figures:
                vars(tallies[row["group"]])[name] += row[f"n_{name}"]

    def count(rows: QuerySet[Any], time: str, **which: Q | None) -> None:
        counts = {name: Count(time, filter=each) for name, each in which.items()}
        add(rows, time, "workflow", **counts)

    ended = runs.filter(populations.ended(window))
    count(ended, "ended_at", ended=None, failed=FAILED, disturbed=DISTURBED, resumed=RESUMED)
    counted = max(write_counts.counted_until() or window.start, window.start)
    past = WriteCount.objects.filter(hour__gte=window.start, hour__lt=counted).exclude(workflow="")
    add(roles.within(past, workflows), "hour", "workflow", writes=Sum("writes"))
    via = "ledger__effect__"
    if part_of and workflows is None:  # The join is most of the cost, and here it is not needed.
        count(Effect.objects.happened().filter(populations.writes(counted)), "at", writes=None)
    else:
        count(runs.filter(populations.writes(counted, via)), f"{via}at", writes=None)
    doubled, doubtful = populations.doubled(via), populations.doubtful(via)
    repeated = runs.filter(populations.writes(window.start, via), doubled | doubtful)
    count(repeated, f"{via}at", duplicates=doubled, doubtful=doubtful)
    pickups = roles.within(populations.pickups(window), workflows, "run__workflow")
    for group, seconds in pickups.values_list(
        part_of("at") if part_of else "run__workflow", "seconds"
    ):
        tallies[group].waits.append(seconds)
    return tallies
