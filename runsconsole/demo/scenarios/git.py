"""Runs git in a folder."""

import os
import subprocess
from pathlib import Path

_SECONDS = 120


class GitError(Exception):
    """git is not installed, or it failed."""


def git(folder: Path | str, *arguments: str) -> str:
    # Inside a git hook, variables such as GIT_DIR would point every command at another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder)]
    try:
        done = subprocess.run(
            [*command, *arguments],
            capture_output=True,
            check=False,
            encoding="utf-8",
            errors="replace",
            env=environment,
            timeout=_SECONDS,
        )
    except FileNotFoundError:
        raise GitError("git is not installed.") from None
    if done.returncode:
        raise GitError(done.stderr.strip() or done.stdout.strip())
    return done.stdout.strip()


def commit(folder: Path, message: str, files: dict[str, str | None]) -> None:
    """For the examples' own repositories: write files, or remove those that are None."""
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "--quiet", "--initial-branch=main")
    for name, text in files.items():
        if text is None:
            (folder / name).unlink(missing_ok=True)
        else:
            (folder / name).write_text(text, encoding="utf-8")
    git(folder, "add", "--all")
    settings = ("user.name=Example", "user.email=example@example.org", "commit.gpgsign=false")
    options = [part for each in (*settings, "gc.auto=0") for part in ("-c", each)]
    git(folder, *options, "commit", "--quiet", "--no-verify", "--allow-empty", "-m", message)
