"""What every engine's trial shares: marks in time across processes, and worker processes.

python -m benchmarks.trial ENGINE FUNCTION [ARGUMENT...]    prints the function's result as JSON
"""

import importlib
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

PARALLEL = 8
LIMIT_SECONDS = 900


def _log():
    return Path(os.environ["BENCHMARK_FOLDER"]) / "marks"


@cache
def _descriptor():
    return os.open(_log(), os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def mark(name):
    os.write(_descriptor(), f"{name} {time.time():.6f}\n".encode())


def marks(name, count=1):
    """Wait until the mark was made so many times, and return those times."""
    _descriptor()
    deadline = time.monotonic() + LIMIT_SECONDS
    while time.monotonic() < deadline:
        lines = _log().read_text().split("\n")[:-1]
        times = [float(line.split()[1]) for line in lines if line.startswith(f"{name} ")]
        if len(times) >= count:
            return sorted(times)
        time.sleep(0.05)
    raise TimeoutError(f"{name} was not marked {count} times.")


def rate(count):
    """Of the work between the marks "begin" and "end"."""
    return count / (marks("end")[-1] - marks("begin")[0])


def command(engine, function, *arguments):
    return [sys.executable, "-m", "benchmarks.trial", engine, function, *map(str, arguments)]


@contextmanager
def processes(*commands):
    started = [subprocess.Popen(each, stdout=sys.stderr) for each in commands]
    try:
        yield started
    finally:
        for process in started:
            process.kill()
            process.wait()


if __name__ == "__main__":
    engine, function, *arguments = sys.argv[1:]
    module = importlib.import_module(f"benchmarks.engines.{engine}")
    result = getattr(module, function)(*map(int, arguments))
    print(json.dumps(result), flush=True)
    os._exit(0)  # some engines leave threads behind
