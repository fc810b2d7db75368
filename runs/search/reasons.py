"""Why the items of one run are stopped, as the choices of its ledger's filter.

Items that share a cause can differ in what it is about, and in what the receiver or the error
said. A choice is a cause, with a digest of those after a colon where it is narrower.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from django.db.models import Case, Count, Func, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Concat, Left, Length
from django.db.models.lookups import GreaterThanOrEqual

from ledger.common.text import clean
from ledger.models import Blocker
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization.digests import UNKEYED
from runs.serialization.plain import digest

READ, EACH, LENGTH = 200, 8, 300
_TEXT = TextField()
_SPACED_KEY = Concat(Value(" "), "item_key", Value(" "), output_field=_TEXT)
# Messages that differ only in their item's key say the same. A short key must be a whole word.
_SAID = Case(
    When(
        GreaterThanOrEqual(Length("item_key"), 4),
        then=Func("message", "item_key", Value("…"), function="REPLACE", output_field=_TEXT),
    ),
    default=Func("message", _SPACED_KEY, Value(" … "), function="REPLACE", output_field=_TEXT),
    output_field=_TEXT,
)


class Choice(NamedTuple):
    value: str
    label: str
    items: int
    which: Q


def choices(run: Run) -> list[Choice]:
    """Each cause, followed by its kinds if it has several."""
    stops = Blocker.objects.of(run).of_items()
    causes = dict(stops.values_list("cause").annotate(count=Count("*")))
    kinds = _with_reasons(run).values_list("cause", "subject", "said").annotate(count=Count("*"))
    by_cause: defaultdict[str, list[tuple[str, str, int]]] = defaultdict(list)
    for cause, *kind in kinds.order_by("-count", "subject", "said")[:READ] if causes else ():
        by_cause[cause].append(tuple(kind))
    found: list[Choice] = []
    for cause in (each for each in Cause if each in causes):
        found.append(Choice(cause.value, cause.label, causes[cause], Q(cause=cause)))
        found += _kinds(cause, by_cause[cause])
    return found


def offered(run: Run, chosen: str) -> list[Choice]:
    """The commonest kinds of each cause that has several, and the chosen one in any case."""
    found, shown = choices(run), list[Choice]()
    for choice in found:
        cause = choice.value.partition(":")[0]
        kinds = [each for each in found if each.value.startswith(f"{cause}:")]
        if choice.value in (cause, chosen) or (len(kinds) > 1 and choice in kinds[:EACH]):
            shown.append(choice)
    if chosen and chosen not in (each.value for each in shown):
        shown.append(Choice(chosen, Cause(chosen.partition(":")[0]).label, 0, Q(pk=None)))
    return shown


def stopped(run: Run, chosen: str) -> QuerySet[Blocker]:
    if ":" not in chosen:
        return Blocker.objects.of(run).caused_by(chosen)
    which = next((each.which for each in choices(run) if each.value == chosen), Q(pk=None))
    return _with_reasons(run).filter(which)


def _with_reasons(run: Run) -> QuerySet[Any]:
    """What a wait says, such as its next attempt, is no reason."""
    stuck = When(state__in=Blocker.STUCK, then=Left(_SAID, LENGTH))
    said = Case(stuck, default=Value(""), output_field=_TEXT)
    return Blocker.objects.of(run).of_items().annotate(said=said)


def _kinds(cause: Cause, kinds: list[tuple[str, str, int]]) -> list[Choice]:
    found = []
    for subject, said, count in kinds:
        others = [text for about, text, _ in kinds if about == subject]
        opening, _, rest = said.partition(": ")
        alike = rest and all(text.startswith(opening) for text in others)
        reason = f": {clean(rest if alike else said, 70)}" * (len(others) > 1)
        found.append(
            Choice(
                f"{cause}:{digest([subject, said], UNKEYED)[:12]}",
                f"{cause.label}: {clean(subject, 40)}{reason}",
                count,
                Q(cause=cause, subject=subject, said=said),
            )
        )
    return found
