"""Temporal's development server on a SQLite file, with ordinary activities.

Local activities are quicker, but are not recorded one by one. A production cluster is quicker
too, and is not what one command can start.
"""

import asyncio
import os
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.trial import PARALLEL, processes
from tests.support.ports import free_port


@activity.defn
async def compute(number: int) -> int:
    return number + 1


@workflow.defn
class Work:
    @workflow.run
    async def run(self, count: int, lanes: int) -> None:
        async def lane():
            for number in range(count // lanes):
                limit = timedelta(seconds=30)
                await workflow.execute_activity(compute, number, start_to_close_timeout=limit)

        await asyncio.gather(*(lane() for _ in range(lanes)))


async def connect(port):
    for _ in range(300):
        try:
            return await Client.connect(f"127.0.0.1:{port}")
        except RuntimeError:
            await asyncio.sleep(0.1)
    raise TimeoutError("Temporal's server did not start.")


async def _seconds(port, runs, count, lanes):
    client = await connect(port)

    def one(*arguments):
        name = str(uuid.uuid4())
        return client.execute_workflow(Work.run, args=arguments, id=name, task_queue="work")

    async with Worker(
        client,
        task_queue="work",
        workflows=[Work],
        activities=[compute],
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        await one(3, 1)
        began = time.time()
        await asyncio.gather(*(one(count, lanes) for _ in range(runs)))
        return time.time() - began


def _measure(runs, count, lanes):
    port, file = free_port(), f"{os.environ['BENCHMARK_FOLDER']}/temporal.db"
    server = [os.environ["BENCHMARK_TEMPORAL"], "server", "start-dev", "--headless"]
    server += ["--ip", "127.0.0.1", "--port", str(port), "--db-filename", file]
    with processes([*server, "--log-level", "never"]):
        return asyncio.run(_seconds(port, runs, count, lanes))


def steps(count):
    return count / _measure(1, count, 1)


def items(count):
    return count / _measure(1, count, PARALLEL)


def short_runs(count):
    return count / _measure(count, 3, 1)
