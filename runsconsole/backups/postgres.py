"""Dumps of PostgreSQL, made and loaded by its own programs."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from django.db import connection
from psycopg.conninfo import make_conninfo

from ledger.errors import Refused

FILE = "database.dump"
_PLAIN = ("--no-owner", "--no-privileges")
_PASSED_ON = ("dbname", "user", "host", "port", "service", "passfile", "connect_timeout")
_MARK = "RESET search_path; UPDATE runsconsole_run SET restored_at = clock_timestamp()"
_OTHERS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
      AND backend_type = 'client backend'
"""


def dump(target: Path) -> None:
    _run("pg_dump", "--format=custom", *_PLAIN, f"--file={target}", _database())


def load(source: Path) -> None:
    """One transaction: the database appears whole and with its runs marked, or not at all."""
    _require_unused()
    known = connection.introspection.django_table_names()
    tables = ", ".join(map(connection.ops.quote_name, [*known, "django_migrations"]))
    with tempfile.TemporaryDirectory() as folder:
        # A file, not a pipe: psql would commit the first half of a dump that is cut off.
        script = f"--file={folder}/restore.sql"
        _run("pg_restore", *_PLAIN, script, str(source))
        drop = f"--command=DROP TABLE IF EXISTS {tables} CASCADE"
        careful = ("--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1")
        _run("psql", *careful, _database(), drop, script, f"--command={_MARK}")
    connection.close()


def _require_unused() -> None:
    for _ in range(20):  # The connection of a process that has just ended lingers a moment.
        with connection.cursor() as cursor:
            cursor.execute(_OTHERS)
            if not cursor.fetchone()[0]:
                return
        time.sleep(0.1)
    raise Refused("The database is in use. Stop the console and every worker.")


def _database() -> str:
    """Without the password: anyone can read a process's arguments."""
    given = connection.get_connection_params().items()
    kept = {k: v for k, v in given if (k in _PASSED_ON or k.startswith("ssl")) and v}
    return f"--dbname={make_conninfo(**kept)}"


def _run(name: str, *arguments: str) -> None:
    major = connection.pg_version // 10_000  # type: ignore[attr-defined]
    program = shutil.which(name, path=f"/usr/lib/postgresql/{major}/bin") or shutil.which(name)
    if not program:
        raise Refused(f"{name} is not installed. Install the client of PostgreSQL {major}.")
    password = connection.settings_dict["PASSWORD"]
    done = subprocess.run(
        [program, "--no-password", *arguments],
        env={**os.environ, **({"PGPASSWORD": password} if password else {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise Refused(f"{name} failed, and nothing was changed: {done.stderr.strip()[-1000:]}")
