"""Follows a run, and draws its progress on one line."""

import time
from collections.abc import Iterator
from typing import Any, TypedDict

from runs.handoff import progress, reports
from runs.handoff.schema import ItemCounts, ProgressView
from runs.lifecycle import turns
from runs.models import Run
from runs.models.states import MOVING, State

BAR_WIDTH = 24


class Glance(TypedDict):
    id: str
    state: str
    next_action: str | None
    summary: str
    ledger: ItemCounts
    progress: ProgressView | None
    worker_alive: bool
    ended: bool


def glances(run_id: Any, every: float) -> Iterator[Glance]:
    while True:
        run = turns.current(Run.objects.defer("input", "result").get(pk=run_id))
        run_id = run.pk
        yield {
            "id": str(run.id),
            "state": run.state,
            "next_action": run.next_action or None,
            "summary": run.summary,
            "ledger": progress.item_counts(run),
            "progress": reports.progress(run),
            "worker_alive": progress.liveness(run)[0],
            "ended": run.ended_at is not None,
        }
        time.sleep(every)


def needs_person(glance: Glance) -> bool:
    return not glance["ended"] and glance["state"] not in (*MOVING, State.WAITING)


def line(glance: Glance) -> str:
    items, parts = glance["ledger"], [State(glance["state"]).label]
    done = items["completed"] + items["skipped"]
    if total := done + items["failed"] + items["pending"]:
        bar = ("#" * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, "-")
        others = {"skipped": items["skipped"], "failed": items["failed"]}
        rest = "".join(f", {count:,} {state}" for state, count in others.items() if count)
        parts.insert(0, f"[{bar}] {done:,} of {total:,}{rest}")
    if glance["progress"] and glance["state"] == State.RUNNING:
        parts.append(reports.in_words(glance["progress"]))
    if not (glance["worker_alive"] or glance["ended"]):
        parts.append("No worker is alive.")
    return "  ".join([*parts, glance["summary"]]).rstrip()
