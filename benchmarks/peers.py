"""Runs us and the peers in turns on the same work, and prints medians, spread and ratios."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

from benchmarks.cases import CASES, TARGETS, UNITS
from benchmarks.trial import LIMIT_SECONDS, command
from tests.support.servers import Postgres, Redis
from tests.support.site import Site

ROOT = Path(__file__).parents[1]


def find_temporal():
    """On PATH, or else from conda-forge, in a folder beside .venv."""
    own = ROOT / ".temporal" / "bin" / "temporal"
    if not shutil.which("temporal") and not own.exists() and shutil.which("micromamba"):
        install = ["create", "-q", "-y", "-p", own.parents[1], "-c", "conda-forge"]
        subprocess.run(["micromamba", *install, "temporalio-cli"], check=False)
    return shutil.which("temporal") or shutil.which(own)


def trial(postgres, redis, temporal, contestant):
    url = postgres.create_database(
        "trial", template="ours" if contestant[0] == "ours" else "template1"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(folder, database_url=url, redis_url=redis.create_database()) as site,
    ):
        extra = {"BENCHMARK_FOLDER": folder, "BENCHMARK_TEMPORAL": temporal or ""}
        done = subprocess.run(
            command(*contestant),
            cwd=ROOT,
            env=site.env | extra,
            capture_output=True,
            text=True,
            timeout=LIMIT_SECONDS + 60,
            check=False,
        )
    postgres.drop_database("trial")
    if done.returncode:
        sys.exit(f"{contestant} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def measure(case, rounds, run_trial, wanted):
    figures = defaultdict(list)
    for _ in range(rounds):
        for name, contestant in CASES[case].items():
            if wanted(contestant[0]):
                result = run_trial(contestant)
                parts = result.items() if isinstance(result, dict) else [("", result)]
                for part, value in parts:
                    figures[f"{name}: {part}" if part else name].append(value)
    return figures


def report(case, figures):
    """Prints one case, and returns whether it met all the targets that it has figures for."""
    print(f"\n{case}: {UNITS[case]}")
    medians = {name: statistics.median(values) for name, values in figures.items()}
    for name, values in figures.items():
        spread = f"{_number(min(values))} to {_number(max(values))}"
        print(f"  {name:36} {_number(medians[name]):>8}   {spread}")
    all_met = True
    for target in (each for each in TARGETS if each.case == case):
        try:
            value = target.figure(medians)
        except (KeyError, ValueError):  # an engine was left out
            continue
        verdict = ""
        if target.at_least or target.under:
            met = value >= target.at_least if target.at_least else value < target.under
            bound = f"at least {target.at_least}" if target.at_least else f"under {target.under}"
            verdict, all_met = f"{bound}: {'met' if met else 'MISSED'}", all_met and met
        print(f"  > {target.what:34} {value:8.2f}   {verdict}", flush=True)
    return all_met


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--engines", nargs="+", help="of ours, bare, dbos, langgraph, temporal")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    engines = options.engines or ["ours", "bare", "dbos", "langgraph", "temporal"]
    temporal = find_temporal() if "temporal" in engines else None
    if "temporal" in engines and not temporal:
        print("Temporal is left out: put `temporal` or `micromamba` on PATH.")
        engines.remove("temporal")
    packages = ", ".join(f"{name} {version(name)}" for name in ("dbos", "langgraph", "temporalio"))
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, fsync on; {packages}")
    print(f"The median of {options.rounds} rounds, then the lowest and the highest.")
    with (
        Postgres(fsync=True) as postgres,
        Redis() as redis,
        tempfile.TemporaryDirectory() as folder,
    ):
        with Site(folder, database_url=postgres.create_database("ours")) as site:
            site.cli("migrate")
        met = [
            report(
                case,
                measure(
                    case,
                    options.rounds,
                    lambda contestant: trial(postgres, redis, temporal, contestant),
                    engines.__contains__,
                ),
            )
            for case in options.cases
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
