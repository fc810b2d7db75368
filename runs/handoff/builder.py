"""Reads a hand-off, in a number of queries that does not grow with the run."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import BooleanField, Case, Count, ExpressionWrapper, Model, Q, QuerySet, When

from approvals import roles
from approvals.models import Approval, Role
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
    Resume,
    Waiver,
)
from ledger.models.adoption import AdoptionQuerySet
from ledger.models.checkpoint import CheckpointQuerySet
from ledger.models.effect import EffectQuerySet
from runs.handoff import progress, reports, schema, serializers
from runs.handoff.caveats import Caveats
from runs.handoff.schema import LISTED
from runs.models import Run
from runs.recovery.service import options_and_advice
from runs.serialization.plain import readable
from runs.system.coverage import Coverage

M = TypeVar("M", bound=Model)
V = TypeVar("V")


def _first(which: Q) -> Case:
    return Case(When(which, then=0), default=1)


def handoff(run: Run, user: Any = None) -> schema.Handoff:
    """As this user may see it. Without one, nothing is hidden."""
    visible = roles.workflows_for(roles.grants_of(user)) if user and run.family else None
    totals: Any = {}

    def listed(name: str, rows: QuerySet[M], view: Callable[[M], V]) -> list[V]:
        found = list(rows[:LISTED])
        totals[name] = rows.count() if found else 0
        return [view(row) for row in found]

    calls = Checkpoint.objects.of(run).current().defer("value", "arguments", "basis")
    steps = calls.top_level().finished_calls().order_by("-seq")
    handled = Checkpoint.objects.of(run).handled_failures().order_by("seq")
    stale = calls.filter(stale=True).order_by("seq")
    # No index finds either kind, and most runs have neither, so one reading looks for both.
    if not calls.filter(Q(stale=True) | Q(kind=Checkpoint.Kind.FAILED)).count():
        handled, stale = handled.none(), stale.none()
    writes = Effect.objects.of(run)
    blockers = Blocker.objects.of(run).reached().defer("traceback")
    blockers = blockers.order_by(_first(Q(state__in=Blocker.STUCK)), "scope")
    approvals = Approval.objects.of(run).select_related("requested_by", "decided_by")
    approvals = approvals.order_by(_first(Q(state=Approval.State.PENDING)), "-requested_at")
    assumed = Assumption.objects.of(run).current().order_by(_first(~Q(seen="")), "seq")
    artifacts = Artifact.objects.of(run).current()
    artifacts = artifacts.order_by(_first(Q(kind=Artifact.Kind.DELIVERABLE)), "-pk")
    in_doubt = writes.open().order_by("seq")
    adopted = Adoption.objects.of(run).current().defer("result")
    adopted = adopted.order_by(_first(~Q(undone_at=None)), "pk")
    items = Item.objects.of(run).defer("result").order_by("pk")
    resumes = Resume.objects.of(run).order_by("-fence")
    last_resume, effects = resumes.first(), _effect_counts(writes)
    plan, advice = options_and_advice(run)
    totals.update(resumes=resumes.count(), effects=len(effects))
    worker_alive, stalled = progress.liveness(run)
    children = run.children.filter(restarts=None).order_by("-created_at")
    caveats = Caveats(run)
    undo = plan["roll_back"]
    return {
        **serializers.run_brief(run),
        "input": readable(run.input),
        "result": None if run.rolling_back else readable(run.result or None),
        "rolled_back": run.rolling_back,
        "cancelled": bool(run.cancel_note),
        "caveats": [each.text for each in caveats.of_run()],
        "started_by": serializers.name_of(run.started_by),
        "owner": serializers.name_of(run.owner),
        "parent": str(run.parent_id) if run.parent_id else None,
        "restart_of": str(run.restart_of_id) if run.restart_of_id else None,
        "turn": run.turn,
        "continues": str(run.continues) if run.continues else None,
        "continued_as": str(run.continued_as) if run.continued_as else None,
        "published": reports.published(run),
        "progress": reports.progress(run),
        "children": listed("children", children, lambda child: serializers.child(child, visible)),
        "due_at": serializers.when(run.due_at),
        "pausing": run.pause_asked,
        "worker": run.worker if run.lease_until else None,
        "worker_alive": worker_alive,
        "not_taken": Coverage().gap_for(run),
        "stalled": stalled,
        "blockers": listed("blockers", blockers, serializers.blocker),
        "last_checkpoint": _last_checkpoint(calls.finished_calls(), writes, adopted),
        "steps": listed("steps", steps, serializers.checkpoint)[::-1],
        "ledger": progress.item_counts(run),
        "batches": listed("batches", Batch.objects.of(run).order_by("pk"), _batch),
        "skipped_items": [serializers.item(i) for i in items.in_state(Item.State.SKIPPED)[:LISTED]],
        "failed_items": [serializers.item(i) for i in items.in_state(Item.State.FAILED)[:LISTED]],
        "effects": effects[:LISTED],
        "effects_in_doubt": listed("effects_in_doubt", in_doubt, serializers.effect),
        "already_made": listed("already_made", adopted, serializers.adoption),
        "handled": listed("handled", handled, serializers.handled),
        "gaps": listed("gaps", Waiver.objects.of(run).gaps(), serializers.gap),
        "approvals": listed("approvals", approvals, serializers.approval),
        "assumptions": listed("assumptions", assumed, serializers.assumption),
        "stale": listed("stale", stale, serializers.checkpoint),
        "artifacts": listed(
            "artifacts",
            artifacts.defer("content"),
            lambda a: serializers.artifact(a, caveats.of(a)),
        ),
        "budgets": listed("budgets", Budget.objects.of(run).order_by("name"), _budget),
        "last_resume": serializers.resume(last_resume) if last_resume else None,
        "advice": advice or None,
        "actions": [serializers.action(option) for option in plan.values() if option.available],
        "roll_back": {
            "possible": undo.available,
            "summary": undo.why_not or undo.summary,
            "stays": undo.kept,
        },
        "people": {
            "operators": listed("operators", roles.holders(Role.OPERATOR, run.workflow), _login),
            "reviewers": listed("reviewers", roles.holders(Role.REVIEWER, run.workflow), _login),
        },
        "totals": totals,
    }


def _login(user: Any) -> str:
    return str(user.get_username())


def _batch(row: Batch) -> schema.BatchView:
    return {
        "name": row.name,
        "completed": row.completed,
        "skipped": row.skipped,
        "failed": row.failed,
        "pending": row.pending,
    }


def _budget(row: Budget) -> schema.BudgetView:
    return {"name": row.name, "spent": row.spent, "limit": row.limit or None}


def _last_checkpoint(
    calls: CheckpointQuerySet, writes: EffectQuerySet, adopted: AdoptionQuerySet
) -> schema.CheckpointView | None:
    made = writes.current().happened().defer("arguments", "result")
    latest: list[Checkpoint | Effect | Adoption | None] = [
        calls.filter(stale=False).order_by("-seq").first(),
        made.order_by("-seq").first(),
        adopted.order_by("-seq").first(),
    ]
    found = [row for row in latest if row]
    return serializers.checkpoint(max(found, key=lambda row: row.seq)) if found else None


def _effect_counts(writes: EffectQuerySet) -> list[schema.EffectCounts]:
    undone = ExpressionWrapper(Q(undone_at__isnull=False), BooleanField())

    def count_of(rows: EffectQuerySet) -> Counter[tuple[Any, ...]]:
        groups = rows.values_list("label", "can_undo", "state", undone).annotate(n=Count("*"))
        return Counter({tuple(group): n for *group, n in groups.order_by("label")})

    # Earlier tries are taken off afterwards, so that the rest is counted from an index alone.
    found = count_of(writes) - count_of(writes.earlier_tries())
    by_label: dict[str, Any] = {}
    for (label, can_undo, state, is_undone), count in found.items():
        zeros = dict.fromkeys(("happened", "in_doubt", "not_happened", "undone"), 0)
        counts = by_label.setdefault(label, {"label": label, **zeros, "can_undo": can_undo})
        counts["undone" if is_undone else "in_doubt" if state in Effect.OPEN else state] += count
    return list(by_label.values())
