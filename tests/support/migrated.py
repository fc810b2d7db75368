"""Empty databases for tests to copy. Each is migrated once, and kept until a migration changes."""

import hashlib
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import django
from filelock import FileLock

from tests.support.site import Site

_ROOT = Path(__file__).parents[2]
_FOLDER = _ROOT / ".pytest_cache" / "databases"
_SOURCES = (
    "*/migrations/*.py",
    "ledger/fields.py",
    "ledger/postgres_indexes.py",
    "runsconsole/settings/__init__.py",
)


def sqlite_file():
    """Only to be read."""

    def make(path):
        with Site(path.parent) as site:
            site.cli("migrate", "--skip-checks")
            with (
                closing(sqlite3.connect(site.sqlite_file)) as source,
                closing(sqlite3.connect(path)) as copy,
            ):
                source.backup(copy)

    return _kept("sqlite3", sqlite3.sqlite_version, make)


def create_on(postgres, name):
    """Give the server a migrated database of this name."""
    pg_dump, pg_restore = map(postgres.program.with_name, ["pg_dump", "pg_restore"])

    def make(path):
        url = postgres.create_database()
        with Site(path.parent, database_url=url) as site:
            site.cli("migrate", "--skip-checks")
        subprocess.run([pg_dump, "--format=custom", f"--file={path}", url], check=True)

    dump = _kept("dump", subprocess.check_output([pg_dump, "--version"]), make)
    url = postgres.create_database(name)
    subprocess.run([pg_restore, "--single-transaction", f"--dbname={url}", dump], check=True)


def _kept(suffix, version, make):
    digest = hashlib.sha256(f"{django.__version__} {version}".encode())
    for source in sorted(each for pattern in _SOURCES for each in _ROOT.glob(pattern)):
        digest.update(source.name.encode() + source.read_bytes())
    path = _FOLDER / f"{digest.hexdigest()[:16]}.{suffix}"
    _FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(_FOLDER / f"{suffix}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=_FOLDER) as folder:
                make(made := Path(folder, path.name))
                made.rename(path)
    return path
