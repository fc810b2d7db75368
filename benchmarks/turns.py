"""Whether the ten-thousandth turn of `continue_as_new` costs what the tenth did.

    .venv/bin/python -m benchmarks.turns [--turns N]

It starts its own PostgreSQL. Each turn takes one signal, writes its number to a table, and continues.
Two threads send the signals meanwhile, each as soon as the turn before has written: one to the start
key, and the other again under the same id, to the first run. It exits with 1 if a signal is lost or
taken twice, or if a late turn makes more statements than an early one.
"""

import argparse
import os
import statistics
import sys
import tempfile
import threading
import time
from queue import SimpleQueue

from tests.support.servers import Postgres

AROUND = 9
"""So many turns are taken together, as one alone is too noisy."""


def count_statements():
    """Those of this thread, whether they go through Django or straight to libpq."""
    from django.db import connection

    from ledger import prepared

    made, mine = [0], threading.get_ident()

    def counting(send):
        def counted(*args, **kwargs):
            made[0] += threading.get_ident() == mine
            return send(*args, **kwargs)

        return counted

    connection.execute_wrappers.append(counting(lambda execute, *args: execute(*args)))
    prepared.SEND = counting(prepared.SEND)
    return made


def declare(turns, outboxes):
    from django.db import connection

    from runsconsole import workflow

    def note(number):
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO ticks (number) VALUES (%s)", [number])

    @workflow("clock")
    def clock(run, turn: int = 1):
        run.transaction("Note", note, run.wait_for("tick"))
        if turn < turns:
            for outbox in outboxes:
                outbox.put(turn + 1)
            run.continue_as_new(turn=turn + 1)

    return clock


def send(ref, outbox):
    from runsconsole import client

    while number := outbox.get():
        client.signal(ref, "tick", number, id=number)


def measure(turns):
    from django.db import connection

    from runs.engine import lease
    from runs.engine.executor import execute
    from runs.engine.passes import Pass
    from runs.system import liveness
    from runsconsole import client

    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE ticks (id serial, number integer)")
    outboxes = SimpleQueue(), SimpleQueue()
    first = client.start(declare(turns, outboxes), key="clock")
    client.signal(first, "tick", 1, id=1)
    pairs = zip(("key:clock", first), outboxes, strict=True)
    senders = [threading.Thread(target=send, args=pair, daemon=True) for pair in pairs]
    for each in senders:
        each.start()
    made, costs, worker = count_statements(), [], liveness.worker_name()
    while len(costs) < turns:
        made[0], began, cpu = 0, time.perf_counter(), time.thread_time()
        if not (run := lease.claim(worker)):
            time.sleep(0.001)
        elif execute(Pass(run)).ended_at:
            spent = time.perf_counter() - began, time.thread_time() - cpu
            costs.append((run.fence, made[0], *spent))
    for outbox, each in zip(outboxes, senders, strict=True):
        outbox.put(None)
        each.join()
    return costs


def report(costs):
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("SELECT number FROM ticks ORDER BY id")
        taken = [number for (number,) in cursor.fetchall()]
        cursor.execute(
            "SELECT count(*), count(*) FILTER (WHERE s.at < r.created_at) "
            "FROM runsconsole_signal s JOIN runsconsole_run r USING (ledger_id)"
        )
        kept, passed_on = cursor.fetchone()
    turns, counts = len(costs), []
    print("| Around turn | Statements | Time, ms | Worker's CPU, ms |\n|---|--:|--:|--:|")
    for turn in (10, turns // 10, turns):
        # The first pass of a turn, which found its signal waiting. The last turn does not continue.
        first_passes = [(abs(n - turn), c) for n, c in enumerate(costs[:-1], 1) if c[0] == 1]
        near = [cost for _, cost in sorted(first_passes)[:AROUND]]
        _, statements, seconds, cpu = map(statistics.median_low, zip(*near, strict=True))
        counts.append(statements)
        print(f"| {turn:,} | {statements} | {seconds * 1000:.1f} | {cpu * 1000:.1f} |")
    lost, twice = turns - len(set(taken)), len(taken) - len(set(taken))
    print(
        f"{2 * turns - 1:,} signals sent with {turns:,} ids, {kept:,} kept, {passed_on:,} passed "
        f"on by a hand-over, {lost} lost, {twice} taken twice."
    )
    return taken == list(range(1, turns + 1)) and kept == turns and counts[-1] <= counts[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=10_000)
    turns = parser.parse_args().turns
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
        return 0 if report(measure(turns)) else 1


if __name__ == "__main__":
    sys.exit(main())
