"""Finds the code of a recorded write for an undo or a lookup, which run outside the workflow.

An effect defined inside a workflow exists only once the workflow has run, and may close over the
values of one run or item. The one that this process made last could undo another run's write.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from ledger.errors import Refused
from ledger.models import Effect
from runs.authoring.effects import EffectDefinition
from runs.authoring.identity import find_effect, is_from_factory
from runs.engine.passes import DryPass, Pass
from runs.engine.scope import Scope
from runs.models import Run
from runs.system import uploads


class Definitions:
    def __init__(self, run: Run, play: Callable[[Pass], object]) -> None:
        self._run, self._play = run, play

    @classmethod
    def for_lookups(cls, run: Run, play: Callable[[Pass], object]) -> Self:
        """No pass may have brought the run's uploads to this host, and a lookup may read them."""
        with suppress(Refused):  # Such a lookup then fails, and says so.
            uploads.fetch(run.input)
        return cls(run, play)

    def of(self, effect: Effect, undoes: Effect | None = None) -> EffectDefinition[..., Any] | None:
        found = find_effect(effect)
        if (found and not found.belongs_to_a_run) or not is_from_factory(effect.source):
            return found
        own = self._called_at((undoes or effect).path)
        if own and undoes:
            own = own.compensation
        return own if own and own.made(effect) else None

    def _called_at(self, path: str) -> EffectDefinition[..., Any] | None:
        return self._reached.get(path)

    @cached_property
    def _reached(self) -> dict[str, EffectDefinition[..., Any]]:
        """By path, from a dry pass, which calls no step or effect and records nothing."""
        run = copy.copy(self._run)
        run.rolling_back = False
        execution = DryPass(run, runs_steps=False)
        self._play(execution)
        return execution.definitions


class DefinitionsInPass(Definitions):
    """For a workflow that undoes its own writes. Only those of items need a dry pass."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._own = {path: each for calls in scope.written.values() for path, _, each in calls}

    def _called_at(self, path: str) -> EffectDefinition[..., Any] | None:
        own = self._own.get(path)
        return own if isinstance(own, EffectDefinition) else self._reached.get(path)

    @cached_property
    def _reached(self) -> dict[str, EffectDefinition[..., Any]]:
        return self._scope.execution.surveys.definitions()
