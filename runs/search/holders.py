"""The ties between a `once` name and runs, other than the write that holds it."""

import json
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q

from ledger.models import Blocker, Ledger
from ledger.models.blocker import BlockerQuerySet
from runs.models.causes import Cause


def pruned(workflows: set[str] | None) -> Q:
    """On names: those of these workflows whose runs have been deleted. `None` stands for all."""
    gone = Q(~Exists(Ledger.objects.with_id(OuterRef("ledger_id"))))
    return gone if workflows is None else gone & Q(workflow__in=workflows)


def stopped_at(names: Collection[str]) -> BlockerQuerySet:
    """The stops of calls that wait for one of these names, or that found it taken."""
    taken = [Q(detail__contains=f'"name":{json.dumps(name)}') for name in names]
    return Blocker.objects.caused_by(Cause.NAME_HELD, Cause.NAME_TAKEN).filter(
        Q(cause=Cause.NAME_HELD, subject__in=names)
        | Q(Q(*taken, _connector=Q.OR), cause=Cause.NAME_TAKEN)
    )


def name_in(stop: Blocker) -> str:
    return stop.subject if stop.cause == Cause.NAME_HELD else str(stop.detail["name"])
