"""What has arrived for the items that wait, read once a pass and not once an item.

It may be out of date. Whatever comes after the claim raises `Run.wakes`, so another pass follows.
"""

import threading
from collections.abc import Iterable

from ledger.models import Signal
from runs.engine.writer import Writer
from runs.models import Run

_OF_A_CHILD = ("workflow", "lineage", "state", "ended_at", "result", "rolling_back")


class Arrivals:
    def __init__(self, run: Run, writer: Writer) -> None:
        self._run, self._writer = run, writer
        self._signals: set[str] | None = None
        self._children: dict[str, Run] | None = None
        self._lock = threading.Lock()

    def has_signal(self, names: Iterable[str]) -> bool:
        with self._lock:
            if self._signals is None:
                rows = Signal.objects.of(self._run).untaken().values_list("name", flat=True)
                self._signals = self._writer.unfenced(lambda: set(rows.distinct()))
            return not self._signals.isdisjoint(names)

    def note_taken(self, names: Iterable[str]) -> None:
        """None is left of these names, so the other items that wait for them need not ask."""
        with self._lock:
            if self._signals:
                self._signals.difference_update(names)

    def open_child(self, child_id: str) -> Run | None:
        """With the few columns that a wait reads, unless it has ended or is being rolled back."""
        with self._lock:
            if self._children is None:
                rows = Run.objects.filter(parent=self._run.pk, ended_at=None, rolling_back=False)
                found = self._writer.unfenced(lambda: list(rows.only(*_OF_A_CHILD)))
                self._children = {str(row.pk): row for row in found}
            return self._children.get(child_id)
