"""Starting a run in the browser."""

import uuid
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.models import Role
from ledger.errors import Refused
from runs import starting
from runs.authoring.workflows import Workflow
from runs.console.decorators import PageRequest, page
from runs.console.forms import workflow_schema
from runs.console.forms.start import InputForm, StartForm
from runs.models import Run
from runs.system import uploads


@page(Role.OPERATOR, methods=("GET", "POST"))
def start(request: PageRequest) -> HttpResponse:
    if not (name := request.GET.get("workflow")):
        workflows = workflow_schema.startable(request.visitor)
        return render(request, "runsconsole/start/choose.html", {"workflows": workflows})
    workflow = workflow_schema.chosen(request.visitor, name)
    data = request.POST.copy() if request.method == "POST" else None
    given, options = (
        InputForm(workflow_schema.schema_of(workflow), data, request.FILES),
        StartForm(data),
    )
    options.fields["goal"].widget.attrs["placeholder"] = workflow.goal
    refusal = ""
    if data is not None and given.is_valid() and options.is_valid():
        key = f"form:{request.user.pk}:{options.cleaned_data['once'].hex}"
        try:
            run = _start(request, workflow, given, options, key)
        except Refused as error:
            refusal = "" if given.show_at_fields(error) else str(error)
            if earlier := Run.objects.exclude(start_key="").filter(start_key=key).first():
                refusal = f"This form has started the run {earlier}. Send it again for another."
                data["once"] = str(uuid.uuid4())
        else:
            messages.success(request, f"Started the run {run}.")
            return redirect("runsconsole:run", run.pk)
    context = {"name": workflow.name, "goal": workflow.goal, "refusal": refusal}
    forms, status = {"given": given, "options": options}, 200 if data is None else 400
    return render(request, "runsconsole/start/form.html", {**context, **forms}, status=status)


def _start(
    request: PageRequest, workflow: Workflow[Any], given: InputForm, options: StartForm, key: str
) -> Run:
    values, files = given.with_files(key)
    goal, auto = options.cleaned_data["goal"], options.cleaned_data["auto"]
    with uploads.kept(files):
        return starting.start(workflow, values, key=key, user=request.user, goal=goal, auto=auto)
