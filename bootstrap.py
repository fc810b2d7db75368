#!/usr/bin/env python3
"""Set up .venv from the lock file, then run something in it. Needs only Python 3.11 or newer.

python3 bootstrap.py demo [OPTIONS]         the console, with example runs
python3 bootstrap.py shop [OPTIONS]         the example shop, with the console embedded
python3 bootstrap.py test [PYTEST OPTIONS]  the tests, on SQLite and then on PostgreSQL
python3 bootstrap.py lint                   ruff, mypy and import-linter
python3 bootstrap.py bench [OPTIONS]        the benchmark against DBOS, LangGraph and Temporal
python3 bootstrap.py kills [OPTIONS]        the kill test against those and CTRLRun
python3 bootstrap.py campaign [OPTIONS]     the fault campaign, on its own PostgreSQL and Redis
python3 bootstrap.py COMMAND [OPTIONS]      any other `runsconsole` command

Before the command, to use a second environment beside .venv:

--python INTERPRETER  a path, or a version such as 3.13; its environment is .venv-VERSION
--venv FOLDER         where the environment is kept instead
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PRIVATE_UV = ROOT / ".uv"
OLDEST_PYTHON = (3, 11)
OLDEST_UV = (0, 8)
NO_TESTS_SELECTED = 5
BENCHMARKS = {"bench": "benchmarks.peers", "kills": "benchmarks.kills"}
ALSO_NEEDS = {
    "demo": ("--extra", "demo", "--extra", "agents"),
    "bench": ("--group", "peers"),
    "kills": ("--group", "peers"),
    "shop": ("--group", "shop"),
}


def program(environment: Path, name: str) -> str:
    if os.name == "nt":
        return str(environment / "Scripts" / f"{name}.exe")
    return str(environment / "bin" / name)


def run(*command: str) -> int:
    return subprocess.run(command, cwd=ROOT, check=False).returncode


def is_usable_uv(path: str) -> bool:
    try:
        answer = subprocess.run([path, "--version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return tuple(map(int, re.findall(r"\d+", answer.stdout)[:2])) >= OLDEST_UV


def find_uv() -> str:
    private = program(PRIVATE_UV, "uv")
    for candidate in (private, shutil.which("uv")):
        if candidate and is_usable_uv(candidate):
            return candidate
    print(f"Installing uv into {PRIVATE_UV}", file=sys.stderr)
    install = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    if run(sys.executable, "-m", "venv", "--clear", str(PRIVATE_UV)) == 0:
        run(program(PRIVATE_UV, "python"), *install)
    else:
        # Debian and Ubuntu ship venv's pip separately; the system's own pip may still be there.
        run(sys.executable, *install, "--upgrade", "--target", str(PRIVATE_UV))
    if not is_usable_uv(private):
        sys.exit("Could not install uv, for the reason above. Fix that, or put uv on PATH.")
    return private


def take_options(arguments: list[str]) -> dict[str, str]:
    """Remove our own options from the front; those after the command belong to it."""
    options = {}
    while arguments and arguments[0].partition("=")[0] in {"--python", "--venv"}:
        name, _, value = arguments.pop(0).partition("=")
        if not (value or arguments):
            sys.exit(f"{name} needs a value.")
        options[name] = value or arguments.pop(0)
    return options


def find_python(wanted: str) -> str:
    if os.sep in wanted:
        wanted = str(Path(wanted).expanduser().absolute())
    command = [find_uv(), "python", "find", "--no-project", "--system", wanted]
    found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if found.returncode:
        sys.exit(f"There is no interpreter {wanted}. Install it, or give its path.")
    return found.stdout.strip()


def environment_for(python: str | None, folder: str | None) -> Path:
    if folder:
        return Path(folder).expanduser().absolute()
    if not python:
        return ROOT / ".venv"
    ask = "import sys; print(*sys.version_info[:2], sep='.')"
    return ROOT / f".venv-{subprocess.check_output([python, '-c', ask], text=True).strip()}"


def sync(venv: Path, python: str | None, *, dev: bool, more: Sequence[str]) -> None:
    os.environ["UV_PROJECT_ENVIRONMENT"] = str(venv)
    os.environ.pop("VIRTUAL_ENV", None)
    # Inexact, so that the packages that your own workflows need stay installed.
    command = [find_uv(), "sync", "--frozen", "--inexact"]
    command += ["--all-extras"] if dev else ["--no-dev"]
    command += more
    if Path(program(venv, "runsconsole")).exists():
        command += ["--quiet", *(["--python", python] if python else [])]
    else:
        command += ["--python", python or sys.executable]
        if sys.dont_write_bytecode:  # Else every command would compile Django afresh.
            command += ["--compile-bytecode"]
    if run(*command) != 0:
        sys.exit(f"Could not set up {venv}, for the reason above.")


def test(venv: Path, arguments: list[str]) -> int:
    # Much of the suite waits on other processes, so even two cores keep three workers busy.
    workers = "2" if (os.cpu_count() or 1) < 2 else "3"
    pytest = (program(venv, "pytest"), "-n", workers, "--dist", "worksteal", *arguments)
    on_sqlite = run(*pytest)
    if on_sqlite not in {0, 1}:  # Interrupted, misused or empty: a second pass would be too.
        return on_sqlite
    marker = "both_databases"
    if "-m" in arguments:
        marker += f" and ({arguments[arguments.index('-m') + 1]})"
    print("\nAgain on PostgreSQL: the tests marked both_databases", flush=True)
    on_postgres = run(*pytest, "--database=postgres", "-m", marker)
    return on_sqlite or (0 if on_postgres == NO_TESTS_SELECTED else on_postgres)


def lint(venv: Path) -> int:
    checks = [("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",)]
    failed = [" ".join(check) for check in checks if run(program(venv, check[0]), *check[1:])]
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"Runs Console needs Python 3.11 or newer; this is {sys.version.split()[0]}.")
    options = take_options(arguments)
    if not arguments or arguments[0] in {"-h", "--help"}:
        print(__doc__)
        return 0
    python = find_python(options["--python"]) if "--python" in options else None
    venv = environment_for(python, options.get("--venv"))
    dev = arguments[0] in {"test", "lint", "campaign", *BENCHMARKS}
    sync(venv, python, dev=dev, more=ALSO_NEEDS.get(arguments[0], ()))
    if arguments[0] in BENCHMARKS:
        return run(program(venv, "python"), "-m", BENCHMARKS[arguments[0]], *arguments[1:])
    if arguments[0] == "test":
        return test(venv, arguments[1:])
    if arguments[0] == "lint":
        return lint(venv)
    command = [program(venv, "runsconsole"), *arguments]
    if arguments[0] == "campaign":
        os.chdir(ROOT)
        command = [program(venv, "python"), "-m", *arguments]
    if arguments[0] == "shop":
        manage = str(ROOT / "examples" / "shop" / "manage.py")
        command = [program(venv, "python"), manage, "serve", *arguments[1:]]
    if os.name != "nt":
        # Become the command, so that signals sent to this process reach it.
        os.execv(command[0], command)  # noqa: S606
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
