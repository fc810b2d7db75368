"""Break real workers and servers on purpose, and check that the guarantees held."""

import argparse
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from campaign import parts, plans
from campaign.outcome import total
from tests.support.servers import MissingProgram


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bootstrap.py campaign", description=__doc__)
    size, count = parser.add_mutually_exclusive_group(), {"type": _count, "metavar": "N"}
    size.add_argument("--parts", **count, help="each has 300 faults over 30,000 effects")
    size.add_argument(
        "--without", choices=plans.SABOTAGE, help="take a safeguard out, to see the checker fail"
    )
    parser.add_argument("--seed", **count, default=1, help="of the first part; default 1")
    parser.add_argument("--jobs", **count, default=1, help="parts at a time; default 1")
    parser.add_argument(
        "--results", type=Path, metavar="FOLDER", help="keep parts here, and skip those that passed"
    )
    parser.add_argument("--minutes", type=float, metavar="N", help="deal nothing after these")
    options = parser.parse_args()
    if options.results and not options.parts:
        parser.error("--results goes with --parts")
    return options


def main() -> int:
    options = _options()
    plan = plans.PART if options.parts else plans.SABOTAGE.get(options.without, plans.SHORT)
    if options.minutes:
        plan = replace(plan, seconds=options.minutes * 60)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    seeds, done = range(options.seed, options.seed + (options.parts or 1)), []
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts.run(plan, seeds, options.jobs, options.results or Path(scratch)):
            done.append(part)
            if len(seeds) > 1:
                print(part.headline(), flush=True)
    outcome = total(done)
    print(outcome.report())
    return 0 if outcome.passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MissingProgram as missing:
        sys.exit(str(missing))
    except KeyboardInterrupt:
        sys.exit(130)
