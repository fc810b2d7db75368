"""Reads a run's facts, in a number of queries that does not grow with the run."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import Count

from approvals.models import Approval
from ledger import paths
from ledger.common.chunks import chunks
from ledger.errors import Refused
from ledger.models import (
    Adoption,
    Artifact,
    Assumption,
    Batch,
    Blocker,
    Budget,
    Checkpoint,
    Effect,
    Item,
)
from ledger.models.assumption import AssumptionQuerySet
from ledger.models.blocker import BlockerQuerySet
from ledger.models.effect import EffectQuerySet
from ledger.models.querysets import CallQuerySet
from runs import descriptions
from runs.engine.calls.effect.write import argument_terms, repeat_digest
from runs.lifecycle import turns
from runs.lifecycle.family import lineage_of
from runs.models import Run
from runs.models.causes import ABOUT_RECORDED_WRITES, ANOTHER_WRITE, MISFITS, Cause
from runs.recovery.facts import Facts, Replay, Stopped, Written
from runs.recovery.options import Request
from runs.recovery.selection import LEAD_FIRST, MAX_MISFITS, blockers, doubted_by, effects, misfits
from runs.recovery.totals import write_totals, writes_below
from runs.registry import catalog, inputs
from runs.serialization.plain import readable

Calls = TypeVar("Calls", bound=CallQuerySet[Any])
SAMPLE = 50
MANY = 1000
_DECISIONS = (Checkpoint.Kind.REVIEW, Checkpoint.Kind.ASK, Checkpoint.Kind.CHILD)
_ABOUT_A_WRITE = (*ANOTHER_WRITE, Cause.LOST_RESULT)


def gather(run: Run, request: Request) -> Facts:
    selected = blockers(run, request)
    counts = selected.values_list("cause", "state").annotate(Count("pk"))
    first = selected.defer("traceback").order_by(LEAD_FIRST, "pk")[:SAMPLE]
    stopped, unfit = tuple(map(stopped_of, first)), tuple[Stopped, ...]()
    if any(cause in ABOUT_RECORDED_WRITES for cause, _, _ in counts):
        rows = misfits(selected).defer("traceback").order_by("scope")[:MAX_MISFITS]
        unfit = tuple(map(stopped_of, rows))
        if run.family:
            withdraw_taken_twins(run, [*stopped, *unfit])
    assumed = list(Assumption.objects.of(run).outdated().values_list("name", "state").distinct())
    return Facts(
        state=run.state,
        ended=run.ended_at is not None,
        pausing=run.pause_asked,
        rolling_back=run.rolling_back,
        cancelling=bool(run.cancel_note),
        failure_caught=_parent_went_on(run),
        restarted=run.ended_at is not None and run.restarts.exists(),
        turn=run.turn,
        has_later_turn=bool(run.continued_as or (run.chain and turns.in_chain(run).first() != run)),
        interventions=run.interventions,
        stopped=stopped,
        misfits=unfit,
        causes={(cause, state): count for cause, state, count in counts},
        root_stuck=Blocker.objects.of(run).top_level().stuck().exists(),
        stuck_elsewhere=_is_stuck_elsewhere(run, request, selected),
        requests=_requests(run),
        writes=_writes(run, request, stopped),
        unfinished=_unfinished(run, request),
        replay=_replay(run, request, stopped),
        items=Batch.objects.of(run).totals(),
        changed=tuple(sorted(name for name, state in assumed if state == "changed")),
        drifted=_drifted(run, selected) if assumed else (),
        frozen=tuple(sorted(name for name, state in assumed if state == "frozen")),
        stale=Checkpoint.objects.of(run).current().filter(stale=True).count() if assumed else 0,
        artifacts=Artifact.objects.of(run).current().count(),
        children=run.children.count(),
        inputs=readable(run.input),
        marked=_marked(run, request.input) if isinstance(request.input, dict) else frozenset(),
        rules=_rules(run),
        budgets=dict(Budget.objects.of(run).values_list("name", "limit")),
        **writes_below(run),
        **write_totals(run),
    )


def _parent_went_on(run: Run) -> bool:
    if not (run.parent and run.ended_at):
        return False
    calls = Checkpoint.objects.of(run.parent).current()
    told = calls.of_kind(Checkpoint.Kind.FAILED, Checkpoint.Kind.CANCELLED)
    places = map(paths.call_of, told.values_list("path", flat=True))
    return run.undone_by_saga or any(lineage_of(run.parent, at) == run.origin for at in places)


def stopped_of(row: Blocker) -> Stopped:
    where = row.scope, row.item_key, row.path, row.step
    return Stopped(row.cause, row.state, *where, row.detail, asked=row.request is not None)


def _is_stuck_elsewhere(run: Run, request: Request, selected: BlockerQuerySet) -> bool:
    if not (request.cause or request.is_narrowed):
        return False
    return Blocker.objects.of(run).stuck().exclude(pk__in=selected.values("pk")).exists()


def _requests(run: Run) -> tuple[str, ...]:
    if not run.interventions:
        return ()
    whole = Approval.objects.of(run).pending().of_kind(Approval.Kind.ACTION).at_path("")
    return tuple(whole.order_by("requested_at").values_list("title", flat=True)[:SAMPLE])


def drifted(run: Run, selected: BlockerQuerySet) -> AssumptionQuerySet:
    """The changed assumptions that these blockers have stopped at."""
    scopes = selected.caused_by(Cause.DRIFT).stuck().values("scope")
    return Assumption.objects.of(run).current().in_state("changed").in_scopes(scopes)


def _drifted(run: Run, selected: BlockerQuerySet) -> tuple[str, ...]:
    return tuple(sorted(drifted(run, selected).values_list("name", flat=True).distinct()))


def withdraw_taken_twins(run: Run, stops: list[Stopped]) -> None:
    """Relatives can stop at the same write. Once one has adopted it, the others' offers are old."""
    offers = (call for each in stops if each.cause in MISFITS for call in each.calls)
    calls = [call for call in offers if "as_of" in call.get("twin", ())]
    theirs = Adoption.objects.current().filter(once="").exclude(ledger_id=run.ledger_id)
    adopted: dict[str, datetime] = {}
    for some in chunks(sorted({call["twin"]["key"] for call in calls})):
        adopted.update(theirs.with_keys(some).order_by("at").values_list("key", "at"))
    for call in calls:
        if (at := adopted.get(call["twin"]["key"])) and at.timestamp() > call["twin"]["as_of"]:
            del call["twin"]


