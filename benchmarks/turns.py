"""Whether the ten-thousandth turn of `continue_as_new` costs what the tenth did.

    .venv/bin/python -m benchmarks.turns [--turns N] [--every N]

It starts its own PostgreSQL. Each turn takes one signal, writes its number to a table, and
continues. Two threads send the signals while the turns hand over: one to the start key, and the
other again, under the same ids, to the first run. It exits with 1 if a signal is lost or taken
twice, or if a late turn makes more statements than an early one. `--every N` is quicker:
away from the turns that are measured, only one in N takes a signal, and the others just continue.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from contextlib import nullcontext
from queue import SimpleQueue

from tests.support.servers import Postgres
from tests.support.statements import counting_statements

AROUND = 9
"""So many turns are taken together, as one alone is too noisy."""


def marks(turns):
    return 10, turns // 10, turns


def is_near_a_mark(turn, turns):
    return any(abs(turn - each) < 4 * AROUND for each in marks(turns))


def declare(turns, signalled, outboxes):
    from django.db import connection

    from runsconsole import workflow

    def note(number):
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO ticks (number) VALUES (%s)", [number])

    @workflow("clock")
    def clock(run, turn: int = 1):
        if turn in signalled:
            run.transaction("Note", note, run.wait_for("tick"))
        if turn + 1 in signalled:
            for outbox in outboxes:
                outbox.put(turn + 1)
            time.sleep(random.uniform(0, 0.004))  # So that they come before, during and after it.
        if turn < turns:
            run.continue_as_new(turn=turn + 1)

    return clock


def send(ref, outbox):
    from runsconsole import client

    while number := outbox.get():
        client.signal(ref, "tick", number, id=number)


def measure(turns, signalled):
    from django.db import connection

    from runs.engine import lease
    from runs.engine.executor import execute
    from runs.engine.passes import Pass
    from runs.system import liveness
    from runsconsole import client

    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE ticks (id serial, number integer)")
    outboxes = SimpleQueue(), SimpleQueue()
    first = client.start(declare(turns, signalled, outboxes), key="clock")
    client.signal(first, "tick", 1, id=1)
    pairs = zip(("key:clock", first), outboxes, strict=True)
    senders = [threading.Thread(target=send, args=pair, daemon=True) for pair in pairs]
    for each in senders:
        each.start()
    costs, done, worker = {}, 0, liveness.worker_name()
    while done < turns:
        with counting_statements() if is_near_a_mark(done + 1, turns) else nullcontext() as made:
            began, cpu = time.perf_counter(), time.thread_time()
            ended = (run := lease.claim(worker)) and execute(Pass(run)).ended_at
            spent = time.perf_counter() - began, time.thread_time() - cpu
        done += bool(ended)
        # One pass, as it found its signal waiting. The last turn does not continue.
        if ended and made and run.fence == 1 and done < turns:
            costs[done] = (*made, *spent)
        elif not run:
            time.sleep(0.001)
    for outbox, each in zip(outboxes, senders, strict=True):
        outbox.put(None)
        each.join()
    return costs


def report(turns, signalled, costs):
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("SELECT number FROM ticks ORDER BY id")
        taken = [number for (number,) in cursor.fetchall()]
        cursor.execute(
            "SELECT count(*), count(*) FILTER (WHERE s.at < r.created_at) "
            "FROM runsconsole_signal s JOIN runsconsole_run r USING (ledger_id)"
        )
        kept, passed_on = cursor.fetchone()
    counts = []
    print("| Around turn | Statements | Time, ms | Worker's CPU, ms |\n|---|--:|--:|--:|")
    for turn in marks(turns):
        nearest = sorted((abs(number - turn), cost) for number, cost in costs.items())[:AROUND]
        columns = zip(*(cost for _, cost in nearest), strict=True)
        statements, seconds, cpu = map(statistics.median_low, columns)
        counts.append(statements)
        print(f"| {turn:,} | {statements} | {seconds * 1000:.1f} | {cpu * 1000:.1f} |")
    lost, twice = len(signalled - set(taken)), len(taken) - len(set(taken))
    print(
        f"{2 * len(signalled) - 1:,} signals sent with {len(signalled):,} ids, {kept:,} kept, "
        f"{passed_on:,} passed on by a hand-over, {lost} lost, {twice} taken twice."
    )
    return taken == sorted(signalled) and kept == len(signalled) and counts[-1] <= counts[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument("--every", type=int, default=1)
    options = parser.parse_args()
    turns, every = options.turns, options.every
    signalled = {n for n in range(1, turns + 1) if n % every == 0 or is_near_a_mark(n, turns)}
    with Postgres(fsync=True) as server, tempfile.TemporaryDirectory() as home:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="runsconsole.settings",
            DATABASE_URL=server.create_database(),
            RUNSCONSOLE_HOME=home,
        )
        import django
        from django.core.management import call_command

        django.setup()
        call_command("migrate", verbosity=0)
        return 0 if report(turns, signalled, measure(turns, signalled)) else 1


if __name__ == "__main__":
    sys.exit(main())
