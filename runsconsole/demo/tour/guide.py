"""The guide at the top of every page: what has happened, and what to do next.

It is middleware that only the demo installs, so the console's own pages know nothing of it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import Resolver404, resolve

from approvals import roles
from approvals.models import Approval, Role
from ledger.models import Effect
from runs.models import Run
from runs.models.states import MOVING, State
from runsconsole.demo.tour.books import read_books

PATH = "/demo/guide/"
_MAIN = re.compile(rb'<main id="main"[^>]*>')


@dataclass(frozen=True)
class Guide:
    run_id: Any
    unknown: str
    names: dict[str, str]
    told: list[str]

    def render(self, request: HttpRequest, page: str) -> str:
        """`page` is the path of the page that it stands on."""
        run = Run.objects.get(pk=self.run_id)
        asked = Approval.objects.of(run).pending().first()
        writes = Effect.objects.of(run).in_state(Effect.State.UNKNOWN).filter(item_key=self.unknown)
        if run.ended_at or run.state in MOVING:
            turn = "ended" if run.ended_at else "moving"
        else:
            turn = "review" if asked else "ask" if writes.exists() else "other"
        needed = Role.REVIEWER if turn == "review" else Role.OPERATOR
        books = read_books()
        context = {
            **vars(self),
            "turn": turn,
            "run": run,
            "asked": asked,
            "books": books,
            "is_posted": self.unknown in books.numbers,
            "login": "" if roles.has_role(request.user, needed) else self.names[needed],
            "path": f"{PATH}?{urlencode({'page': page})}",
            "examples_wait": Run.objects.filter(needs_person_since__isnull=False).exists(),
            "example": self._example(request, page),
        }
        return render_to_string("runsconsole/demo/guide.html", context)

    def _example(self, request: HttpRequest, page: str) -> dict[str, Any] | None:
        """The other run that the page is about, if its goal says what to do with it."""
        try:
            match = resolve(page)
        except Resolver404:
            return None
        others = Run.objects.exclude(pk=self.run_id)
        if approval_id := match.kwargs.get("approval_id"):
            ledger = Approval.objects.filter(pk=approval_id).values("ledger_id")
            run = others.filter(ledger_id__in=ledger).first()
        elif run_id := match.kwargs.get("run_id"):
            run = others.filter(pk=run_id).first()
        else:
            return None
        if run is None or not roles.has_role(request.user, Role.VIEWER, run.workflow):
            return None
        # A story's goal is one sentence on what the run is for, and then what to do with it.
        if len(run.goal) <= 120 or not (steps := run.goal.partition(". ")[2]):
            return None
        needed = Role.REVIEWER if run.state == State.AWAITING_APPROVAL else Role.OPERATOR
        lacks = run.needs_person_since and not roles.has_role(request.user, needed, run.workflow)
        return {
            "run": run,
            "steps": "" if match.url_name == "run" else steps,
            "login": self.names[needed] if lacks else "",
        }


class GuideMiddleware:
    guide: ClassVar[Guide]

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.path == PATH:
            if not self._is_for(request):
                return HttpResponse(status=403)
            html = self.guide.render(request, request.GET.get("page", ""))
            return HttpResponse(html, headers={"Cache-Control": "no-store"})
        response = self.get_response(request)
        if (
            isinstance(response, HttpResponse)
            and response.get("Content-Type", "").startswith("text/html")
            and "HX-Request" not in request.headers
            and response.status_code < 500
            and (main := _MAIN.search(response.content))
            and self._is_for(request)
        ):
            head, rest = response.content[: main.end()], response.content[main.end() :]
            style = f'<link rel="stylesheet" href="{static("runsconsole/demo.css")}"></head>'
            head = head.replace(b"</head>", style.encode(), 1)
            response.content = head + self.guide.render(request, request.path_info).encode() + rest
        return response

    def _is_for(self, request: HttpRequest) -> bool:
        return roles.has_role(request.user, Role.VIEWER, "invoices")


def install(guide: Guide) -> None:
    """Call it before the web application is made."""
    GuideMiddleware.guide = guide
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.GuideMiddleware"]
