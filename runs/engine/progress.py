"""Carries what a pass's calls say with `progress` to the run's row.

A thread of its own writes it, since the caller may be on an event loop or in a transaction, and an
error here must not make a write's outcome unknown.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection

from ledger import transactions
from runs.authoring.place import here
from runs.authoring.progress import reporter
from runs.engine.activity import for_people
from runs.models import Run
from runs.models.states import State

log = logging.getLogger(__name__)

EVERY_SECONDS = 1.0
MAX_NOTE = 300


class Progress:
    def __init__(self, run: Run) -> None:
        self.latest: dict[str, Any] | None = None
        self._run = run
        self._sending = self._over = False
        self._lock = threading.Lock()

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Afterwards, whoever ends the pass saves `latest`."""
        token = reporter.set(self._report)
        try:
            yield
        finally:
            reporter.reset(token)
            self._over = True

    def _report(self, done: float, total: float | None, note: str) -> None:
        # Cleaned here, where the pass's secrets are known.
        note = for_people(note, MAX_NOTE) if note else ""
        place = here.get()
        where = {"step": place.step, "item": place.item} if place else {}
        with self._lock:
            self.latest = {"done": done, "total": total, "note": note, **where}
            is_first, self._sending = not self._sending, True
        if is_first:
            threading.Thread(target=self._send, name="runsconsole-progress", daemon=True).start()

    def _send(self) -> None:
        sent = None
        try:
            while True:
                with self._lock:
                    if self._over or self.latest is sent:
                        self._sending = False
                        return
                    sent = self.latest
                self._save(sent)
                time.sleep(EVERY_SECONDS)
        finally:
            connection.close()

    def _save(self, report: dict[str, Any] | None) -> None:
        mine = Run.objects.filter(pk=self._run.pk, fence=self._run.fence, state=State.RUNNING)
        try:
            transactions.single(lambda: mine.update(progress=report))
        except Exception as error:
            log.warning("The progress of run %s was not saved: %s", self._run.pk, error)
            connection.close()
