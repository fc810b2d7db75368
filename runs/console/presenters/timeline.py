"""A run's history: its latest events, and the lanes that chart them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ledger.common import clock
from ledger.models import AuditEvent, Effect
from ledger.models.effect import Outcome
from runs.console.presenters.badges import Badge, shown_state, tone
from runs.console.presenters.chart import Lane, Shape, draw
from runs.console.presenters.times import duration, exact
from runs.models import Run
from runs.models.states import State

EVENTS, LISTED, IN_VIEW, WRITES, WORKERS = 200, 40, 8, 60, 4
_STATE_TONES: dict[str, str] = {State.QUEUED: "idle", State.RETRYING: "part"}
_TRY = re.compile(r"(.*? failed) (?:on attempt \d+ of \d+|[\d,]+ times?): (.*)", re.DOTALL)
LONG = 60


@dataclass
class Entry:
    """An event, or the last of a run of tries that all failed alike."""

    event: AuditEvent
    first: AuditEvent
    text: str
    state: str
    """In words, if the event changed it."""
    times: int = 1


def of(
    run: Run, write_states: list[str], workers: Collection[str], before: str = ""
) -> dict[str, Any]:
    """`before` is the number of an event, to page back through a long history."""
    trail = AuditEvent.objects.of(run).order_by("-number")
    paged = before.isdecimal() and len(before) < 10
    latest = list((trail.filter(number__lt=int(before)) if paged else trail)[:EVENTS])
    if not latest:
        return {}
    events = latest[::-1]
    end = events[-1].at if paged or run.ended_at else max(clock.now(), events[-1].at)
    now = shown_state(run, workers)
    states = _states(run, events, now)
    stalled = {max(states): now} if states and now.phase == "stalled" else {}
    spans = _spans(events, states | stalled, end.timestamp())
    busy = [(s.start, s.end) for _, s in spans if s.tone == "busy" and s.end is not None]
    writes = _attempts(run, write_states, events[0].at.timestamp(), end.timestamp())
    people = [_mark(event, "person", "A person acted") for event in events if _is_deed(event)]
    lanes = [Lane("State", [span for _, span in spans]), *_workers(events, spans), writes]
    listed = _entries(events, states)[:LISTED]
    return {
        "chart": draw([*lanes, Lane("People", people)], busy),
        "start": events[0].at,
        "end": end,
        "is_cut": events[0].number > 1,
        "paged": paged,
        "events": listed if paged else listed[:IN_VIEW],
        "folded": [] if paged else listed[IN_VIEW:],
        "earlier": listed[-1].first.number if listed[-1].first.number > 1 else None,
    }


def _states(run: Run, events: list[AuditEvent], now: Badge) -> dict[int, Badge]:
    """By the number of each event that changed the state, its word and colour."""
    found = {}
    for event in (each for each in events if each.to_state):
        state = event.to_state
        badge = Badge(state, State(state).label, _STATE_TONES.get(state, tone(state)))
        if state == State.FAILED_CLOSED and run.ended_at and event.at >= run.ended_at:
            badge = now
        elif state == State.FAILED_CLOSED and (
            event.by_person or run.cancel_note or run.undone_by_saga
        ):
            badge = Badge(state, "Stopped", "idle")  # A rollback has reopened it since.
        found[event.number] = badge
    return found


def _entries(events: list[AuditEvent], states: dict[int, Badge]) -> list[Entry]:
    """The newest first. The engine's own tries become one entry, and no long text is repeated."""
    entries: list[Entry] = []
    for event in events:
        state = states[event.number].word if event.to_state else ""
        entry, end = Entry(event, event, event.message, state), len(entries)
        while end and _is_routine(entries[end - 1].event):
            end -= 1
        if end and _fail_alike(entries[end - 1].event, event):
            entry.first, entry.times = entries[end - 1].first, entries[end - 1].times + 1
            del entries[end - 1 :]
        entries.append(entry)
    entries.reverse()
    stops = [e for e in entries if e.event.to_state not in ("", State.QUEUED, State.RUNNING)]
    for newer, older in pairwise(stops):
        why = _parts(older.event)[1]
        if len(why) > LONG and why == _parts(newer.event)[1]:
            lead = older.text.removesuffix(why)
            older.text = f"{lead}the same as above." if lead else "For the same reason as above."
    return entries


def _is_routine(event: AuditEvent) -> bool:
    return event.to_state in (State.QUEUED, State.RUNNING) and not event.by_person


def _fail_alike(one: AuditEvent, other: AuditEvent) -> bool:
    return one.to_state == other.to_state == State.RETRYING and _parts(one) == _parts(other)


def _parts(event: AuditEvent) -> tuple[str, str]:
    """What failed and why, without the number of the try."""
    found = _TRY.fullmatch(event.message)
    return (found[1], found[2]) if found else ("", event.message)


def _is_deed(event: AuditEvent) -> bool:
    return event.by_person and event.kind != "state"


def _spans(
    events: list[AuditEvent], states: dict[int, Badge], end: float
) -> list[tuple[AuditEvent, Shape]]:
    changes = [event for event in events if event.to_state]
    times = [*(event.at.timestamp() for event in changes), end]
    spans = []
    for event, (start, stop) in zip(changes, pairwise(times), strict=True):
        _, word, colour = states[event.number]
        title = f"{word} for {duration(stop - start)}. {event.message}"
        spans.append((event, Shape(start, stop, colour, word, title)))
    return spans


def _workers(events: list[AuditEvent], spans: list[tuple[AuditEvent, Shape]]) -> list[Lane]:
    shapes = [(event.actor, span) for event, span in spans if event.to_state == State.RUNNING]
    shapes += [
        (event.data.get("worker", ""), _mark(event, "bad", "Crash"))
        for event in events
        if event.kind == "crash"
    ]
    names = list(dict.fromkeys(name for name, _ in shapes))
    lanes = {name: Lane(f"Worker {name}") for name in names[-WORKERS:]}
    earlier = Lane("Earlier workers")
    for name, shape in shapes:
        lanes.get(name, earlier).shapes.append(shape)
    return [earlier, *lanes.values()]


def _attempts(run: Run, states: list[str], start: float, end: float) -> Lane:
    mine = Effect.objects.of(run).order_by("-seq")
    columns = ("name", "item_key", "attempts")
    groups = [list(mine.in_state(state).values_list(*columns)[:WRITES]) for state in states]
    is_cut = any(len(group) == WRITES for group in groups)
    shapes = []
    for name, key, attempts in (row for group in groups for row in group):
        for number, attempt in list(enumerate(attempts, 1))[-10:]:
            if start <= attempt["started"] <= end:
                outcome = Outcome(attempt["outcome"])
                title = f"{name} {key}, attempt {number}: {outcome.label.lower()}"
                stop = min(attempt.get("ended", attempt["started"]), end)
                word = f"Write: {outcome.label.lower()}"
                shapes.append(Shape(attempt["started"], stop, tone(outcome), word, title))
    # What went wrong is drawn last, so that it lies on top.
    shapes.sort(key=lambda shape: shape.tone != "good")
    return Lane("Attempts at the latest writes" if is_cut else "Attempts at writes", shapes)


def _mark(event: AuditEvent, colour: str, word: str) -> Shape:
    title = f"{exact(event.at)}, {event.actor}: {event.message}"
    return Shape(event.at.timestamp(), None, colour, word, title)
