"""A model's text as it is written, for pages and other followers.

Events are added only under the run's lock, so their ids rise in the order of their commits, and a
follower that asks for those after its last one misses none.
"""

import threading
import time
from typing import Literal
from uuid import uuid4

from django.db.models import Q, QuerySet
from typing_extensions import TypedDict

from ledger.common import clock
from ledger.common.text import clean, scrub, unfinished_secret
from ledger.models import Checkpoint, Effect
from runs.agents.calls import scope_of
from runs.authoring.context import Context
from runs.lifecycle.locking import locked
from runs.models import Run, StreamEvent
from runs.models.states import State

Kind = StreamEvent.Kind

PAGE = 500
SHOWN = 4000


class Event(TypedDict):
    id: int
    event: Literal["text", "done", "dropped"]
    response: str
    agent: str
    item: str
    text: str


class Speech:
    """One response, in the worker. `add` is for any thread, and the rest for the workflow's."""

    INTERVAL = 0.2

    def __init__(self, run: Context, agent: str) -> None:
        self._scope, self._agent = scope_of(run), agent
        self._lock = threading.Lock()
        self._new: list[str] = []
        self._held, self._due = "", 0.0
        self._first: StreamEvent | None = None

    def add(self, text: str) -> bool:
        """Returns whether this is the first text since the last flush."""
        with self._lock:
            self._new.append(text)
            return len(self._new) == 1

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self, *, last: bool = False) -> None:
        with self._lock:
            text, self._new = self._held + "".join(self._new), []
        # A secret that is cut in two would pass the scrubber, so its beginning waits for the rest.
        text = scrub(text)
        end = len(text) - (0 if last else unfinished_secret(text))
        self._held, self._due = text[end:], time.monotonic() + self.INTERVAL
        if end:
            self._scope.execution.writer.locked(lambda run: self._append(run, text[:end]))

    def _append(self, run: Run, text: str) -> None:
        text = clean(text, 6 * len(text))
        if self._first:
            _add_to(self._first, Kind.TEXT, text)
            return
        _close_abandoned(run)
        assert self._scope.last_call is not None
        self._first = StreamEvent.objects.create(
            run=run,
            kind=Kind.TEXT,
            response=uuid4().hex,
            agent=self._agent,
            item_key=self._scope.key,
            path=self._scope.last_call.path,
            fence=run.fence,
            is_open=True,
            text=text,
            at=clock.now(),
        )

    def finish(self) -> None:
        """The response is recorded."""
        self._end(Kind.DONE)

    def drop(self) -> None:
        self._end(Kind.DROPPED)

    def _end(self, kind: str) -> None:
        with self._lock:
            first, self._first, self._new, self._held = self._first, None, [], ""
        if first:
            self._scope.execution.writer.locked(lambda _: _close(first, kind))


def _add_to(first: StreamEvent, kind: str, text: str = "") -> None:
    same = ("run_id", "response", "agent", "item_key", "path", "fence")
    fields = {name: getattr(first, name) for name in same}
    StreamEvent.objects.create(kind=kind, text=text, at=clock.now(), **fields)


def _close(first: StreamEvent, kind: str) -> None:
    StreamEvent.objects.filter(pk=first.pk).update(is_open=False)
    _add_to(first, kind)


def _events(run: Run) -> QuerySet[StreamEvent]:
    """A run's events, with those of its earlier turns."""
    mine = Q(run__chain=run.chain) if run.chain else Q(run=run)
    return StreamEvent.objects.filter(mine).order_by("pk")


def _abandoned(run: Run) -> list[StreamEvent]:
    """The open responses whose pass is over."""
    rows = _events(run).filter(is_open=True)
    return list(rows.exclude(run=run, fence=run.fence) if run.state == State.RUNNING else rows)


def _close_abandoned(run: Run) -> None:
    """Under the lock. A worker may have died between a response's record and its last event."""
    for first in _abandoned(run):
        step = Checkpoint.objects.of(first.run).at_path(first.path).filter(started_at__lte=first.at)
        write = Effect.objects.of(first.run).at_path(first.path).in_state(Effect.State.HAPPENED)
        kept = step.filter(at__gte=first.at).exists() or write.exists()
        _close(first, Kind.DONE if kept else Kind.DROPPED)


def since(run: Run, after: int) -> list[Event]:
    """The next events, oldest first. A response that a dead worker left is closed here."""
    if _abandoned(run):
        with locked(run.pk) as current:
            _close_abandoned(current)
    rows = _events(run).filter(pk__gt=after)[:PAGE]
    columns = rows.values_list("pk", "kind", "response", "agent", "item_key", "text")
    return [
        Event(id=pk, event=kind, response=response, agent=agent, item=item, text=text)  # type: ignore[typeddict-item]
        for pk, kind, response, agent, item, text in columns
    ]


def being_written(run: Run, item: str) -> tuple[str, str] | None:
    """The agent that is writing a response for the run or this item, and its text so far."""
    if run.state != State.RUNNING:
        return None
    rows = StreamEvent.objects.filter(run=run)
    first = rows.filter(is_open=True, fence=run.fence, item_key=item).order_by("-pk").first()
    if first is None:
        return None
    pieces = rows.filter(pk__gte=first.pk, response=first.response).order_by("-pk")[:PAGE]
    text = "".join(reversed(list(pieces.values_list("text", flat=True))))
    return first.agent, text if len(text) <= SHOWN else f"…{text[-SHOWN:]}"
