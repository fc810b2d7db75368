"""Agents make long runs and large results."""

import pytest
from django.db import connection

from benchmarks import agents
from ledger.models import Checkpoint
from runsconsole import workflow
from runsconsole.agents import DurableAgent
from tests.runsconsole.agents.scripts import Script, flow_of

MB = 2**20


def test_a_run_of_100_000_steps_resumes_and_redoes_none(engine):
    done, steps = [], [1]

    def think(n: int) -> int:
        done.append(n)
        return 1

    @workflow("long")
    def flow(run):
        total = sum(run.step("Think", think, 0) for _ in range(steps[0]))
        return total + run.ask("More", int) + run.step("Think", think, 1)

    run = engine.run(flow)
    # Committing each step would take most of a minute, so the first one's row is copied.
    _copy(Checkpoint.objects.get(), 100_000)
    steps[0] = 100_000

    run = engine.recover(run, "answer", result="0")

    assert (run.result, done) == ("100001", [0, 1])
    assert Checkpoint.objects.filter(path="Think#100001").exists()


def _copy(row, up_to):
    fields = [field.column for field in row._meta.fields if not field.primary_key]
    numbered = {"path": "path || '#' || n", "name": "name || ' #' || n"}
    with connection.cursor() as cursor:
        cursor.execute(
            f"insert into runsconsole_checkpoint ({', '.join(fields)}) "
            "with recursive numbers(n) as "
            "(select 2 union all select n + 1 from numbers where n < %s) "
            f"select {', '.join(numbered.get(each, each) for each in fields)} "
            "from runsconsole_checkpoint, numbers where id = %s",
            [up_to, row.pk],
        )


@pytest.mark.parametrize("adapter", agents.ADAPTERS)
def test_storage_grows_in_line_with_the_conversation(engine, adapter):
    found = agents.measure(adapter, 16, engine.reviewer)

    short, long = (found[turns][0] / turns for turns in (4, 16))
    assert long < 1.2 * short
    assert long < 8 * agents.SIZE


@pytest.fixture
def reading(engine, pay):
    def run_reading(size):
        reads = []

        def read() -> str:
            reads.append(size)
            return "x" * size

        script = Script(("pay", {"amount": 1}), ("read", {}), "Done.")
        script.errors[2] = [ConnectionError()]  # so that the run is resumed
        run = engine.run(flow_of(DurableAgent(script.agent(pay, read), read_only="read")))
        return run, script, reads

    return run_reading


@pytest.mark.both_databases
def test_a_result_of_20_mb_is_recorded_and_read_back(reading):
    run, script, reads = reading(20 * MB)

    assert (run.state, len(reads), len(script.heard[-1])) == ("recovered", 1, 20 * MB)


def test_a_result_past_32_mb_is_refused_and_the_run_can_go_on(engine, reading, paid):
    run, script, _ = reading(33 * MB)

    assert run.state == "blocked"
    assert "it takes 33 MB, and the limit is 32 MB" in run.summary
    assert engine.recover(run, "override", result='"Too large to read."').ended_at
    assert (script.asked, paid, script.heard[-1]) == ([0, 1, 2, 2], [1], "Too large to read.")
