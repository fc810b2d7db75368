"""Files to take away: the hand-off, and artifacts."""

import json
import re
from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from runs.handoff import as_markdown, handoff
from runs.pages.guard import PageRequest, page
from runs.pages.run.artifact_page import find


@page()
def handoff_markdown(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    body = as_markdown(handoff(run)).encode(errors="replace")
    return _file(body, f"handoff-{run.short_id}.md", "text/markdown; charset=utf-8")


@page()
def handoff_json(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = request.visitor.run(run_id)
    body = json.dumps(handoff(run), indent=2).encode()
    return _file(body, f"handoff-{run.short_id}.json", "application/json")


@page()
def artifact(request: PageRequest, run_id: UUID, pk: int) -> HttpResponse:
    found = find(request.visitor.run(run_id), pk)
    name = re.sub(r"[^\w. -]", "_", found.name).strip(". ") or "artifact"
    name += ".txt" if found.is_text and "." not in name else ""
    # Never a type that a browser would run: the content is whatever a workflow made.
    return _file(bytes(found.content), name, "application/octet-stream")


def _file(body: bytes, name: str, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=name)
    return HttpResponse(body, content_type, headers={"Content-Disposition": disposition})
