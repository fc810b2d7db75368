"""Tells the other workers, and the console, what this worker takes, and learns the same of them.

During a deploy they differ in their code. Of two versions of a workflow, the newer is the one that
was first seen later. A run does not go back to the older, which would miss what the newer began.
"""

from collections import defaultdict

from django.db.models import Q

from ledger.common import clock
from runs.models import Worker
from runs.registry import serving
from runs.registry.serving import Serving
from runs.system import liveness
from runs.system.process import Process

REMEMBERED_SECONDS = 86400
"""For how long a worker that has gone still counts when versions are put in order."""


def announce() -> None:
    liveness.announce(
        liveness.worker_name(),
        slots=Process.slots or 1,
        queues=list(Serving.queues),
        workflows=serving.queue_by_workflow(),
        sources=serving.source_by_workflow(),
    )


def survey() -> None:
    me, mine = liveness.worker_name(), serving.workflows()
    others = list(Worker.alive().exclude(name=me).only("queues", "workflows", "sources"))
    Serving.known_elsewhere = frozenset(name for each in others for name in each.workflows)
    Serving.taken_elsewhere = [set(filter(each.takes, each.workflows)) for each in others]
    Serving.newer = _newer_than_mine(others)
    sources = serving.source_by_workflow()
    Serving.is_mixed = not all(
        each.takes(name) and each.sources.get(name) == sources[name]
        for each in others
        for name in mine
    )


def has_newer_code_than(worker: str, workflow: str) -> bool:
    """Whether this process has."""
    return liveness.worker_name() in _newer(_recent(worker), workflow, than=worker)


def _newer_than_mine(others: list[Worker]) -> dict[str, list[str]]:
    """By workflow, the workers that have newer code, if one of them lives and takes it."""
    sources = serving.source_by_workflow()
    rivals: defaultdict[str, set[str]] = defaultdict(set)
    for name in serving.workflows():
        for each in others:
            if each.takes(name) and each.sources.get(name, sources[name]) != sources[name]:
                rivals[name].add(each.name)
    me = liveness.worker_name()
    recent = _recent(me) if rivals else []
    newer = {name: _newer(recent, name, than=me) for name in rivals}
    return {name: found for name, found in newer.items() if not rivals[name].isdisjoint(found)}


def _recent(also: str) -> list[Worker]:
    seen = Q(seen_at__gte=clock.after(-REMEMBERED_SECONDS)) | Q(name=also)
    return list(Worker.objects.filter(seen).only("sources").order_by("started_at", "name"))


def _newer(workers: list[Worker], workflow: str, *, than: str) -> list[str]:
    """The names of those whose code is newer. They are given in the order of their start."""
    sources = {each.name: each.sources[workflow] for each in workers if workflow in each.sources}
    if than not in sources:
        return []
    order = list(dict.fromkeys(sources.values()))
    later = order[order.index(sources[than]) + 1 :]
    return [name for name, source in sources.items() if source in later]
