"""DBOS, on the same PostgreSQL. Where it has several ways to do the work, each is measured."""

import asyncio
import os
import time

from dbos import DBOS, DBOSClient

from benchmarks.trial import PARALLEL, command, mark, marks, processes, rate

URL = os.environ["DATABASE_URL"].replace("postgres://", "postgresql://")
# Its default is a second, which would measure the wait and not the engine.
POLLING_SECONDS = 0.01


@DBOS.step()
def compute(number):
    return number + 1


@DBOS.step()
async def compute_async(number):
    return number + 1


@DBOS.workflow()
def loop(count):
    for number in range(count):
        compute(number)


@DBOS.workflow()
def timed_loop(count):
    mark("begin")
    for number in range(count):
        compute(number)
    mark("end")


@DBOS.workflow()
async def gathered(count):
    mark("begin")
    for first in range(0, count, PARALLEL):
        await asyncio.gather(*(compute_async(n) for n in range(first, first + PARALLEL)))
    mark("end")


@DBOS.workflow()
def shared_among_children(count):
    mark("begin")
    for handle in [DBOS.start_workflow(loop, count // PARALLEL) for _ in range(PARALLEL)]:
        handle.get_result(polling_interval_sec=POLLING_SECONDS)
    mark("end")


@DBOS.workflow()
def queued_one_by_one(count):
    mark("begin")
    for handle in [DBOS.enqueue_workflow("work", compute, number) for number in range(count)]:
        handle.get_result(polling_interval_sec=POLLING_SECONDS)
    mark("end")


@DBOS.workflow(name="short")
def short(label):
    for number in range(3):
        compute(number)
    mark(label)


@DBOS.step()
def die_once():
    if os.environ.get("BENCHMARK_DIE"):
        os._exit(0)
    mark("resumed")


@DBOS.workflow()
def long(count):
    mark("entered")
    for number in range(count):
        compute(number)
    die_once()


def _launch(at_once=PARALLEL):
    config = {"system_database_url": URL, "log_level": "ERROR", "application_version": "1"}
    DBOS(config={"name": "benchmark", **config})
    DBOS.launch()
    DBOS.register_queue("work", worker_concurrency=at_once, polling_interval_sec=POLLING_SECONDS)


def _one_run(workflow, count):
    _launch()
    loop(100)
    result = workflow(count)
    if asyncio.iscoroutine(result):
        asyncio.run(result)
    return rate(count)


def steps(count):
    return _one_run(timed_loop, count)


def items_gathered(count):
    return _one_run(gathered, count)


def items_in_children(count):
    return _one_run(shared_among_children, count)


def items_queued(count):
    return _one_run(queued_one_by_one, count)


def serve(at_once):
    _launch(at_once or None)
    mark("ready")
    time.sleep(3600)


def short_runs(count, at_once):
    with processes(command("dbos", "serve", at_once)):
        marks("ready")
        client = DBOSClient(system_database_url=URL)
        options = {"workflow_name": "short", "queue_name": "work"}
        for _ in range(32):
            client.enqueue(options, "warm")
        marks("warm", 32)
        began = time.time()
        for _ in range(count):
            client.enqueue(options, "done")
        return count / (marks("done", count)[-1] - began)


def run_and_die(count):
    os.environ["BENCHMARK_DIE"] = "1"
    _launch()
    long(count)


def resume(count):
    """From the workflow's first line, which leaves out how long DBOS takes to find the run."""
    with processes(command("dbos", "run_and_die", count)) as (first,):
        first.wait()
    _launch()
    return 1000 * (marks("resumed")[0] - marks("entered", 2)[-1])
