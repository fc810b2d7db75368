"""Whether a wake-up costs what has changed, and not what the run holds.

    .venv/bin/python -m benchmarks.wake_ups [--items N]

It starts its own PostgreSQL. It exits with 1 if one signal costs more statements among N waiting
items than among 100, or if a run with 50 results of 4 MB needs more memory to wake up than
it needed for its first pass.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

from tests.support.servers import Postgres
from tests.support.statements import counting_statements


def declare():
    from runsconsole import workflow

    @workflow("signals")
    def signals(run, size: int):
        run.each("Items", range(size), lambda item, number: item.wait_for(f"go {number}"))

    @workflow("export")
    def export(run):
        for _ in range(50):
            run.step("Page", lambda: os.urandom(2 * 2**20).hex())
        run.wait_for("go")


def one_pass():
    """Its statements, and its processor time in seconds."""
    from runs.engine import lease
    from runs.engine.executor import execute
    from runs.engine.passes import Pass
    from runs.system import liveness

    execution, began = Pass(lease.claim(liveness.worker_name())), time.thread_time()
    with counting_statements() as made:
        execute(execution)
    return made[0], time.thread_time() - began


def peak_of_one_pass():
    """The process's memory, in MB."""
    from runs import testing

    testing.work()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_a_new_process(work):
    from django.db import connection

    connection.close()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work).result()


def memory_stays_flat():
    from runsconsole import client

    run = client.start("export")
    first = in_a_new_process(peak_of_one_pass)
    client.signal(run, "go")
    woken = in_a_new_process(peak_of_one_pass)
    print(f"Peak memory: {first:.0f} MB in the first pass, {woken:.0f} MB on the wake-up.")
    return woken <= first


def statements_stay_flat(most):
    from runs.system import liveness
    from runsconsole import client

    print("| Items waiting | Worker | Statements | Worker's CPU, ms |\n|--:|---|--:|--:|")
    counts = defaultdict(set)
    for size in (100, most):
        run = client.start("signals", {"size": size})
        one_pass()
        for number, worker in enumerate(("The same", "Another")):
            if number:
                liveness.forget()
            client.signal(run, f"go {number}")
            statements, seconds = one_pass()
            counts[worker].add(statements)
            print(f"| {size:,} | {worker} | {statements} | {seconds * 1000:,.0f} |", flush=True)
    return all(len(each) == 1 for each in counts.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, default=10_000)
    most = parser.parse_args().items
    with Postgres() as server, tempfile.TemporaryDirectory() as home:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="runsconsole.settings",
            DATABASE_URL=server.create_database(),
            RUNSCONSOLE_HOME=home,
        )
        import django
        from django.core.management import call_command

        django.setup()
        call_command("migrate", verbosity=0)
        declare()
        return 0 if all([memory_stays_flat(), statements_stay_flat(most)]) else 1


if __name__ == "__main__":
    sys.exit(main())
