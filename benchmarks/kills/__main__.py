"""Kills us and each peer at the same writes, and counts at the receiver what became of them."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from benchmarks.kills.contestants import CONTESTANTS
from benchmarks.kills.plan import plan
from benchmarks.kills.trial import trial
from benchmarks.peers import find_temporal
from tests.support.servers import Postgres, Redis
from tests.support.site import Site

WRITES, KILLS = 312, 10
PACKAGES = ["dbos", "langgraph", "temporalio", "ctrlrun"]
ROW = "{:28} {:>5} {:>5} {:>13} {:>7} {:>7}   {}"
HEAD = ROW.format("", "Twice", "Lost", "For a person", "Gap, s", "All, s", "Twice, by kill")


def parse():
    engines, variants = {c.engine for c in CONTESTANTS}, {c.variant for c in CONTESTANTS}
    parser = argparse.ArgumentParser(prog="kills", description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=sorted(engines), default=engines)
    parser.add_argument("--variants", nargs="+", choices=sorted(variants), default=variants)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=30, help="seconds that a request may take")
    parser.add_argument("--late", type=float, default=25, help="seconds that a late one takes")
    parser.add_argument("--jobs", type=int, default=4, help="trials at a time")
    return parser.parse_args()


def measure(contestant, postgres, kills, timeout):
    database = postgres.create_database(f"{contestant.engine}_{contestant.variant}")
    with (
        Redis() as redis,
        tempfile.TemporaryDirectory() as folder,
        Site(folder, database_url=database, redis_url=redis.url) as site,
    ):
        return trial(contestant, site, kills, writes=WRITES, timeout=timeout)


def row(contestant, outcome, kills):
    counted, gap, seconds = outcome
    moments = {kill.invoice: kill.moment.value for kill in kills}
    causes = Counter(moments.get(invoice, "another write") for invoice in counted.twice)
    why = ", ".join(f"{cause}: {count}" for cause, count in sorted(causes.items()))
    return ROW.format(
        contestant.label, *map(len, counted), f"{gap:.1f}", round(seconds), why
    ).rstrip()


def main():
    options = parse()
    engines = set(options.engines)
    if "temporal" in engines and not find_temporal():
        print("Temporal is left out: put `temporal` or `micromamba` on PATH.")
        engines.remove("temporal")
    chosen = [c for c in CONTESTANTS if c.engine in engines and c.variant in options.variants]
    kills = plan(options.seed, WRITES, KILLS, options.late)
    print(*(f"{name} {version(name)}" for name in PACKAGES), sep=", ")
    print(f"{WRITES} writes, a timeout of {options.timeout:g} s, late by {options.late:g} s.")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Kills at:")
    print(*(f"{kill.invoice} ({kill.moment.value})" for kill in kills), sep=", ", end="\n\n")
    print(HEAD, flush=True)
    failed = False
    with Postgres(fsync=True) as postgres, ThreadPoolExecutor(options.jobs) as pool:
        trials = [pool.submit(measure, each, postgres, kills, options.timeout) for each in chosen]
        for contestant, future in zip(chosen, trials, strict=True):
            if error := future.exception():
                print(f"{contestant.label} gave no figures: {error}", flush=True)
                failed = True
                continue
            print(row(contestant, future.result(), kills), flush=True)
            counted = future.result().tally
            failed |= contestant.engine == "ours" and bool(counted.twice or counted.lost)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
