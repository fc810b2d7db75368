"""The run page's panels for what a workflow reports, and for the chain of its turns."""

from typing import Any

from django import template

from runs.handoff import reports
from runs.lifecycle import turns
from runs.models import Run
from runs.serialization.plain import shown

register = template.Library()
NEARBY, VALUES = 3, 20


@register.inclusion_tag("runsconsole/run/reports.html")
def reports_panel(run: Run, progress_is_shown: bool) -> dict[str, Any]:
    said, values = reports.progress(run), reports.published(run, VALUES)
    return {
        "run": run,
        "progress": not progress_is_shown and said and reports.in_words(said),
        "published": [(name, shown(value, 400)) for name, value in values.items()],
    }


@register.inclusion_tag("runsconsole/run/turns.html")
def turns_panel(run: Run) -> dict[str, Any]:
    """The newest turn, those around this one, and the oldest that is kept."""
    if not run.chain:
        return {}
    chain = turns.in_chain(run).defer("input", "result")
    parts = (
        chain[:1],
        chain.filter(ledger_id__gt=run.ledger_id).reverse()[:NEARBY],
        chain.filter(ledger_id__lte=run.ledger_id)[: NEARBY + 1],
        chain.reverse()[:1],
    )
    found = {each.ledger_id: each for part in parts for each in part}
    return {"run": run, "turns": [found[key] for key in sorted(found, reverse=True)]}
