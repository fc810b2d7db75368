"""The workers, and the runs that each holds."""

from dataclasses import dataclass, field
from typing import Any

from runs.models import Run, Worker
from runs.models.states import State
from runs.search.query import visible
from runs.system.lock_files import proves_death

SHOWN = 200
GONE_SHOWN = 20


@dataclass
class Post:
    worker: Worker
    status: str
    """alive; silent, if it has not been heard of for a lease; or dead, if that is proved."""
    holds: list[Run] = field(default_factory=list)
    """Those that the user may see."""


def roster(user: Any, living: set[str]) -> list[Post]:
    """The living, then the latest to have gone, and any that still holds a run."""
    running = visible(user).filter(state=State.RUNNING).defer("input", "result")
    held = list(running.order_by("changed_at")[: SHOWN * 10])
    alive = Worker.alive()
    gone = Worker.objects.exclude(pk__in=alive).order_by("-seen_at")[:GONE_SHOWN]
    holding = Worker.objects.filter(name__in={run.worker for run in held})
    workers = [*alive.order_by("started_at")[:SHOWN], *holding, *gone]
    posts = {worker.name: Post(worker, _status(worker, living)) for worker in workers}
    for run in held:
        if run.worker in posts:
            posts[run.worker].holds.append(run)
    return list(posts.values())


def _status(worker: Worker, living: set[str]) -> str:
    """`living` is also what the notice "No worker is alive" goes by, so the two agree."""
    if worker.name in living:
        return "alive"
    return "dead" if worker.dead_at or proves_death(worker.name) else "silent"
