"""Aims the faults. A thread that enters a window is held there while its fault falls."""

import threading
from collections import Counter
from collections.abc import Callable

from campaign.terms import Window

Strike = Callable[[], None]


class Traps:
    def __init__(self, prepare: Callable[[str, int], Strike | None]) -> None:
        """`prepare` gives the blow for a fault and a worker, or `None` if it cannot fall now."""
        self.fallen = Counter[tuple[str, Window]]()
        self.armed: list[Window] = []
        self._prepare = prepare
        self._waiting: list[tuple[str, Window]] = []
        self._lock = threading.Lock()

    def arm(self, kind: str, window: Window) -> None:
        with self._lock:
            self._set([*self._waiting, (kind, window)])

    def disarm(self) -> None:
        with self._lock:
            self._set([])

    def spring(self, window: Window, pid: int) -> str:
        """Returns the kind of fault that fell, if one did."""
        if window not in self.armed:
            return ""
        with self._lock:
            for at, (kind, where) in enumerate(self._waiting):
                if where == window and (strike := self._prepare(kind, pid)):
                    self._set(self._waiting[:at] + self._waiting[at + 1 :])
                    break
            else:
                return ""
        strike()
        with self._lock:
            self.fallen[kind, window] += 1
        return kind

    def _set(self, waiting: list[tuple[str, Window]]) -> None:
        self._waiting, self.armed = waiting, list({window for _, window in waiting})
