"""Dry passes that a live pass asks for, to learn what the code does where it has not looked."""

import contextvars
import copy
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from django.db import connections

from ledger.common.chunks import chunks
from ledger.errors import Refused
from runs.authoring.effects import EffectDefinition
from runs.engine.basis import Held
from runs.engine.interrupts import DatabaseLost, LeaseLost
from runs.engine.journal import Journal
from runs.engine.passes import DryPass, Pass, edition_mark
from runs.lifecycle import family
from runs.models import Run
from runs.registry import catalog

KEPT_RELATIVES = 64


class Surveys:
    def __init__(self, execution: Pass, play: Callable[[Pass], object]) -> None:
        self._execution, self._play = execution, play
        self._lock = threading.RLock()
        self._own: DryPass | None = None
        self._whole: Journal | None = None
        self._covered: set[str] = set()
        self._relatives: dict[int, Run] = {}
        self._theirs: dict[int, DryPass] = {}
        self._held: dict[tuple[int, int], list[Held] | None] = {}
        self.places_checked: set[str] = set()
        """The places in the code for which the run's relatives have been replayed."""

    def own(self, *, to_the_end: bool = False) -> DryPass:
        """Of this run, finished items and all. The writes that it passes by become orphans."""
        execution = self._execution
        if isinstance(execution, DryPass):
            return execution
        with self._lock:
            if self._own is None or to_the_end or not execution.unentered <= self._covered:
                unentered = set(execution.unentered)
                survey = self._own = self._make(
                    execution.run, to_the_end=to_the_end, live=execution
                )
                self._covered = unentered | survey.entered
                is_due = survey.journal.writes.is_due
                with execution.journal.writes.lock:
                    execution.passed_by.extend(list(filter(is_due, g)) for g in survey.passed_by)
            return self._own

    def of_items(self) -> DryPass:
        """For replaying single items of this run, on the thread that has reached their batch."""
        execution = self._execution
        with self._lock:
            if (journal := self._whole) is None:
                journal = self._whole = Journal()
                execution.writer.unfenced(partial(journal.load, execution.run, whole=True))
        dry = DryPass(execution.run, to_the_end=True, live=execution)
        dry.workflow, dry.journal, dry.writer.successor = (
            execution.workflow,
            journal,
            execution.writer,
        )
        dry.surveys = Surveys(dry, self._play)
        return dry

    def of(self, relative: Run, *, to_the_end: bool = False) -> DryPass:
        with self._lock:
            if to_the_end or relative.ledger_id not in self._theirs:
                if len(self._theirs) >= KEPT_RELATIVES:
                    del self._theirs[next(iter(self._theirs))]
                how = {"runs_steps": self._execution.runs_steps, "to_the_end": to_the_end}
                self._theirs[relative.ledger_id] = self._make(relative, **how)
            return self._theirs[relative.ledger_id]

    def held_by(self, parent: Run, child_id: str) -> list[Held] | None:
        """The assumptions that are live at a child's call, unless the replay does not get there."""
        key = parent.ledger_id, parent.epoch
        with self._lock:
            if key not in self._held:
                self._held[key] = self._make(parent, runs_steps=False, seeks=child_id).held_there
            return self._held[key]

    def definitions(self) -> dict[str, EffectDefinition[..., Any]]:
        """The effect that each recorded write of this run is called with, by path."""
        return self._make(self._execution.run, runs_steps=False).definitions

    def relatives(self, ledgers: Collection[int]) -> dict[int, Run]:
        for some in chunks([each for each in ledgers if each not in self._relatives]):
            self._relatives.update((r.ledger_id, r) for r in Run.objects.filter(ledger__in=some))
        return self._relatives

    def is_started(self, run: Run) -> bool:
        """Whether this code, from the top of the family down, still comes to start that run."""
        if run.parent_id is None:
            return True
        parents = Run.objects.filter(pk=run.parent_id)
        parent = self._execution.writer.unfenced(parents.get)
        return self._starts(parent, run) and self.is_started(parent)

    def _starts(self, parent: Run, child: Run) -> bool:
        execution = self._execution
        is_mine = parent.pk == execution.run.pk
        if execution.met_no_change if is_mine else self.met_no_change(parent):
            return True
        ids = execution.writer.unfenced(lambda: family.line_of(child))
        journal = (self.own() if is_mine else self.of(parent)).journal
        if ids.isdisjoint(journal.children):  # It was started after that replay.
            if is_mine:
                return True
            journal = self.of(parent, to_the_end=True).journal
        return not ids.isdisjoint(journal.writes.answers)

    def changed_descendants(self) -> list[Run]:
        """The runs below this one that have finished, and that other code may have finished."""
        below = family.descendants(self._execution.run)
        done = [run for run in below if run.result and not run.rolling_back]
        return [run for run in done if not self.met_no_change(run)]

    @staticmethod
    def met_no_change(run: Run) -> bool:
        with suppress(Refused):
            mark = edition_mark(catalog.find(run.workflow), run.fence)
            return run.edition == mark and not run.epoch
        return True  # This worker lacks its code, so there is nothing to compare with.

    def _make(self, run: Run, **how: Any) -> DryPass:
        run = copy.copy(run)
        run.rolling_back = False

        def replay() -> tuple[DryPass, object]:
            try:
                survey = DryPass(run, **how)
                return survey, self._play(survey)
            finally:
                connections.close_all()

        execution, began = self._execution, time.monotonic()
        # On a thread of its own, as this one is in the middle of the same workflow.
        with ThreadPoolExecutor(1) as pool:
            survey, outcome = pool.submit(contextvars.Context().run, replay).result()
        survey.writer.successor = execution.writer
        if execution.live_since:  # It counts as replay, by which the time slice is measured.
            execution.live_since += time.monotonic() - began
        if isinstance(outcome, DatabaseLost | LeaseLost):
            raise execution.halt(outcome)
        return survey
