"""Which runs this process takes: those whose workflow it has, on the queues that it serves."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from django.db.models import Q

from ledger.common.settings import conf
from ledger.errors import Invalid
from runs.authoring.workflows import EVERY_QUEUE, QUEUE_NAME, Workflow, registry
from runs.registry import catalog

log = logging.getLogger(__name__)


class Serving:
    queues: tuple[str, ...] = (EVERY_QUEUE,)
    """A process that is no worker, such as a test or a drill, takes from all."""
    known_elsewhere: frozenset[str] | None = None
    """The workflows that living workers have, once the sweep has asked."""
    taken_elsewhere: Sequence[set[str]] = ()
    """The workflows that each other living worker takes."""
    newer: Mapping[str, list[str]] = {}
    """By workflow, the workers with newer code. Runs that they have advanced are left to them."""
    is_mixed = False
    """Whether some living worker takes other workflows than this one, or has other code."""


def serve(queues: Iterable[str] = ()) -> None:
    """From these queues, or those of the setting."""
    chosen = tuple(sorted(set(queues or conf.queues)))
    for name in chosen:
        if name != EVERY_QUEUE and not QUEUE_NAME.fullmatch(name):
            raise Invalid(
                f"{name[:100]!r} is no queue's name: that has up to 100 letters, digits and ._-"
            )
    Serving.queues = chosen


def _loaded() -> dict[str, Workflow[Any]]:
    """Every workflow, under its former names too."""
    _load(tuple(conf.workflows))
    loaded = list(registry.values())
    former = {name: each for each in loaded for name in each.formerly}
    return former | {each.name: each for each in loaded}


def queue_by_workflow() -> dict[str, str]:
    return {name: each.queue for name, each in _loaded().items()}


def source_by_workflow() -> dict[str, str]:
    return {name: each.source for name, each in _loaded().items()}


def workflows() -> list[str]:
    queues = Serving.queues
    found = queue_by_workflow().items()
    return [name for name, queue in found if queue in queues or EVERY_QUEUE in queues]


def left_to_others() -> dict[str, list[str]]:
    """For each workflow that this process takes, the workers whose runs it does not."""
    return {name: Serving.newer.get(name, []) for name in workflows()}


def known() -> list[str] | None:
    """The workflows that this or another living worker has."""
    elsewhere = Serving.known_elsewhere
    return None if elsewhere is None else list(elsewhere | queue_by_workflow().keys())


def runs() -> Q:
    """A rollback needs only effects, so any worker takes one whose workflow is gone."""
    return _ours() | (Q(rolling_back=True) & _gone())


def lookups() -> Q:
    """The runs whose writes this process looks up outside a pass."""
    return _ours() | _gone()


def is_best_placed_for(names: Iterable[str]) -> bool:
    """Whether no other living worker takes more of these workflows than this one does."""
    wanted = set(names)
    mine = len(wanted.intersection(workflows()))
    return all(len(wanted & theirs) <= mine for theirs in Serving.taken_elsewhere)


def _ours() -> Q:
    left = [Q(workflow=name, worker__in=workers) for name, workers in Serving.newer.items()]
    return Q(workflow__in=workflows()) & ~Q(*left, _connector=Q.OR)


def _gone() -> Q:
    names = known()
    return Q(pk__in=[]) if names is None else ~Q(workflow__in=names)


@cache
def _load(_modules: tuple[str, ...]) -> None:
    try:
        catalog.load()
    except Invalid as error:
        log.error("%s. Its runs are left to other workers.", error)