def _marked(run: Run, given: dict[str, Any]) -> frozenset[str]:
    with suppress(Refused):
        return inputs.marked_names(catalog.find(run.workflow), given)
    return frozenset(given)  # without the code, any of them might


def _rules(run: Run) -> frozenset[str]:
    with suppress(Refused):  # changing an input needs the code, and says so then
        return catalog.find(run.workflow).rules
    return frozenset()


def _writes(run: Run, request: Request, stopped: tuple[Stopped, ...]) -> tuple[Written, ...]:
    by_key = {each.detail.get("key"): each for each in stopped}
    keys = [key for key, each in by_key.items() if key and each.cause in _ABOUT_A_WRITE]
    mine = Effect.objects.of(run)
    rows = list(effects(run, request).open().order_by("seq")[:SAMPLE])
    rows += mine.with_keys(keys).order_by("seq") if keys else []
    if not rows and request.is_narrowed:
        # After an override the recorded arguments are not the ones that a repeat would have.
        happened = effects(run, request).current().happened()
        rows += happened.filter(accepted_digest="")[:SAMPLE]
    doubted = doubted_by(Blocker.objects.of(run)) if any(row.is_open for row in rows) else set()
    writes = [written_of(run, row, by_key.get(row.key), row.key in doubted) for row in rows]
    unused = Approval.objects.of(run).in_state(Approval.State.APPROVED)
    repeats = unused.filter(action="repeat_effect").values_list("digest", flat=True)
    approved = set(repeats) if rows and run.interventions else ()
    return tuple(replace(each, repeat_approved=each.repeat_digest in approved) for each in writes)


