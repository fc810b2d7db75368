"""Finds recorded writes that the code no longer makes where it made them.

A pass does not enter finished items, so it cannot see that a write has moved out of them. Only when
a new write equals a recorded one does a rehearsal enter them all, to tell a write that has moved
from one that the workflow makes in both places.
"""

import copy
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from django.db import connections
from django.db.models import Q

from ledger.models import Checkpoint, Effect
from ledger.models.root import CURRENT
from ledger.text import clean
from runs.engine.chunks import chunks
from runs.engine.passes import Pass
from runs.engine.stops import Interrupted
from runs.models import Run


class Action(NamedTuple):
    """What a call does, apart from its arguments: an effect, or the start of a child."""

    label: str = ""
    source: str = ""
    workflow: str = ""


class Record(NamedTuple):
    digest: str
    path: str
    name: str
    scope: str


class Dropped:
    def __init__(self, turn: Pass, play: Callable[[Pass], object]) -> None:
        self._turn, self._play = turn, play
        self._lock = threading.Lock()
        self._recorded: dict[Action, dict[str, list[Record]]] = {}
        self._paths: set[str] | None = None

    def like(self, action: Action, digest: str, where: Callable[[str], bool]) -> list[Record]:
        """Those that did the same, with the same arguments, at a path that `where` accepts."""
        with self._lock:
            if action not in self._recorded:
                by_digest = defaultdict(list)
                for record in self._turn.writer.unfenced(lambda: list(self._read(action))):
                    by_digest[record.digest].append(record)
                self._recorded[action] = by_digest
            alike = self._recorded[action].get(digest, [])
            if self._paths is None:
                if not any(where(record.path) for record in alike):
                    return []
                self._paths = self._rehearse()
            alike[:] = filter(self._is_dropped, alike)
            return [record for record in alike if where(record.path)]

    def all_of(self, action: Action) -> list[Record]:
        """Whatever their arguments. Ask after `like` has found one."""
        with self._lock:
            groups = self._recorded[action].values()
            return [record for group in groups for record in group if self._is_dropped(record)]

    def _is_dropped(self, record: Record) -> bool:
        journal, path = self._turn.journal, record.path
        # The rehearsal stops at new work, so the pass may have got further since.
        reached = journal.kind_at(path) and path not in journal.guarded.get(record.scope, ())
        return path in (self._paths or ()) and not reached

    def _read(self, action: Action) -> Iterable[Record]:
        mine = Q(CURRENT, ledger_id=self._turn.run.ledger_id)
        if not action.workflow:
            same = Q(label=clean(action.label, 300))
            if "<" not in action.source:  # One factory makes many effects.
                same |= Q(source=action.source)
            effects = Effect.objects.filter(mine, same)
            yield from map(Record._make, effects.values_list(*Record._fields))
            return
        children = Checkpoint.objects.filter(mine, kind=Checkpoint.Kind.CHILD)
        rows = children.values_list("value", *Record._fields)
        by_id = {json.loads(value): Record._make(rest) for value, *rest in rows}
        for some in chunks(list(by_id)):
            runs = Run.objects.filter(pk__in=some, workflow=action.workflow)
            yield from (by_id[str(pk)] for pk in runs.values_list("pk", flat=True))

    def _rehearse(self) -> set[str]:
        turn, began = self._turn, time.monotonic()
        # On a thread of its own, as this one is in the middle of the same workflow.
        with ThreadPoolExecutor(1) as pool:
            paths = pool.submit(self._unreached).result()
        if turn.live_since:  # It counts as replay, by which the time slice is measured.
            turn.live_since += time.monotonic() - began
        return paths

    def _unreached(self) -> set[str]:
        rehearsal = Pass(copy.copy(self._turn.run), dry=True, revisits=True)
        try:
            outcome = self._play(rehearsal)
        finally:
            connections.close_all()
        if isinstance(outcome, Interrupted):
            raise self._turn.halt(outcome)
        return {path for scope in rehearsal.journal.guarded.values() for path in scope}
