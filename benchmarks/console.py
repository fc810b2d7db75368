"""How fast the console's pages answer among 100,000 runs and 1,000,000 items.

    .venv/bin/python -m benchmarks.console [--samples N] [--only TEXT] [--keep FOLDER]

It starts its own PostgreSQL, and requests each page through Django's whole stack, from the
middleware to the rendered HTML, without a socket. It exits with 1 if a page misses the target.
"""

import argparse
import importlib
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

TARGET_MS = 150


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


def measure(client, token, address, samples):
    """The median and 95th percentile, the mean CPU time of both processes, and the queries."""
    from django.db import connection

    from tests.support.statements import capturing_queries

    def fetch():
        url, began = address(), time.perf_counter()
        response = client.get(url, headers={"Authorization": f"Bearer {token}"})
        assert response.status_code == 200, (url, response.status_code)
        return 1000 * (time.perf_counter() - began)

    with capturing_queries() as queries:
        fetch()
    count, before = len(queries), time.process_time() + server_cpu(connection)
    times = [fetch() for _ in range(samples)]
    cpu = 1000 * (time.process_time() + server_cpu(connection) - before) / samples
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return statistics.median(times), p95, cpu, count


def prepare(runs, items):
    """Returns a client that is logged in as an operator, and a token for the API and Prometheus."""
    import django

    django.setup()
    from django.conf import settings
    from django.contrib.auth import get_user_model
    from django.core.management import call_command
    from django.test import Client

    from approvals.roles import grant
    from benchmarks import console_extras
    from benchmarks.console_data import catch_up, load
    from runs.access import tokens
    from runs.models import Run, Schedule

    call_command("migrate", verbosity=0, skip_checks=True)
    operator, _ = get_user_model().objects.update_or_create(
        username="operator", defaults={"is_staff": True}
    )
    grant(operator, "operator", "admin")
    if not Run.objects.exists():
        print(f"Loading {runs:,} runs and {items:,} items.", flush=True)
        load(runs, items, operator.pk)
    if not Schedule.objects.exists():
        console_extras.load(operator.pk)
    catch_up()
    settings.ROOT_URLCONF = "benchmarks.console_pages"
    settings.RUNSCONSOLE_METRICS_TOKEN = token = tokens.issue(operator)[1]
    importlib.import_module("runsconsole.wsgi")  # start as a web process does
    client = Client(SERVER_NAME="localhost")
    client.force_login(operator)
    return client, token


def is_complete(text):
    """Whether the search finds just the keys that a plain reading of all of them finds."""
    from ledger.models import Item
    from runs.search.filters import RunFilter
    from runs.search.query import EVERYONE, Search

    hits = Search(EVERYONE, RunFilter(q=text)).hits
    found = {hit.key: not hit.near for hit in hits if hit.kind == "item"}
    number = re.search("[1-9][0-9]*", text)[0]
    keys = Item.objects.filter(key__contains=number)  # No index serves this.
    numbers = {key: re.findall("[1-9][0-9]*", key) for key in keys.values_list("key", flat=True)}
    print(f"{text!r}: {sum(found.values())} of the items match, {len(found)} with those near.")
    return found == {key: number in own for key, own in numbers.items()}


def report(client, token, options):
    from benchmarks.console_extras import working
    from benchmarks.console_pages import BARE, pages, pages_while_working

    texts = ("4712", "004713", "was invoice 4714 posted?", "4715", "398", "654321")
    missed = not options.only and not all(map(is_complete, texts))
    if missed:
        print("That answer is wrong.")
    print(f"{'Page':36}{'p50 ms':>8}{'p95 ms':>8}{'CPU ms':>8}{'queries':>9}")
    for scene, every in ((nullcontext, pages), (working, pages_while_working)):
        addresses = every(options.runs, options.items)
        chosen = [name for name in addresses if name == BARE or options.only in name]
        with scene() if chosen else nullcontext():
            for name in chosen:
                p50, p95, cpu, queries = measure(client, token, addresses[name], options.samples)
                verdict = "" if p95 < TARGET_MS else f"  over {TARGET_MS} ms"
                missed |= bool(verdict)
                print(f"{name:36}{p50:8.0f}{p95:8.0f}{cpu:8.0f}{queries:9}{verdict}", flush=True)
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(missed)


@contextmanager
def database(kept):
    """Its URL. A server in a folder that is kept is stopped at the end, and not deleted."""
    from tests.support.servers import Postgres

    server = Postgres()
    if kept:
        if kept.exists():
            server.folder.rmdir()
        else:
            shutil.move(server.folder, kept)
        server.folder, server.log = kept.resolve(), kept / "server.log"
    try:
        yield server.start().url
    finally:
        server.stop() if kept else server.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--samples", type=int, default=25)
    parser.add_argument("--only", default="", help="the pages whose name holds this text")
    parser.add_argument("--keep", type=Path, help="a folder to fill once, and to reuse")
    parser.add_argument("--database", help="or use this scratch database's URL in the same way")
    options = parser.parse_args()
    with ExitStack() as stack:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="runsconsole.settings",
            DATABASE_URL=options.database or stack.enter_context(database(options.keep)),
            RUNSCONSOLE_HOME=stack.enter_context(tempfile.TemporaryDirectory()),
        )
        return report(*prepare(options.runs, options.items), options)


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    sys.exit(main())
