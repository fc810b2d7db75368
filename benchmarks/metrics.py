"""How fast the metrics answer with 100,000 runs, 300,000 writes and 10,000 hand-offs.

    .venv/bin/python -m benchmarks.metrics [--samples N]

It uses the data and the method of `benchmarks.console`.
"""

import argparse
import os
import tempfile

from benchmarks.console import measure, prepare
from tests.support.servers import Postgres

TOKEN = "benchmark"
ADDRESSES = (
    "/metrics/",
    "/metrics/?period=30d",
    "/metrics/?period=30d&workflow=reconcile",
    "/metrics/prometheus",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--samples", type=int, default=30)
    samples = parser.parse_args().samples
    with Postgres() as postgres, tempfile.TemporaryDirectory() as home:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="runsconsole.settings",
            DATABASE_URL=postgres.create_database(),
            RUNSCONSOLE_HOME=home,
            RUNSCONSOLE_METRICS_TOKEN=TOKEN,
        )
        client = prepare(100_000, 100_000)
        client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
        add_pickups()
        print(f"{'Address':42}{'p50 ms':>8}{'p95 ms':>8}{'CPU ms':>8}{'queries':>9}")
        for address in ADDRESSES:
            p50, p95, cpu, queries = measure(client, lambda fixed=address: fixed, samples)
            print(f"{address:42}{p50:8.0f}{p95:8.0f}{cpu:8.0f}{queries:9}", flush=True)
        print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def add_pickups():
    from benchmarks.console_data import insert
    from runs.models import Pickup, Run

    each_tenth = f"{Run._meta.db_table} WHERE ledger_id % 10 = 0"
    insert(
        Pickup, each_tenth, run_id="id", since="created_at", at="created_at", seconds="ledger_id"
    )


if __name__ == "__main__":
    main()
