"""How fast the console's pages answer with 100,000 runs, one of which has 100,000 items.

    .venv/bin/python -m benchmarks.console [--samples N]

It starts its own PostgreSQL, and requests each page through Django's whole stack, from the
middleware to the rendered HTML, without a socket. It exits with 1 if a page misses the target.
"""

import argparse
import hashlib
import importlib
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

TARGET_MS = 150


def pages(runs, items):
    """Each page's name, and a function that gives an address; it differs where it can."""
    pick = random.Random(1).randint

    def named(text):
        return uuid.UUID(hashlib.md5(text.encode()).hexdigest())

    big = f"/runs/{named('run1')}/"
    return {
        "inbox": lambda: "/",
        "inbox, mine": lambda: "/?owner=@me",
        "list": lambda: "/runs/",
        "list, a far page": lambda: f"/runs/?after={named(f'run{pick(100, runs)}')}",
        "list, state and workflow": lambda: "/runs/?state=blocked&workflow=refund",
        "list, cause, owner and time": lambda: "/runs/?cause=credential&owner=@me&since=14d",
        "search, an item's key": lambda: f"/runs/?q=INV-{pick(1, items)}",
        "search, a question": lambda: f"/runs/?q=was+invoice+{pick(items // 9, items)}+posted",
        "search, an idempotency key": lambda: f"/runs/?q={named(f'keyINV-{pick(1, items)}')}",
        "search, rare text in inputs": lambda: f"/runs/?q=upload-{pick(1, runs)}.csv",
        "search, text in every input": lambda: "/runs/?q=incoming",
        "search, no match": lambda: f"/runs/?q=nothing-{pick(1, runs)}",
        "filter, item key": lambda: f"/runs/?item=INV-{pick(1, items)}",
        "filter, input": lambda: f"/runs/?input=billing-{pick(1, 699)}@",
        "run page, a small run": lambda: f"/runs/{named(f'run{pick(2, runs)}')}/",
        "run page, the big run": lambda: big,
        "ledger, items": lambda: f"{big}ledger/?after={pick(1, items - 100)}",
        "ledger, writes": lambda: f"{big}ledger/?show=effects",
    }


def server_cpu(connection):
    """Seconds used by our backend and by finished parallel workers. Linux only; else 0."""

    def stat(pid):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()

    try:
        own = stat(connection.connection.info.backend_pid)
        ticks = own[11:13] + stat(own[1])[13:15]
    except OSError:
        return 0.0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(client, address, samples):
    """The median and 95th percentile, the mean CPU time of both processes, and the queries."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    def fetch():
        url, began = address(), time.perf_counter()
        response = client.get(url)
        assert response.status_code == 200, (url, response.status_code)
        return 1000 * (time.perf_counter() - began)

    with CaptureQueriesContext(connection) as queries:
        fetch()
    count, before = len(queries), time.process_time() + server_cpu(connection)
    times = [fetch() for _ in range(samples)]
    cpu = 1000 * (time.process_time() + server_cpu(connection) - before) / samples
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return statistics.median(times), p95, cpu, count


def prepare(runs, items):
    """Returns a client that is logged in as an operator."""
    import django

    django.setup()
    from django.contrib.auth import get_user_model
    from django.core.management import call_command
    from django.test import Client

    from approvals.roles import grant
    from benchmarks.console_data import load

    call_command("migrate", verbosity=0, skip_checks=True)
    operator = get_user_model().objects.create_user("operator")
    grant(operator, "operator")
    load(runs, items, operator.pk)
    importlib.import_module("runsconsole.wsgi")  # start as a web process does
    client = Client(SERVER_NAME="localhost")
    client.force_login(operator)
    return client


def report(client, options):
    print(f"{'Page':32}{'p50 ms':>8}{'p95 ms':>8}{'CPU ms':>8}{'queries':>9}")
    missed = False
    for name, address in pages(options.runs, options.items).items():
        p50, p95, cpu, queries = measure(client, address, options.samples)
        verdict = "" if p95 < TARGET_MS else f"  over {TARGET_MS} ms"
        missed |= bool(verdict)
        print(f"{name:32}{p50:8.0f}{p95:8.0f}{cpu:8.0f}{queries:9}{verdict}", flush=True)
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(missed)


def main():
    from tests.support.servers import Postgres

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--samples", type=int, default=60)
    options = parser.parse_args()
    with Postgres() as postgres, tempfile.TemporaryDirectory() as home:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="runsconsole.settings",
            DATABASE_URL=postgres.create_database(),
            RUNSCONSOLE_HOME=home,
        )
        print(f"Loading {options.runs:,} runs, one with {options.items:,} items.", flush=True)
        return report(prepare(options.runs, options.items), options)


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    sys.exit(main())
