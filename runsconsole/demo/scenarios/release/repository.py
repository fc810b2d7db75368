"""Reads a git repository, and tests a commit in a copy of its own."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass

from runsconsole import step
from runsconsole.demo.scenarios.git import git

TEST_SECONDS = 600
MAX_OUTPUT = 10_000


@dataclass(frozen=True)
class Evidence:
    passed: bool
    output: str


def head_of(repository: str, branch: str) -> str:
    return git(repository, "show-ref", "--verify", "--hash", f"refs/heads/{branch}")


def changes_between(repository: str, previous: str, commit: str) -> list[str]:
    options = ("--reverse", "--no-merges", "--format=%s", "--end-of-options")
    return git(repository, "log", *options, f"{previous}..{commit}").splitlines()


@step(timeout=TEST_SECONDS + 300, attempts=2)
def run_tests(repository: str, commit: str) -> Evidence:
    with tempfile.TemporaryDirectory() as copy:
        git(repository, "clone", "--quiet", "--no-checkout", ".", copy)
        git(copy, "checkout", "--quiet", commit)
        done = subprocess.run(
            [sys.executable, "-S", "-m", "unittest", "--verbose"],
            capture_output=True,
            check=False,
            cwd=copy,
            encoding="utf-8",
            errors="replace",
            env={},  # The worker's environment may hold credentials.
            timeout=TEST_SECONDS,
        )
    return Evidence(done.returncode == 0, done.stderr[-MAX_OUTPUT:])
