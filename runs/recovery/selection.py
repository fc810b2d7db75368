"""The blockers and writes that a request is about. Previews and actions both read them here."""

from django.db.models import Case, Count, Q, When

from ledger.models import Blocker, Effect
from ledger.models.blocker import BlockerQuerySet
from ledger.models.effect import EffectQuerySet
from runs.models import Run
from runs.models.causes import ABOUT_RECORDED_WRITES, UNKNOWN, Cause
from runs.recovery.options import Request

MAX_MISFITS = 900
_OPEN_TO_AN_OPERATOR = Q(request=None, dormant=False)
_AT_A_DOUBT = Q(cause__in=(*sorted(UNKNOWN), Cause.SETTLING))
"""A rollback or a saga stops in its own scope at an item's write, so the stop and the write have
different names. A request that gives either is about both."""
LEAD_FIRST = Case(
    When(scope="", state__in=Blocker.STUCK, then=0),
    When(_OPEN_TO_AN_OPERATOR, state=Blocker.State.BLOCKED, then=1),
    When(_OPEN_TO_AN_OPERATOR, state=Blocker.State.FAILED, then=2),
    When(state__in=Blocker.STUCK, then=3),
    default=4,
)
"""The order in which `lifecycle.status` picks a run's cause, so that the advice is for that."""


def blockers(run: Run, request: Request) -> BlockerQuerySet:
    rows, named = Blocker.objects.of(run), _of_items(request)
    if request.step:
        writes = Effect.objects.of(run).open().filter(named, name=request.step)
        named = named & Q(step=request.step) | _AT_A_DOUBT & Q(path__in=writes.values("path"))
    return rows.filter(named, _of_cause(run, request))


def effects(run: Run, request: Request) -> EffectQuerySet:
    rows, named = Effect.objects.of(run), _of_items(request)
    if request.step:
        doubts = Blocker.objects.of(run).filter(named, _AT_A_DOUBT, step=request.step)
        named &= Q(name=request.step) | Q(label=request.step)
        named |= Q(path__in=doubts.values("path"))
    rows = rows.filter(named)
    if not request.cause:
        return rows
    stops = blockers(run, Request(cause=request.cause, subject=request.subject))
    which = Q(path__in=stops.values("path"))
    if request.cause in ABOUT_RECORDED_WRITES:
        which |= Q(key__in=sorted(doubted_by(stops))[:MAX_MISFITS])
    if request.cause == Cause.UNKNOWN_EFFECT and not request.subject:
        # No call waits for these writes, so the inbox has them under no subject.
        return rows if run.ended_at else rows.filter(which | Q(waived=True))
    return rows.filter(which)


def misfits(rows: BlockerQuerySet) -> BlockerQuerySet:
    return rows.caused_by(*ABOUT_RECORDED_WRITES).stuck()


def doubted_by(rows: BlockerQuerySet) -> set[str]:
    """The keys of the writes in doubt that hold these stops' calls back."""
    said = misfits(rows).values_list("detail", flat=True)[:MAX_MISFITS]
    return {key for detail in said for key in detail.get("doubts", ())}


def _of_items(request: Request) -> Q:
    by_key = Q(item_key__in=request.items) if request.items else Q()
    by_path = [item for item in request.items if item.endswith("]")]
    return by_key | Q(scope__in=by_path) if by_path else by_key


def _of_cause(run: Run, request: Request) -> Q:
    """A breaker goes with the stops that tripped it: neither gets further without the other."""
    if not request.cause:
        return Q()
    which = Q(cause=request.cause)
    which &= Q() if request.subject is None else Q(subject=request.subject)
    if request.cause not in (Cause.BREAKER, Cause.CREDENTIAL) or not (trip := _tripped_by(run)):
        return which
    cause, subject = trip
    if request.cause == Cause.BREAKER:
        return which | Q(cause=cause, subject=subject)
    ours = cause == request.cause and request.subject in (None, subject)
    return which | Q(cause=Cause.BREAKER) if ours else which


def _tripped_by(run: Run) -> tuple[str, str] | None:
    stuck = Blocker.objects.of(run).stuck()
    if not stuck.caused_by(Cause.BREAKER).exists():
        return None
    failing = stuck.of_items().exclude(cause__in=(Cause.BREAKER, Cause.QUESTION))
    kinds = failing.values_list("cause", "subject").annotate(count=Count("pk"))
    return next(((cause, subject) for cause, subject, _ in kinds.order_by("-count")[:1]), None)
