"""A run's files: an artifact's page and its download, and the hand-off."""

import json
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from ledger.errors import NotFound
from ledger.models import Artifact
from runs.console.decorators import PageRequest, page
from runs.console.presenters import artifacts
from runs.console.presenters.lists import first
from runs.handoff import as_markdown, handoff
from runs.handoff.caveats import Caveats
from runs.models import Run

VERSIONS = 50


def find(run: Run, pk: int) -> Artifact:
    if found := Artifact.objects.of(run).filter(pk=pk).first():
        return found
    raise NotFound(f"The run has no artifact with the number {pk}.")


@page()
def artifact(request: PageRequest, run_id: UUID, pk: int) -> HttpResponse:
    run = request.visitor.run(run_id)
    shown = find(run, pk)
    family = Artifact.objects.of(run).in_scope(shown.scope).filter(name=shown.name)
    other = None
    if wanted := request.GET.get("compare", ""):
        is_number = wanted.isdecimal() and len(wanted) < 10
        if not (other := family.filter(version=int(wanted)).first() if is_number else None):
            raise NotFound(f"{shown.name} has no such version.")
    context = {
        "run": run,
        "artifact": shown,
        "versions": first(family.defer("content").order_by("-version"), VERSIONS),
        "standing": Caveats(run).of(shown),
        "is_prose": artifacts.is_prose(shown),
        "preview": artifacts.preview(shown),
        "other": other,
        "diff": artifacts.diff(other, shown) if other else None,
    }
    return render(request, "runsconsole/run/artifact.html", context)


@page()
def handoff_markdown(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    body = as_markdown(handoff(run, request.user)).encode(errors="replace")
    return _file(body, f"handoff-{run.short_id}.md", "text/markdown; charset=utf-8")


@page()
def handoff_json(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    body = json.dumps(handoff(run, request.user), indent=2).encode()
    return _file(body, f"handoff-{run.short_id}.json", "application/json")


@page()
def download(request: PageRequest, run_id: UUID, pk: int) -> HttpResponse:
    run = request.visitor.run(run_id)
    found = find(run, pk)
    body, name = artifacts.file_of(found, Caveats(run).of(found), exact="exact" in request.GET)
    # Never a type that a browser would run: the content is whatever a workflow made.
    return _file(body, name, "application/octet-stream")


def _file(body: bytes, name: str, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=name)
    return HttpResponse(body, content_type, headers={"Content-Disposition": disposition})
