"""One installation of Runs Console, driven from outside through real processes."""

import fcntl
import json
import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress
from pathlib import Path

import psycopg

from tests.support.environment import clean_environment

_GRACE_SECONDS = 3


class Site:
    """Embedded by default; on servers when given their URLs. Changes to `env` reach later calls."""

    def __init__(self, folder, *, database_url=None, redis_url=None):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        self.env = clean_environment() | {
            "RUNSCONSOLE_HOME": str(self.home),
            "PYTHONUNBUFFERED": "1",
            "PYTEST_ADDOPTS": "-p no:schemathesis -p no:langsmith_plugin",  # slow to load
            "no_proxy": "127.0.0.1,localhost",
        }
        # Without cached bytecode, each command takes over twice as long to start.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        if database_url:
            self.env["DATABASE_URL"] = database_url
        if redis_url:
            self.env["REDIS_URL"] = redis_url
        self.processes = []
        self._connection = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    @property
    def embedded(self):
        return "DATABASE_URL" not in self.env

    @property
    def sqlite_file(self):
        return self.home / "db.sqlite3"

    def cli(self, *args, check=True, input="", timeout=120, env=None):  # noqa: A002
        """Run a `runsconsole` command to its end."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with self._popen(args, env, text=True, **pipes) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            except BaseException as error:
                _kill_group(process)
                error.add_note("\n".join(process.communicate(timeout=30)))
                raise
        if check and process.returncode:
            raise AssertionError(f"{args} exited with {process.returncode}:\n{stdout}{stderr}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def spawn(self, *args, env=None):
        """Start a command in the background. Its output goes to the file `process.log`."""
        log = self.folder / f"{len(self.processes)}-{args[0]}.log"
        with log.open("wb") as file:
            process = self._popen(args, env, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        process.log = log
        self.processes.append(process)
        return process

    def write_workflows(self, source, module="site_workflows"):
        """Write a module for later commands to load. Writing it again is a deploy."""
        path = self.folder / f"{module}.py"
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        # Cached bytecode would pass for a rewrite of the same size within the same second.
        for cached in self.folder.glob(f"__pycache__/{module}.*"):
            cached.unlink()
        self.env["RUNSCONSOLE_WORKFLOWS"] = module
        return path

    def show(self, run_id):
        return json.loads(self.cli("show", run_id, "--json").stdout)

    def query(self, sql, params=()):
        """Run one statement, with %s placeholders on either database, and return its rows."""
        if self.embedded:
            sql = sql % (("?",) * len(params)) if params else sql
            with closing(
                sqlite3.connect(self.sqlite_file, timeout=60, isolation_level=None)
            ) as connection:
                return connection.execute(sql, params).fetchall()
        cursor = self._live_connection().execute(sql, params or None)
        return cursor.fetchall() if cursor.description else []

    def live_workers(self):
        """The names of the worker processes that exist now: each holds the lock on its file."""
        names = []
        for path in self.home.glob("workers/*.lock"):
            with suppress(FileNotFoundError), path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    names.append(path.stem)
        return names

    def logs(self):
        return "\n".join(
            f"--- {process.log.name} (pid {process.pid}, exit {process.poll()}) ---\n"
            + process.log.read_text(errors="replace")[-20_000:]
            for process in self.processes
        )

    def close(self):
        """End every spawned process, and the processes that they started."""
        for process in self.processes:
            process.terminate()
            process.send_signal(signal.SIGCONT)  # A test may have frozen it.
        deadline = time.monotonic() + _GRACE_SECONDS
        for process in self.processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
            _kill_group(process)
            process.wait()
        if self._connection:
            self._connection.close()

    def _live_connection(self):
        # Kept for cheap polling, and replaced when a test has restarted the server.
        if self._connection:
            with suppress(psycopg.OperationalError):
                self._connection.execute("")
                return self._connection
        url = self.env["DATABASE_URL"]  # It may be a pooler's, which keeps no prepared statement.
        self._connection = psycopg.connect(url, autocommit=True, prepare_threshold=None)
        return self._connection

    def _popen(self, args, env, **streams):
        return subprocess.Popen(
            [sys.executable, "-m", "runsconsole", *map(str, args)],
            cwd=self.folder,
            env=self.env | (env or {}),
            start_new_session=True,
            **streams,
        )


def _kill_group(process):
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
