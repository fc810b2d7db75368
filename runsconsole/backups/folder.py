"""A backup is a folder with the database, and with the data folder's uploads, which in stored
format 1 are not in the database. Keys stay out of it."""

import os
import shutil
import tempfile
from pathlib import Path
from types import ModuleType

from django.contrib.auth import get_user_model
from django.db import DatabaseError, connection

from ledger.common.folders import make_private
from ledger.common.settings import conf
from ledger.errors import Refused
from ledger.integrity import upgrade
from runs.maintenance import after_restore
from runs.models import Run
from runsconsole.backups import access, postgres, sqlite
from runsconsole.schema import prepare_database


def back_up(target: Path) -> None:
    """Workers may go on meanwhile. The folder appears under its name only once it is whole."""
    kind = _kind()
    if target.exists():
        raise Refused(f"{target} exists already. Name a new folder.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir(mode=0o700)
            kind.dump(draft / kind.FILE)
            _copy_uploads(conf.home, draft)
            for path in filter(Path.is_file, draft.rglob("*")):
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.rename(target)
    except OSError as error:
        raise Refused(f"The backup cannot be written to {target}: {error}.") from None


def restore(source: Path, *, replace: bool = False) -> after_restore.Marked:
    kind = _kind()
    if not (source / kind.FILE).is_file():
        raise Refused(
            f"{source} is no backup of a {connection.display_name} site: it has no {kind.FILE}."
        )
    after_restore.require_no_workers()
    if not replace and _holds_anything():
        raise Refused("The database is not empty. To lose what it holds, add --replace.")
    allowed = access.present()
    try:
        _copy_uploads(source, make_private(conf.home))
        kind.load(source / kind.FILE)
    except OSError as error:
        raise Refused(f"The backup cannot be restored: {error}.") from None
    with upgrade.trusting():
        prepare_database(may_migrate_server=True)
    access.limit_to(allowed)
    return after_restore.mark_restored()


def _kind() -> ModuleType:
    if not conf.standalone:
        raise Refused(
            "This database is your project's: back it up and restore it with your own tools, "
            "and run markrestored after a restore."
        )
    return sqlite if connection.vendor == "sqlite" else postgres


def _holds_anything() -> bool:
    try:
        tables = connection.introspection.table_names()
        models = [model for model in (Run, get_user_model()) if model._meta.db_table in tables]
        return any(model._default_manager.exists() for model in models)
    except DatabaseError:  # damaged, but perhaps not past saving
        return True


def _copy_uploads(source: Path, target: Path) -> None:
    if (source / "uploads").is_dir():
        shutil.copytree(source / "uploads", target / "uploads", dirs_exist_ok=True)
