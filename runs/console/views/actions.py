"""A recovery action: the page that says what it will do and takes it, and its receipt."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.db.models import Min
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.common.text import clean
from ledger.errors import NotFound, Refused
from ledger.models import AuditEvent, Blocker, Checkpoint
from runs.console.decorators import PageRequest, page
from runs.console.errors import status_of
from runs.console.forms.actions import ReasonForm, values_form
from runs.console.forms.changed_input import ChangedInputForm
from runs.console.presenters import assumptions, terms, wanted_result
from runs.console.presenters.lists import names_with_role
from runs.console.presenters.summary import standing
from runs.console.redirects import action_url, poll_status
from runs.models import Run
from runs.recovery import service
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Option, Request
from runs.serialization.plain import digest

CHECKPOINTS = 200


@page(methods=("GET", "POST"))
def action(request: PageRequest, run_id: UUID, name: str) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    run = request.visitor.run(run_id, Role.VIEWER if posted is None else Role.OPERATOR)
    run, shown = service.target(run, name), _asked(request.GET, name)
    asked = replace(shown, step=posted.get("step", shown.step)) if posted else shown
    service.check(asked)
    option = service.options(run, asked)[name]
    if posted and (asked != shown or "update" in posted):
        # Another checkpoint was chosen than the page was about. Nothing is done unseen.
        reason = ReasonForm(option, None, initial={"reason": posted.get("reason", "")})
        return _show(request, run, asked, option, {"reason": reason, "updated": True})
    reason, values = ReasonForm(option, posted), values_form(run, option, posted, request.FILES)
    context: dict[str, Any] = {"reason": reason, "values": values}
    if posted is None:
        return _show(request, run, asked, option, context)
    if isinstance(values, ChangedInputForm):
        values.keep_uploads(f"run:{run.pk}")
    # Without a token, the service would not check that the person saw the run as it is.
    asked = replace(asked, token=posted.get("token") or "none")
    # An outdated request goes straight to the service, whose refusal says what changed.
    if option.available and not option.choices and asked.token == option.token:
        if not reason.is_valid() or (values and not values.is_valid()):
            return _show(request, run, asked, option, context, 400)
        asked = replace(asked, reason=reason.cleaned_data["reason"])
        if values and "result" in option.needs:
            asked = replace(asked, result=values.json_text())
        elif values and (changes := values.json()):
            # A changed input has its own terms and may raise the tier, so it is previewed again.
            asked = replace(asked, input=changes)
            option = service.options(run, asked)[name]
            context["seen"] = digest([changes, option.tier])
            if posted.get("seen") != context["seen"]:
                return _show(request, run, asked, option, context)
    try:
        return _to_receipt(request, service.recover(run.pk, asked, request.user))
    except Refused as refusal:
        return _show(
            request, run, asked, option, context | {"refusal": refusal}, status_of(refusal)
        )


def _asked(given: QueryDict, name: str) -> Request:
    if name not in ACTIONS:
        raise NotFound(f"There is no action named {clean(name, 80)}.")
    items = (item,) if (item := given.get("item", "")) else ()
    cause, subject = given.get("cause", ""), given.get("subject")
    return Request(name, step=given.get("step", ""), items=items, cause=cause, subject=subject)


def _address(run: Run, asked: Request) -> str:
    """The preview's URL. Its form posts there, so that the action is the one that was shown."""
    url = action_url(run, asked.action, asked.step, "".join(asked.items))
    stops = {"cause": asked.cause} | ({} if asked.subject is None else {"subject": asked.subject})
    return f"{url}{'&' if '?' in url else '?'}{urlencode(stops)}" if asked.cause else url


def _to_receipt(request: PageRequest, receipt: service.Receipt) -> HttpResponse:
    if receipt.approval:
        messages.info(request, "Your request is in. Nothing happens until a reviewer approves it.")
        return redirect("runsconsole:review", receipt.approval.pk)
    assert receipt.event is not None
    return redirect("runsconsole:receipt", receipt.run.pk, receipt.event.number)


def _show(
    request: PageRequest,
    run: Run,
    asked: Request,
    option: Option,
    context: dict[str, Any],
    status: int = 200,
) -> HttpResponse:
    context |= {
        "run": run,
        "asked": asked,
        "option": option,
        "address": _address(run, asked),
        "terms": [] if option.name == "override" and option.needs else terms.listed(option.scope),
        "may_act": request.visitor.may(Role.OPERATOR, run.workflow),
        "choices": [(*pair, action_url(run, option.name, *pair)) for pair in option.choices],
        "operators": names_with_role(Role.OPERATOR, run.workflow),
        "reviewers": names_with_role(Role.REVIEWER, run.workflow).without(request.user),
    }
    if "step" in option.needs:
        context["checkpoints"] = _checkpoints(run, asked)
    if option.name == "confirm_effect" and option.write:
        context["wanted"] = wanted_result.of(run, option.write.key)
    if option.name in ("refresh", "keep_frozen"):
        context["changed"] = [each for each in assumptions.of(run).rows if each["changes"]]
    if about := option.stopped or option.write:
        blockers = Blocker.objects.of(run).at_path(about.path)
        context["stopped_at"] = blockers.values_list("message", flat=True).first()
    return render(request, "runsconsole/acting/preview.html", context, status=status)


def _checkpoints(run: Run, asked: Request) -> list[str]:
    """The names of the steps to replay from, in the order in which each first ran."""
    steps = Checkpoint.objects.of(run).current().steps()
    steps = steps.filter(item_key__in=asked.items) if asked.items else steps
    return list(
        steps.values("name")
        .annotate(first=Min("seq"))
        .order_by("first")
        .values_list("name", flat=True)[:CHECKPOINTS]
    )


@page()
def receipt(request: PageRequest, run_id: UUID, number: int) -> HttpResponse:
    run = request.visitor.run(run_id)
    event = AuditEvent.objects.of(run).of_kind("action").filter(number=number).first()
    if event is None:
        raise NotFound(f"The run has no receipt with the number {number}.")
    label = ACTIONS[event.data["action"]].label
    context = {
        "run": run,
        "event": event,
        "label": label,
        "summary": event.data.get("summary", event.message),
        "terms": terms.listed(event.data.get("terms") or []),
        "standing": standing(run, request.visitor.workers),
        "new_run": run.restarts.first() if event.data["action"] == "restart" else None,
    }
    over = run.ended_at is not None and run.needs_person_since is None
    return render(
        request, "runsconsole/acting/receipt.html", context, status=poll_status(request, over)
    )
