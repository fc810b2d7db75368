"""How the entries of a bulk action stand now. That an action was taken does not say it worked."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet, TextChoices

from ledger.models import Blocker, Effect
from runs.bulk import offers
from runs.models import BulkEntry, Run
from runs.models.causes import Cause
from runs.models.states import FINISHED, State
from runs.recovery.actions import ACTIONS


class EntryStatus(TextChoices):
    """The worst comes last."""

    DONE = "done"
    UNDER_WAY = "under_way", "Under way"
    FOR_REVIEWER = "for_reviewer", "Now before a reviewer"
    STOPPED = "stopped", "Still stopped"
    FAILED_CLOSED = "failed_closed", "Failed closed"


class _Stop(NamedTuple):
    item_key: str
    cause: str
    subject: str
    state: str
    since: datetime


_OF_A_STOP: dict[str, EntryStatus] = {
    Blocker.State.RELEASED: EntryStatus.UNDER_WAY,
    Blocker.State.RETRYING: EntryStatus.UNDER_WAY,
    Blocker.State.AWAITING_APPROVAL: EntryStatus.FOR_REVIEWER,
    Blocker.State.BLOCKED: EntryStatus.STOPPED,
    Blocker.State.FAILED: EntryStatus.STOPPED,
}
_ORDER = list(EntryStatus)
_DONE_ONCE_TAKEN = (offers.TAKE, *(name for name, each in ACTIONS.items() if each.stops_the_run))
_WINDING_DOWN = tuple(name for name, each in ACTIONS.items() if each.winds_down)
_COLUMNS = (
    *("pk", "bulk_id", "action", "cause", "subject", "items", "size", "bulk__confirmed_at"),
    *("run__ledger_id", "run__state", "run__ended_at", "run__rolling_back"),
    *("run__cancel_note", "run__family"),
)


def not_through(entries: QuerySet[BulkEntry]) -> list[tuple[Any, Counter[EntryStatus]]]:
    """The taken entries that may not be done, each with how many of its parts stand how."""
    finished = Q(run__state__in=FINISHED, run__ended_at__isnull=False)
    taken = entries.filter(state=BulkEntry.State.DONE).exclude(action__in=_DONE_ONCE_TAKEN)
    taken = taken.exclude(finished & Q(run__needs_person_since=None))
    if not (rows := list(taken.values_list(*_COLUMNS, named=True))):
        return []
    blockers = Blocker.objects.of_any(taken.values("run__ledger")).in_state(*_OF_A_STOP)
    stops = _by_item(blockers.values_list("ledger", *_Stop._fields))
    doubts = _by_item(_doubts(taken)) if any(row.action == "verify" for row in rows) else {}
    families = taken.filter(action__in=_WINDING_DOWN, run__ended_at=None).values("run__family")
    held = Run.objects.filter(family__in=families, ended_at=None).exclude(needs_person_since=None)
    held_up = set(held.values_list("family", flat=True))

    def parts(row: Any) -> Counter[EntryStatus]:
        if row.action in _WINDING_DOWN:
            return Counter({_of_winding_down(row, stops, held_up): row.size})
        return _of_entry(row, [stops, doubts] if row.action == "verify" else [stops])

    return [(row, parts(row)) for row in rows]


def worst(statuses: Iterable[EntryStatus]) -> EntryStatus:
    return max(statuses, key=_ORDER.index, default=EntryStatus.DONE)


_Stops = dict[int, dict[str, list[_Stop]]]


def _by_item(rows: Iterable[tuple[Any, ...]]) -> _Stops:
    found: _Stops = defaultdict(lambda: defaultdict(list))
    for ledger, *stop in rows:
        found[ledger][stop[0]].append(_Stop(*stop))
    return found


def _doubts(entries: QuerySet[BulkEntry]) -> Iterable[tuple[Any, ...]]:
    """A write that no call waits for has no blocker, so it stands in for one."""
    ended = entries.filter(run__ended_at__isnull=False).values("run__ledger")
    writes = Effect.objects.of_any(entries.values("run__ledger")).open()
    loose = writes.filter(Q(waived=True) | Q(ledger__in=ended))
    for ledger, key, due, at in loose.values_list("ledger", "item_key", "lookup_due_at", "at"):
        state = Blocker.State.RETRYING if due else Blocker.State.BLOCKED
        yield ledger, key, Cause.UNKNOWN_EFFECT, "", state, at


def _of_winding_down(row: Any, stops: _Stops, held_up: set[UUID | None]) -> EntryStatus:
    """Any stop keeps a cancel or a rollback from its end, and so does one of a child."""
    if row.run__ended_at:
        return EntryStatus.DONE
    own = [_OF_A_STOP[s.state] for some in stops.get(row.run__ledger_id, {}).values() for s in some]
    waits = row.run__state == State.WAITING and row.run__family in held_up
    stopped = waits or row.run__state == State.PAUSED
    return worst([*own, EntryStatus.STOPPED if stopped else EntryStatus.UNDER_WAY])


def _of_entry(row: Any, sources: list[_Stops]) -> Counter[EntryStatus]:
    ended_since = row.run__ended_at and row.run__ended_at >= row.bulk__confirmed_at
    as_asked = row.run__rolling_back or row.run__cancel_note
    if row.run__state == State.FAILED_CLOSED and ended_since and not as_asked:
        return Counter({EntryStatus.FAILED_CLOSED: row.size})
    by_item = [source.get(row.run__ledger_id, {}) for source in sources]
    # The run's own stop holds every item back.
    own = by_item[0].get("", ())
    held = [EntryStatus.STOPPED for stop in own if stop.state in Blocker.STUCK]
    held += [EntryStatus.STOPPED] * (row.run__state == State.PAUSED)
    # A stop that was released gets no further while one around it holds the run still.
    is_still = row.run__state in (State.BLOCKED, State.PARTIAL_COMPLETE)
    words = _OF_A_STOP | {Blocker.State.RELEASED: EntryStatus.STOPPED} if is_still else _OF_A_STOP
    if not row.items:
        stops = (stop for each in by_item for some in each.values() for stop in some)
        mine = [words[stop.state] for stop in stops if _is_about(row, stop)]
        moving = [EntryStatus.UNDER_WAY] * (row.run__state in (State.QUEUED, State.RUNNING))
        return Counter({worst([*mine, *held, *moving]): row.size})
    parts = []
    for key in row.items:
        mine = [words[stop.state] for each in by_item for stop in each.get(key, ())]
        parts.append(worst([*mine, *held] if mine else []))
    return Counter(parts) if row.size == len(parts) else Counter({worst(parts): row.size})


def _is_about(row: Any, stop: _Stop) -> bool:
    """The stops that were chosen, and any that the run has come to since."""
    chosen = row.cause in ("", stop.cause) and row.subject in (None, stop.subject)
    return bool(chosen or row.cause == Cause.PAUSED or stop.since >= row.bulk__confirmed_at)
