"""Which runs lie behind each figure. Figures and the run list both ask here, so they agree."""

from collections.abc import Callable
from datetime import datetime

from django.db.models import Q, QuerySet

from ledger.errors import Invalid
from ledger.models import Effect
from runs.metrics.window import LABELS, Window
from runs.models import Pickup, Run
from runs.models.states import State

FAILED = Q(state=State.FAILED_CLOSED)
_RESTARTED = Q(pk__in=Run.objects.filter(restart_of__isnull=False).values("restart_of"))
# `Run.disturbed` is not set on a run that had ended before it was rolled back or restarted.
DISTURBED = Q(disturbed=True) | Q(rolling_back=True) | _RESTARTED
RESUMED = Q(disturbed=True) & ~FAILED & ~_RESTARTED


def ended(window: Window) -> Q:
    return Q(ended_at__gte=window.start)


def writes(since: datetime, via: str = "") -> Q:
    """`via` leads from the queried rows to effects. A restart's copy is not another write."""
    return _of(via, state=Effect.State.HAPPENED, inherited=False, at__gte=since)


def doubled(via: str = "") -> Q:
    return _of(via, writes__gt=1)


def doubtful(via: str = "") -> Q:
    """Sent again with a reviewer's consent, while an earlier attempt's outcome stays unknown."""
    # Within a JSON string these quotes would be escaped, so no error's text can match.
    repeated, unknown, in_flight = (
        _of(via, attempts__contains=text)
        for text in ('"repeat":true', '"outcome":"unknown"', '"outcome":"in_flight"')
    )
    return _of(via, writes=1) & repeated & (unknown | in_flight)


def _of(via: str, **columns: object) -> Q:
    return Q(**{via + name: value for name, value in columns.items()})


def _wrote(window: Window, which: Q) -> Q:
    return Q(
        ledger__in=Effect.objects.happened().filter(writes(window.start), which).values("ledger")
    )


def pickups(window: Window) -> QuerySet[Pickup]:
    return Pickup.objects.filter(at__gte=window.start)


_POPULATIONS: dict[str, tuple[str, Callable[[Window], Q]]] = {
    "ended": ("Ended", ended),
    "failed_closed": ("Failed closed", lambda w: ended(w) & FAILED),
    "resumed": ("Finished after a disturbance", lambda w: ended(w) & RESUMED),
    "not_resumed": ("Given up after a disturbance", lambda w: ended(w) & DISTURBED & ~RESUMED),
    "duplicated": ("Wrote twice", lambda w: _wrote(w, doubled())),
    "doubtful": ("May have written twice", lambda w: _wrote(w, doubtful())),
    "picked_up": ("Taken up by a person", lambda w: Q(pk__in=pickups(w).values("run"))),
}


def matching(text: str) -> Q:
    """The run list's filter `metric`, such as resumed:7d."""
    if not text:
        return Q()
    name, _, span = text.partition(":")
    if name not in _POPULATIONS:
        raise Invalid(f"{name[:80]!r} is no metric. There are: {', '.join(_POPULATIONS)}.")
    return _POPULATIONS[name][1](Window.named(span))


def in_words(text: str) -> str:
    name, _, span = text.partition(":")
    return f"{_POPULATIONS[name][0]} in the last {LABELS[span]}"