def written_of(run: Run, effect: Effect, stopped: Stopped | None, orphaned: bool) -> Written:
    now = stopped.detail if stopped and stopped.cause in ANOTHER_WRITE else {}
    label = stopped.calls[0]["label"] if stopped and now and stopped.calls else effect.label
    terms = now.get("terms") or argument_terms(effect.arguments)
    return Written(
        key=effect.key,
        name=effect.name,
        state=effect.state,
        path=effect.path,
        scope=effect.scope,
        item_key=effect.item_key,
        can_verify=effect.can_verify,
        loose=run.ended_at is not None or (effect.waived and not now),
        orphaned=orphaned and effect.is_open,
        is_undo=bool(effect.undoes),
        repeat_digest=repeat_digest(effect, now.get("now", effect.digest)),
        description="" if now else descriptions.of_write(effect),
        terms=(("Write", label), *((name, value) for name, value in terms)),
    )


def _unfinished(run: Run, request: Request) -> tuple[tuple[str, str], ...]:
    if not request.items:
        return ()
    rows = Item.objects.of(run).with_keys(request.items).unfinished()
    found = list(rows.order_by("pk").values_list("path", "key"))
    # Batches can share keys. Where an item with the key is stuck, that is the one meant.
    meant = blockers(run, request).stuck()
    stuck = dict(meant.values_list("scope", "item_key"))
    keys = set(stuck.values())
    return tuple((path, key) for path, key in found if path in stuck or key not in keys)


def replay_start(run: Run, request: Request, stopped: tuple[Stopped, ...]) -> Checkpoint | None:
    """The named step, else the one whose record no longer fits, else the first."""
    steps = Checkpoint.objects.of(run).current().steps()
    steps = steps.filter(item_key__in=request.items) if request.items else steps
    steps = steps.defer("value", "arguments").order_by("seq")
    if request.step:
        return steps.filter(name=request.step).first()
    misfit = [each.path for each in stopped[:1] if each.cause == Cause.CHANGED_CALL]
    return (misfit and steps.at_paths(misfit).first()) or steps.first()


def after(rows: Calls, start: Checkpoint, request: Request) -> Calls:
    """The records from a checkpoint on; within its item, if the request names one."""
    rows = rows.of(start).current().made_since(start.seq)
    return rows.filter(paths.within(start.scope)) if request.items else rows


def _first_writes(writes: EffectQuerySet) -> int:
    # In the index's order, or PostgreSQL may look for the first rows all through the table.
    return writes.order_by("state", "seq")[:MANY].count()


def _replay(run: Run, request: Request, stopped: tuple[Stopped, ...]) -> Replay | None:
    if run.ended_at or request.action not in ("", "replay"):
        return None
    start = replay_start(run, request, stopped)
    if start is None:
        changed = any(each.cause == Cause.CHANGED_CALL for each in stopped)
        return Replay("the beginning", 0) if changed and not request.is_narrowed else None
    calls = after(Checkpoint.objects.all(), start, request)
    writes = after(Effect.objects.possible(), start, request)
    written = writes.count() if request.action else _first_writes(writes)
    if not request.action and written >= MANY:
        # The tier is settled by now. The replay's own preview counts to the end.
        steps = calls.steps().order_by("seq")[:MANY].count()
        return Replay(str(start), steps, written, at_least=True)
    kinds = dict(calls.values_list("kind").annotate(Count("pk")))
    decisions = sum(kinds.get(kind, 0) for kind in _DECISIONS)
    return Replay(str(start), kinds.get(Checkpoint.Kind.STEP, 0), written, decisions)
