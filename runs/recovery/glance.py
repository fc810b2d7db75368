"""Enough facts of many runs to say which actions fit one stop of each, in a few queries."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Min, Q

from ledger.models import Blocker, Effect
from runs.models import Run
from runs.models.causes import ABOUT_RECORDED_WRITES, Cause
from runs.recovery import queries
from runs.recovery.facts import Facts, Replay

_DOUBTS = 2


class Glance(NamedTuple):
    facts: Facts
    blocker: Blocker | None
    """The first of its kind. A pause, or a write that nothing waits for, has none."""


def at(wanted: Sequence[tuple[Run, str, str]]) -> list[Glance]:
    """For each run, cause and subject."""
    ledgers = {run.ledger_id for run, _, _ in wanted}
    stuck = Blocker.objects.of_any(ledgers).stuck().filter(request=None)
    stuck = stuck.filter(subject__in={subject for _, _, subject in wanted})
    firsts = stuck.values("ledger", "cause", "subject").annotate(first=Min("pk")).values("first")
    rows = Blocker.objects.with_ids(firsts).defer("traceback")
    blockers = {(row.ledger_id, row.cause, row.subject): row for row in rows}
    found = [blockers.get((run.ledger_id, cause, subject)) for run, cause, subject in wanted]
    writes = _writes(wanted, [blocker for blocker in found if blocker])
    return [
        Glance(_facts(run, cause, blocker, writes[run.ledger_id]), blocker)
        for (run, cause, _), blocker in zip(wanted, found, strict=True)
    ]


def _keys(blocker: Blocker) -> list[str]:
    return [blocker.detail.get("key", ""), *blocker.detail.get("doubts", [])[:_DOUBTS]]


def _writes(
    wanted: Sequence[tuple[Run, str, str]], blockers: list[Blocker]
) -> defaultdict[int, list[Effect]]:
    """Those that the blockers are about and, of those that no call waits for, one of each kind."""
    loose = [run for run, cause, subject in wanted if cause == Cause.UNKNOWN_EFFECT and not subject]
    ended = [run.ledger_id for run in loose if run.ended_at]
    doubts = Effect.objects.of_any([run.ledger_id for run in loose]).open()
    doubts = doubts.filter(Q(waived=True) | Q(ledger__in=ended))
    firsts = doubts.values("ledger", "can_verify").annotate(first=Min("pk")).values("first")
    named = Effect.objects.of_any({blocker.ledger_id for blocker in blockers})
    named = named.with_keys({key for blocker in blockers for key in _keys(blocker) if key})
    found: defaultdict[int, list[Effect]] = defaultdict(list)
    for effect in {*named.defer("result"), *Effect.objects.with_ids(firsts).defer("result")}:
        found[effect.ledger_id].append(effect)
    return found


def _facts(run: Run, cause: str, blocker: Blocker | None, writes: list[Effect]) -> Facts:
    stopped = queries.stopped_of(blocker) if blocker else None
    stops = (stopped,) if stopped else ()
    if blocker:
        writes = [each for each in writes if each.key in _keys(blocker)]
    else:
        writes = [each for each in writes if each.is_open and (each.waived or run.ended_at)]
    if stops and run.family:
        queries.withdraw_taken_twins(run, list(stops))
    doubts = blocker.detail.get("doubts", ()) if blocker else ()
    about = (blocker.subject,) if blocker else ()
    return Facts(
        state=run.state,
        ended=run.ended_at is not None,
        pausing=run.pause_asked,
        rolling_back=run.rolling_back,
        stopped=stops,
        causes={(each.cause, each.state): 1 for each in stops},
        misfits=stops if cause in ABOUT_RECORDED_WRITES else (),
        root_stuck=any(not each.scope for each in stops),
        writes=tuple(queries.written_of(run, each, stopped, each.key in doubts) for each in writes),
        replay=Replay("its record", 0) if cause == Cause.CHANGED_CALL else None,
        changed=about if cause == Cause.DRIFT else (),
        budgets=dict.fromkeys(about, "") if cause == Cause.BUDGET else {},
    )
