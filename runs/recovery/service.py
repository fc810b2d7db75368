"""Recovery as pages, commands and the API use it: see the options, and take one."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction

from approvals import lifecycle, roles
from approvals.models import Approval, Role
from ledger import audit
from ledger.common.text import clean
from ledger.errors import Invalid, Refused
from ledger.models import AuditEvent
from runs.lifecycle import status, turns
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.causes import Cause
from runs.recovery import advice, changes, consequences
from runs.recovery.actions import ACTIONS
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request
from runs.recovery.planner import plan
from runs.recovery.queries import gather
from runs.serialization import digests, marked, tagged
from runs.serialization.plain import digest, plain

MAX_REASON = 4000
MAX_ITEMS = 900
_OF_A_WHOLE_CHAIN = ("cancel", "pause", "terminate")
"""They go to the current turn, or a run that keeps continuing could slip away from them."""
_OUTCOME = ("kept", "redone", "lost", "changes")


@dataclass(frozen=True)
class Receipt:
    """What came of a request. `approval` is set if it was only asked for."""

    run: Run
    option: Option
    event: AuditEvent | None = None
    approval: Approval | None = None
    new_run: Run | None = None

    @property
    def message(self) -> str:
        if self.approval:
            return f"Asked a reviewer to approve: {self.option.summary}"
        state = "pausing" if self.run.pause_asked else self.run.state_in_words.lower()
        new = f" The new run is {self.new_run.id}." if self.new_run else ""
        return f"{self.option.label}: accepted. The run is now {state}.{new}"


def options(run: Run, request: Request | None = None) -> dict[str, Option]:
    """Every action for a run, or for the part of it that the request names.

    The request's own action has its whole preview. With none, each names the approvals it voids.
    """
    request = request or Request()
    return _options(run, request, gather(run, request))


def options_and_advice(run: Run) -> tuple[dict[str, Option], str]:
    facts = gather(run, Request())
    found = _options(run, Request(), facts)
    return found, advice.in_words(facts, found)


def recommended(run: Run, request: Request) -> Option:
    """The advice for the stops that the request names. If there is none, it says why."""
    facts = gather(run, request)
    found = plan(ACTIONS, facts, request)
    if option := next((each for each in found.values() if each.recommended), None):
        _name_changes(ActionContext(run, request, option, facts, None))
        return option
    why = advice.in_words(facts, found) or f"The run is {run.state_in_words.lower()}."
    return Option(why_not=f"Nothing is recommended. {why}")


def _options(run: Run, request: Request, facts: Facts) -> dict[str, Option]:
    found = plan(ACTIONS, facts, request)
    if request.action in found:
        _name_changes(ActionContext(run, request, found[request.action], facts, None))
    elif Approval.objects.in_force(run.ledger_id).exists():
        for option in found.values():
            _name_changes(ActionContext(run, request, option, facts, None), approvals_only=True)
    return found


def _name_changes(
    context: ActionContext, *, approvals_only: bool = False, approved: Approval | None = None
) -> None:
    run, option, action = context.run, context.option, ACTIONS[context.option.name]
    if not option.available or option.choices:
        return
    reach, approvals = action.reach(context), (changes.VOIDED, changes.MAY_VOID)
    consequences.add_requests(run, option, reach, goes_on=not action.stops_the_run)
    if not approvals_only:
        consequences.add_work(run, action.name, reach)
    if approved:  # The action's own request is used, not voided.
        for kind in approvals:
            reach.rows[kind] = [rows.exclude(pk=approved.pk) for rows in reach.rows[kind]]
    changes.name_changes(run, option, reach, approvals if approvals_only else ())


def target(run: Run, action: str) -> Run:
    """The run that this action would change: of a chain of turns, perhaps the current one."""
    return turns.current(run) if action in _OF_A_WHOLE_CHAIN else run


def recover(run_id: UUID | str, request: Request, user: Any) -> Receipt:
    """Take an action or, at tier 3, ask for it. A refusal changes nothing."""
    check(request)
    follows = request.action in _OF_A_WHOLE_CHAIN
    with (turns.locked_current if follows else locked)(run_id) as run:
        roles.require(user, Role.OPERATOR, run.workflow, f"{request.action} a run")
        context = prepare(run, request, user)
        if request.token and request.token != context.option.token:
            raise Refused(f"The run has changed since you looked. {_last_change(run)}")
        if context.option.needs_reason and not request.reason.strip():
            raise Invalid(
                f"{request.action} is a tier-{context.option.tier} action: give a reason."
            )
        if context.option.tier == 3:
            return Receipt(run, context.option, approval=_ask(context))
        return Receipt(run, context.option, apply(context), new_run=context.new_run)


def check(request: Request) -> None:
    if request.action not in ACTIONS:
        raise Invalid(f"{request.action[:80]!r} is no action. There are: {', '.join(ACTIONS)}.")
    if len(request.reason) > MAX_REASON:
        raise Invalid(f"A reason has at most {MAX_REASON:,} characters.")
    if len(request.items) > MAX_ITEMS:
        raise Invalid(f"One request names at most {MAX_ITEMS} items.")
    if request.input is not None and not isinstance(request.input, dict):
        raise Invalid("The input must be an object of named values.")
    if any(text != clean(text) for text in (request.step, request.subject or "", *request.items)):
        raise Invalid("No step or item has such a name.")
    if request.cause not in ("", *Cause.values):
        raise Invalid(f"{request.cause[:80]!r} is no cause.")


def prepare(
    run: Run, request: Request, user: Any, approved: Approval | None = None
) -> ActionContext:
    """Under the lock, ask the planner again, and name what the action changes."""
    facts = gather(run, request)
    option = plan(ACTIONS, facts, request)[request.action]
    if not option.available:
        narrowed = " for that step or item" if request.is_narrowed else ""
        why = f"{option.why_not} {_last_change(run)}".strip()
        raise Refused(f"{request.action} is not possible{narrowed}: {why}")
    if option.choices:
        some = "; ".join(" of item ".join(filter(None, pair)) for pair in option.choices[:5])
        raise Invalid(
            f"{request.action} takes one step or item, and several fit. Name one: {some}."
        )
    context = ActionContext(run, request, option, facts, user)
    _name_changes(context, approved=approved)
    return context


def apply(context: ActionContext) -> AuditEvent:
    """Returns the audit event, which doubles as the receipt."""
    run, option, action = context.run, context.option, ACTIONS[context.option.name]
    data = {
        "action": option.name,
        "tier": option.tier,
        "step": context.request.step,
        "items": context.request.items,
        "terms": option.scope,
        "summary": option.summary,
        **{part: getattr(option, part) for part in _OUTCOME},
    }
    message = f"{option.label}: {option.summary}"
    event = audit.record(
        run.ledger, context.user, "action", message, reason=context.request.reason, data=plain(data)
    )
    run.interventions += 1
    if not run.ended_at and not action.routine:
        run.disturbed = True
    action.apply(context)
    if action.keeps_still:
        status.recompute(run, context.user)
    else:
        status.wake(run, context.user, f"Ready to go on after: {option.label.lower()}.")
    return event


def _last_change(run: Run) -> str:
    events = AuditEvent.objects.of(run).by_people()
    last = events.exclude(kind__in=("started", "state")).order_by("-number").first()
    if last is None:
        return ""
    return f"The last to act was {last.actor}, at {last.at:%H:%M:%S} UTC. {last.message}"


def scope_digest(context: ActionContext) -> str:
    """What a tier-3 approval is bound to."""
    option, request = context.option, context.request
    if option.name == "repeat_effect" and option.write:
        return option.write.repeat_digest
    about = [option.stopped and option.stopped.path, option.write and option.write.repeat_digest]
    typed = [request.input, request.result]
    scheme = digests.find(context.run.digest_key) or digests.newest()
    return digest([context.run.id, option.name, option.terms, about, *typed], scheme)


def is_as_asked(context: ActionContext, approval: Approval) -> bool:
    """A request from before writes were named in it is bound to their counts alone."""
    writes = changes.writes_digest(context.option)
    same_writes = bool(approval.details.get("writes", writes) == writes)
    return same_writes and scope_digest(context) == approval.digest


def _ask(context: ActionContext) -> Approval:
    run, option, request = context.run, context.option, context.request
    _rehearse(context)
    wanted = scope_digest(context)
    if twin := Approval.objects.of(run).live().filter(digest=wanted, action=option.name).first():
        raise Refused(f"{twin.requested_by} has asked for that already: approval {twin.id}.")
    about = option.write or option.stopped
    blockers = context.stuck.at_path(about.path) if about else context.stuck.filter(request=None)
    if option.stops:
        blockers = context.blockers_of_stops
    item_key = about.item_key if about else ""
    step = option.write.name if option.write else option.stopped.step if option.stopped else ""
    by_key = item_key and (item_key in request.items or not request.items)
    secret = bool(option.write or (option.stopped and option.stopped.detail.get("marked")))
    approval = lifecycle.ask(
        run.ledger,
        context.user,
        workflow=run.workflow,
        kind=Approval.Kind.ACTION,
        action=option.name,
        scope=blockers.values_list("scope", flat=True).first() or "" if about else "",
        path=about.path if about else "",
        item_key=item_key,
        title=clean(f"{option.label}: {about}" if about else option.label, 300),
        description=option.write.description if option.write else "",
        terms=[["Action", option.summary], *([["Item", item_key]] * bool(item_key)), *option.scope],
        details={
            # Narrowed to its target, so that a stop elsewhere cannot make it ambiguous.
            "step": request.step if run.rolling_back else step or request.step,
            "items": [item_key] if by_key and not run.rolling_back else request.items,
            "input": tagged.dumps(
                request.input and marked.wrap(request.input, context.facts.marked)
            ),
            "result": marked.stash(request.result, secret=secret),
            **({} if about else {"cause": request.cause, "subject": request.subject}),
            **{part: getattr(option, part) for part in _OUTCOME},
            "writes": changes.writes_digest(option),
        },
        digest=wanted,
        requested_by=context.user,
        reason=clean(request.reason, MAX_REASON),
    )
    blockers.stuck().update(request=approval.pk, note="", needs_new_request=False)
    run.interventions += 1
    status.recompute(run, context.user)
    return approval


def _rehearse(context: ActionContext) -> None:
    """Refuse a request with bad input now, not after a reviewer has approved it."""
    if context.option.needs:
        with transaction.atomic(), locked(context.run.pk) as copy:
            apply(ActionContext(copy, context.request, context.option, context.facts, context.user))
            transaction.set_rollback(True)


def request_of(approval: Approval) -> Request:
    details = approval.details
    return Request(
        action=approval.action,
        reason=approval.reason,
        step=details["step"],
        items=tuple(details["items"]),
        input=tagged.loads(details["input"]),
        result=marked.unstash(details["result"]),
        cause=details.get("cause", ""),
        subject=details.get("subject"),
    )
