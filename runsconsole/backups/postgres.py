"""Dumps of PostgreSQL, made and loaded by its own programs."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from django.db import connection
from psycopg.conninfo import make_conninfo

from ledger.errors import Refused

FILE = "database.dump"
DEBIAN = Path("/usr/lib/postgresql")
NEWEST_KNOWN_CLIENT = 18
"""A dump need not load on a server older than its client. Up to this client, `load` sees to it."""
_SETTING = re.compile(rb"SET (\w+) = .*;\s*")
_PLAIN = ("--no-owner", "--no-privileges")
_PASSED_ON = ("dbname", "user", "host", "port", "service", "passfile", "connect_timeout")
_MARK = "RESET search_path; UPDATE runsconsole_run SET restored_at = clock_timestamp()"
_OTHERS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
      AND backend_type = 'client backend'
"""


def dump(target: Path) -> None:
    program = _programs("pg_dump")[0]
    client, server = _version(program), _server_version()
    if client > max(server, NEWEST_KNOWN_CLIENT):
        raise Refused(
            f"A backup by pg_dump {client} might not restore on PostgreSQL {server}, so none was "
            f"made. Install the client of PostgreSQL {server}."
        )
    _run(program, "--format=custom", *_PLAIN, f"--file={target}", _database())


def load(source: Path) -> None:
    """One transaction: the database appears whole and with its runs marked, or not at all."""
    _require_unused()
    known = connection.introspection.django_table_names()
    tables = ", ".join(map(connection.ops.quote_name, [*known, "django_migrations"]))
    with tempfile.TemporaryDirectory() as folder:
        # A file, not a pipe: psql would commit the first half of a dump that is cut off.
        written, script = Path(folder, "written.sql"), Path(folder, "restore.sql")
        reader = _reader_of(source)
        # Only its owner may comment on an extension, and an admin may have added pg_trgm.
        _run(reader, *_PLAIN, "--no-comments", f"--file={written}", str(source))
        _fit_to_server(written, script)
        drop = f"--command=DROP TABLE IF EXISTS {tables} CASCADE"
        careful = ("--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1")
        # A script may hold commands that only the psql of its own release knows.
        psql = shutil.which("psql", path=Path(reader).parent) or _programs("psql")[0]
        _run(psql, *careful, _database(), drop, f"--file={script}", f"--command={_MARK}")
    connection.close()


def _reader_of(source: Path) -> str:
    """The server's own pg_restore cannot read what a newer pg_dump wrote."""
    *preferred, last = _programs("pg_restore")
    for program in preferred:
        with suppress(Refused):
            _run(program, "--list", str(source))
            return program
    return last


def _fit_to_server(written: Path, script: Path) -> None:
    """A script first resets the settings that its client knows. The server may lack some."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT lower(name) FROM pg_settings")
        known = {name.encode() for (name,) in cursor}
    with written.open("rb") as lines, script.open("wb") as fitted:
        for line in lines:
            setting = _SETTING.fullmatch(line)
            if not setting or setting[1] in known:
                fitted.write(line)
            if line.startswith(b"-- Name: "):  # The first object. From here on, lines may be data.
                break
        shutil.copyfileobj(lines, fitted)
    written.unlink()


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


def _server_version() -> int:
    return int(connection.pg_version // 10_000)  # type: ignore[attr-defined]


def _programs(name: str) -> list[str]:
    """The one of the server's version first."""
    major = _server_version()
    found = [shutil.which(name, path=DEBIAN / str(major) / "bin"), shutil.which(name)]
    if not any(found):
        raise Refused(f"{name} is not installed. Install the client of PostgreSQL {major}.")
    return [program for program in found if program]


def _version(program: str) -> int:
    said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    if not (number := re.search(r"\(PostgreSQL\) (\d+)", said.stdout)):
        raise Refused(f"{program} does not tell its version: {said.stderr.strip()[-1000:]}")
    return int(number[1])


def _run(program: str, *arguments: str) -> None:
    password = connection.settings_dict["PASSWORD"]
    done = subprocess.run(
        [program, "--no-password", *arguments],
        env={**os.environ, **({"PGPASSWORD": password} if password else {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        name = Path(program).name
        raise Refused(f"{name} failed, and nothing was changed: {done.stderr.strip()[-1000:]}")
