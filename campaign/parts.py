"""Runs a campaign for each seed, each with a process and servers of its own."""

import json
import multiprocessing
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from campaign import director
from campaign.outcome import Outcome
from campaign.plans import Plan
from campaign.stage import open_stage


def run(plan: Plan, seeds: Iterable[int], jobs: int, results: Path) -> Iterator[Outcome]:
    """A seed that has passed, by its file in `results`, is not run again."""
    results.mkdir(parents=True, exist_ok=True)
    waiting = []
    for seed in seeds:
        file = _file(results, seed)
        if file.exists() and (kept := Outcome(**json.loads(file.read_text()))).passed:
            yield kept
        else:
            waiting.append(seed)
    if waiting:
        processes = multiprocessing.get_context("spawn")
        with processes.Pool(jobs, _end_only_when_told, maxtasksperchild=1) as pool:
            yield from pool.imap_unordered(partial(_run_one, plan, results), waiting)


def _file(results: Path, seed: int) -> Path:
    return results / f"seed-{seed}.json"


def _end_only_when_told() -> None:
    """Ctrl-C reaches the pool too, whose SIGTERM would then interrupt the clean-up."""
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))


def _run_one(plan: Plan, results: Path, seed: int) -> Outcome:
    folder = Path(tempfile.mkdtemp(prefix="runsconsole-campaign-"))
    with open_stage(folder) as stage:
        outcome = director.run(
            stage, plan, seed, lambda line: print(f"Seed {seed}, {line}", flush=True)
        )
    _file(results, seed).write_text(json.dumps(asdict(outcome), indent=1))
    if outcome.passed:
        shutil.rmtree(folder)
    else:
        print(f"Seed {seed}: the workers' log and the evidence are kept in {folder}", flush=True)
    return outcome
