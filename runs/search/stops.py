"""A run shows one cause, and its items may be stopped by others. These find it by any of them."""

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Left, Length

from ledger.models import Blocker
from ledger.models.blocker import BlockerQuerySet
from runs.models.causes import Cause
from runs.models.states import State


def of_items() -> BlockerQuerySet:
    """Those that an operator can end now.

    Nothing moves while a run's own stop lasts, or a breaker around the item, but a credential can
    be renewed all the same.
    """
    held = Blocker.objects.top_level().stuck().filter(ledger=OuterRef("ledger"))
    stuck = Blocker.objects.of_items().stuck().filter(request=None)
    breakers = Blocker.objects.caused_by(Cause.BREAKER).stuck().filter(ledger=OuterRef("ledger"))
    around = breakers.filter(scope=Left(OuterRef("scope"), Length("scope")))
    free = Q(dormant=False) & ~Exists(held) & ~Exists(around.exclude(pk=OuterRef("pk")))
    return stuck.filter(Q(cause=Cause.CREDENTIAL) | free)


def matching(cause: str, subject: str | None, needs: str) -> Q:
    """The runs with such a stop, in need of "person", "operator", "reviewer" or, if empty, any."""
    about = Q(cause=cause) if cause else Q()
    about &= Q() if subject is None else Q(subject=subject)
    in_need = Q(needs_person_since__isnull=False) if needs else Q()
    reviewer = Q(state=State.AWAITING_APPROVAL)
    found = about & {"reviewer": reviewer, "operator": ~reviewer}.get(needs, Q())
    if cause and needs != "reviewer":
        found |= Q(ledger__in=of_items().filter(about).values("ledger")) & ~Q(state=State.PAUSED)
    return in_need & found
