"""Links to an item's page, and the differences that reconciliation adds to other pages."""

from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse

from runs.models import ReconciliationEntry, Run
from runs.search import verdicts
from runs.search.query import Search

register = template.Library()
register.filter("item_state", verdicts.state_of)
LISTED = 10


@register.filter
def item_url(key: str) -> str:
    return f"{reverse('runsconsole:item')}?{urlencode({'key': key})}"


@register.filter
def once_url(name: str) -> str:
    return f"{reverse('runsconsole:item')}?{urlencode({'name': name})}"


@register.filter
def of_run(by_ledger: dict[int, Any], run: Run) -> Any:
    return by_ledger.get(run.ledger_id)


@register.simple_tag(takes_context=True)
def open_differences(context: Any, run: Run | None = None) -> dict[str, Any]:
    """The count of one run's, or the count and first rows of those that the inbox shows."""
    if not ReconciliationEntry.objects.filter(needs_person=True).exists():  # The quicker question.
        return {"rows": [], "count": 0}
    rows = ReconciliationEntry.objects.open()
    if run:
        return {"count": rows.filter(run=run).count()}
    runs = Search(context.request.user, context["wanted"]).runs
    rows = rows.filter(run__in=runs) if runs.query.where else rows
    first = list(rows.with_runs().order_by("pk")[:LISTED])
    count = rows.count() if len(first) == LISTED else len(first)
    return {"rows": first, "count": count}
