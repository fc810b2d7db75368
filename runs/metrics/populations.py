"""Which runs lie behind each figure. Figures and the run list both ask here, so they agree."""

from collections.abc import Callable

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from ledger.errors import Invalid
from ledger.models import Effect
from runs.metrics.window import LABELS, Window
from runs.models import Pickup
from runs.states import State

DISTURBED = Q(disturbed=True)
FAILED = Q(state=State.FAILED_CLOSED)


def ended(window: Window) -> Q:
    return Q(ended_at__gte=window.start)


def writes(window: Window, via: str = "") -> Q:
    """A restart's copy of a write is not another write."""
    columns = {"state": Effect.State.HAPPENED, "inherited": False, "at__gte": window.start}
    return Q(**{via + name: value for name, value in columns.items()})


def duplicates(window: Window) -> QuerySet[Effect]:
    return Effect.objects.filter(writes(window), writes__gt=1)


def doubtful(window: Window) -> QuerySet[Effect]:
    """Sent again with a reviewer's consent, while an earlier attempt's outcome stays unknown."""
    once = Effect.objects.filter(writes(window), writes=1)
    # Within a JSON string these quotes would be escaped, so no error's text can match.
    still_open = Q(text__contains='"outcome":"unknown"') | Q(text__contains='"outcome":"in_flight"')
    repeated = once.alias(text=Cast("attempts", TextField())).filter(text__contains='"repeat":true')
    return repeated.filter(still_open)


def pickups(window: Window) -> QuerySet[Pickup]:
    return Pickup.objects.filter(at__gte=window.start)


_POPULATIONS: dict[str, tuple[str, Callable[[Window], Q]]] = {
    "ended": ("Ended", ended),
    "failed_closed": ("Failed closed", lambda w: ended(w) & FAILED),
    "resumed": ("Finished after a disturbance", lambda w: ended(w) & DISTURBED & ~FAILED),
    "not_resumed": ("Failed closed after a disturbance", lambda w: ended(w) & DISTURBED & FAILED),
    "duplicated": ("Wrote twice", lambda w: Q(ledger__in=duplicates(w).values("ledger"))),
    "doubtful": ("May have written twice", lambda w: Q(ledger__in=doubtful(w).values("ledger"))),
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
