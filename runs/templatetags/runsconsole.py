"""The tags and filters that the console's templates share."""

from datetime import datetime, timedelta
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join

from runs import descriptions
from runs.console import logins
from runs.console.presenters import badges, summary, times
from runs.console.presenters import navigation as menu
from runs.models import Run
from runs.models.states import State

register = template.Library()
register.filter("login_mark", logins.mark)
register.filter("tone", badges.tone)
register.filter("description", descriptions.of_write)
register.filter("exact", times.exact)
register.filter("tier_label", lambda tier: f"Tier {tier}")
register.filter("tier_name", lambda tier: summary.TIER_NAMES[tier])
register.filter("tier_tone", lambda tier: badges.TIERS[tier])


@register.simple_tag(takes_context=True)
def navigation(context: Any) -> list[menu.Entry]:
    return menu.entries(context.request.visitor, context.request.path)


@register.simple_tag(takes_context=True)
def state_badge(context: Any, run: Run) -> str:
    phase, word, tone = badges.shown_state(run, context.request.visitor.workers)
    pulse = " pulse" if phase == State.RUNNING else ""
    return format_html('<span class="badge {}{}">{}</span>', tone, pulse, word)


@register.simple_tag(takes_context=True)
def why_queued(context: Any, run: Run) -> str:
    return context.request.visitor.coverage.gap_for(run) or "Waits for a worker."


@register.simple_tag
def badge(word: str, label: str = "", tone: str = "") -> str:
    label = label or word.replace("_", " ").capitalize()
    return format_html('<span class="badge {}">{}</span>', tone or badges.tone(word), label)


@register.filter
def when(moment: datetime | None) -> str:
    """A relative time, with the exact one at hand."""
    if not moment:
        return ""
    parts = moment.isoformat(timespec="seconds"), times.exact(moment), times.relative(moment)
    return format_html('<time datetime="{}" title="{}">{}</time>', *parts)


@register.filter
def duration(span: float | timedelta | None) -> str:
    if span is None:
        return ""
    return times.duration(span.total_seconds() if isinstance(span, timedelta) else span)


@register.filter
def number(value: Any) -> str:
    return str(value) if isinstance(value, str | None) else f"{value:,}"


@register.simple_tag
def bar(total: float, **parts: float) -> str:
    """A progress bar whose parts are named by tone. Put the figures in words beside it."""
    shapes, left = [], 0.0
    for tone, amount in parts.items():
        if float(total or 0) > 0 and float(amount or 0) > 0:
            width = 100 * float(amount) / float(total)
            shapes.append((tone, f"{left:.2f}", f"{max(width, 0.4):.2f}"))
            left += width
    rects = format_html_join("", '<rect class="{}" x="{}%" width="{}%" height="100%"/>', shapes)
    return format_html('<svg class="bar" aria-hidden="true">{}</svg>', rects)


@register.simple_tag(takes_context=True)
def live(context: Any, url: str = "", every: float = 2) -> str:
    """The attributes that make an element with an id a live region; see live.js."""
    return format_html(
        'data-live hx-get="{}" hx-trigger="every {}s" hx-swap="none" hx-sync="this:drop" '
        'hx-disinherit="*"',
        url or context.request.get_full_path(),
        every,
    )
