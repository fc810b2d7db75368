"""The run page. It reads counters and first rows, so its cost does not grow with the run."""

from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import Case, When
from django.http import HttpResponse
from django.shortcuts import render

from approvals import roles
from approvals.models import Approval, Role
from ledger.models import Adoption, Budget, Resume, Waiver
from runs.console.decorators import PageRequest, page
from runs.console.presenters import (
    activity,
    adoptions,
    artifacts,
    assumptions,
    blockers,
    contents,
    effects,
    progress,
    requests,
    summary,
    timeline,
    values,
)
from runs.console.presenters.lists import NOTHING, First, first, names_with_role
from runs.console.presenters.summary import standing, tiers
from runs.console.redirects import poll_status
from runs.handoff.caveats import Caveats
from runs.models import Run
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Request
from runs.recovery.planner import plan
from runs.recovery.queries import gather

_REPORT = {"reused": "Reused", "rechecked": "Checked again", "redone": "Redone"}


@page()
def run_page(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    facts = gather(run, Request())
    options = plan(ACTIONS, facts)
    reviewers = names_with_role(Role.REVIEWER, run.workflow)
    has = contents.of(run)
    approvals = _approvals(run) if has.approvals else NOTHING
    batches = progress.batches(run)
    groups = blockers.groups(run, options, reviewers, request.visitor)
    over = bool(run.ended_at) and not run.needs_person_since
    over = over and not any(each.state == Approval.State.PENDING for each in approvals.rows)
    caveats = Caveats(run)
    recommended = next((each for each in options.values() if each.recommended), None)
    leading = summary.leading(run, options, blockers.remedies_of(groups.rows))
    outputs = artifacts.current(run, request.GET.get("page")) if facts.artifacts else ()
    stands = standing(run, request.visitor.workers, caveats)
    running, more_running = activity.under_way(run)
    has_stale, stalled = bool(facts.stale), stands.phase == "stalled"
    adopted = Adoption.objects.of(run).current()
    taken = adoptions.listed(adopted, request.visitor, 6) if has.adoptions else NOTHING
    rejections = requests.rejections(run) if has.approvals else NOTHING
    waited_for = [row.blocker.detail.get("child") for group in groups.rows for row in group.rows]
    context = {
        "run": run,
        "caveats": caveats.of_run(),
        "rejections": blockers.not_yet_said(rejections, groups.rows),
        "input": values.fields_of(run.input),
        "result": None if run.rolling_back else values.fields_of(run.result),
        "facts": facts,
        "over": over,
        "not_taken": request.visitor.coverage.gap_for(run),
        "standing": stands,
        "may_act": request.visitor.may(Role.OPERATOR, run.workflow),
        "operators": names_with_role(Role.OPERATOR, run.workflow),
        "reviewers": reviewers,
        "leading": leading,
        "tiers": tiers(options, leading),
        "recommended": recommended,
        "next_step": summary.next_step(run, facts, options),
        "groups": groups,
        "checkpoint": progress.last_checkpoint(run, has),
        "batches": batches,
        "steps": progress.steps(
            run, has, batches.rows, running, has_stale=has_stale, stalled=stalled
        ),
        "more_running": more_running,
        "progress_is_shown": any(each.progress for each in running),
        "ledger": progress.ledger(run, facts.items) if any(facts.items.values()) else None,
        "taken_back": progress.taken_back(run, batches.rows, facts.items),
        "effects": effects.notable(run, has.write_states, restarted=facts.restarted),
        "adoptions": taken,
        "shared": adoptions.made_elsewhere(run) if taken.rows else 0,
        "gaps": first(Waiver.objects.of(run).gaps(), 12) if run.has_gaps else None,
        "in_doubt": effects.labels_in_doubt(run) if facts.unknown else set(),
        "assumptions": assumptions.of(run) if has.assumptions else NOTHING,
        "artifacts": outputs,
        "outputs": [(each, caveats.of(each)) for each in outputs],
        "approvals": approvals,
        "budgets": _budgets(run) if facts.budgets else NOTHING,
        "children": _children(run) if facts.children else NOTHING,
        "visible": roles.workflows_for(request.visitor.grants),
        "hidden": request.visitor.hidden_among([run.parent_id, *waited_for]),
        "restarted_as": facts.restarted and run.restarts.values_list("pk", flat=True).first(),
        "resume": _resume(run) if has.resumes else None,
        "timeline": timeline.of(
            run, has.write_states, request.visitor.workers, request.GET.get("before", "")
        ),
        "raw": summary.raw_data(run),
    }
    return render(request, "runsconsole/run/page.html", context, status=poll_status(request, over))


def _approvals(run: Run) -> First:
    rows = Approval.objects.of(run).select_related("decided_by")
    open_first = Case(When(state=Approval.State.PENDING, then=0), default=1)
    return first(rows.defer("terms", "details").order_by(open_first, "-requested_at"), 6)


def _children(run: Run) -> First:
    rows = run.children.filter(restarts=None).defer("input", "result")
    return first(rows.order_by("ended_at", "pk"), 8)


def _budgets(run: Run) -> First:
    some = first(Budget.objects.of(run).order_by("name"), 20)
    rows = [(b.name, Decimal(b.spent), Decimal(b.limit) if b.limit else None) for b in some.rows]
    return First(rows, some.has_more)


def _resume(run: Run) -> dict[str, Any] | None:
    last = Resume.objects.of(run).order_by("-fence").first()
    if last is None:
        return None
    parts = [
        (label, last.counts.get(key, 0), last.examples.get(key, [])[:10])
        for key, label in _REPORT.items()
    ]
    return {"at": last.at, "worker": last.worker, "parts": parts}
