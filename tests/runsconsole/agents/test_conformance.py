"""Pydantic AI's own cases for durable engines, from the installed library."""

import anyio.to_thread
import pytest
from django.db import connections
from pydantic_ai.capabilities.conformance import CALLS
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

from ledger.models import Checkpoint, Effect
from runs.lifecycle.signals import send_signal
from runs.models import Run
from runsconsole import workflow
from runsconsole.agents.pydantic_ai import Durability, DurableAgent


class Recovering:
    """A run waits after its agent, so that a signal makes a new pass over the whole record."""

    name = "Runs Console"

    def __init__(self, engine):
        self._engine, self._outputs = engine, []

    def durability(self):
        return Durability()

    async def run(self, agent, prompt):
        durable = DurableAgent(agent, "case")

        @workflow("case")
        def flow(run):
            self._outputs.append(durable.run(run, prompt).output)
            while True:
                run.wait_for("go")

        return await self._in_thread(lambda: self._engine.run(flow))

    async def recover(self, run, *, after=None):
        def resume():
            stored = Run.objects.get(pk=run.id)
            if after is not None:
                for row in _units(stored)[after:]:
                    row.delete()
            send_signal(stored.pk, "go", None)
            return self._engine.new_worker(stored)

        return await self._in_thread(resume)

    async def _in_thread(self, work):
        def report():
            self._outputs.clear()
            try:
                run = work()
                output = self._outputs[-1] if self._outputs else RuntimeError(run.summary)
                return EngineRun(str(run.pk), output, [row.name for row in _units(run)])
            finally:
                connections.close_all()

        return await anyio.to_thread.run_sync(report)


def _units(run):
    rows = [*Checkpoint.objects.of(run).current().steps(), *Effect.objects.of(run).current()]
    return sorted(rows, key=lambda row: row.seq)


@pytest.fixture
def anyio_backend():
    return "asyncio"


class TestConformance(DurableEngineSuite):
    # That case approves a call by itself. Here every approval is a reviewer's.
    cases = {name: calls for name, calls in CALLS.items() if name != "HandleDeferredToolCalls"}

    @pytest.fixture
    def engine(self, engine):
        return Recovering(engine)
