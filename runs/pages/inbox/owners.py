"""Hand-overs and notes, from the panel on a run's page."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from approvals import roles
from approvals.models import Role
from runs.inbox import owning
from runs.pages.guard import PageRequest, page
from runs.pages.inbox.returning import refusal_as_message


@page(Role.OPERATOR, methods=("POST",))
def hand_over(request: PageRequest, run_id: UUID) -> HttpResponse:
    run, name = request.visitor.run(run_id, Role.OPERATOR), request.POST.get("to", "")
    with refusal_as_message(request):
        to, note = roles.user_named(name) if name else None, request.POST.get("note", "")
        event = owning.hand_over(run.pk, request.user, to, note, seen=request.POST.get("seen"))
        messages.success(request, event.message)
    return redirect("runsconsole:run", run.pk)


@page(methods=("POST",))
def add_note(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    with refusal_as_message(request):
        owning.add_note(run.pk, request.user, request.POST.get("text", ""))
        messages.success(request, "Added the note.")
    return redirect("runsconsole:run", run.pk)
