"""The page of one item, or of one `once` name, across all runs."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from approvals import roles
from runs.console.decorators import PageRequest, page
from runs.console.presenters import item_runs
from runs.search import history
from runs.search.filters import check_text

RUNS_A_PAGE = 10


@page()
def item(request: PageRequest) -> HttpResponse:
    is_name, visitor = "name" in request.GET, request.visitor
    subject = request.GET.get("name" if is_name else "key", "")
    check_text("name" if is_name else "key", subject)
    found = (
        history.of_name(subject, visitor.runs(), roles.workflows_for(visitor.grants))
        if is_name
        else history.of_item(subject, visitor.runs())
    )
    context = {"subject": subject, "is_name": is_name, "history": found}
    if found is None:
        return render(request, "runsconsole/item/missing.html", context, status=404)
    shown = Paginator(found.entries, RUNS_A_PAGE).get_page(request.GET.get("page"))
    context |= {"page": shown, "cards": item_runs.cards(found, list(shown), visitor)}
    return render(request, "runsconsole/item/page.html", context)
