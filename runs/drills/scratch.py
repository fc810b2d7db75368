"""Cuts this process off from the user's runs, broker, notices and jobs, for a while."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from asgiref.local import Local
from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, Error, connection, connections, transaction
from django.test.utils import override_settings

from ledger.common import clock
from ledger.models import Credential, OnceName
from runs.system import liveness
from runs.worker import sweep

_OURS = "runsconsole_"
_KEPT = ("runsconsole_role", "runsconsole_once_name", "runsconsole_credential")
_MOVE_RUNS = (
    liveness.notice_deaths,
    sweep.take_back_lapsed_leases,
    sweep.queue_due_runs,
    sweep.expire_approvals,
    sweep.end_overdue_runs,
    sweep.call_up_runs_whose_turn_has_come,
    sweep.tell_parents,
    sweep.wake_runs_that_wait_for_a_name,
    sweep.let_held_undos_go,
    sweep.tell_runs_of_undone_writes,
    sweep.resume_on_renewed_credentials,
)


@contextmanager
def quiet_engine() -> Iterator[Path]:
    """No broker, no notices, and only the jobs that move runs. Yields a temporary folder."""
    jobs = list(sweep.JOBS)
    with (
        tempfile.TemporaryDirectory(prefix="runsconsole-", ignore_cleanup_errors=True) as folder,
        override_settings(
            RUNSCONSOLE_NOTICES="",
            RUNSCONSOLE_USE_CELERY=False,
            # A sweep removes the lock files of dead workers, which are the real site's evidence.
            RUNSCONSOLE_LOCK_FOLDER=Path(folder) / "workers",
        ),
        clock.kept(),
    ):
        sweep.JOBS[:] = [each for each in jobs if each.do in _MOVE_RUNS]
        liveness.forget()
        try:
            yield Path(folder)
        finally:
            liveness.forget()
            sweep.JOBS[:] = jobs


@contextmanager
def scratch_database(folder: Path) -> Iterator[None]:
    """In every thread, the default database is an empty SQLite file with the project's tables."""
    handler: Any = connections
    options = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF",
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }
    config = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(folder / "scratch.sqlite3")}
    unflushed = {"OPTIONS": options, "DISPOSABLE": True}
    scratch = handler.configure_settings({DEFAULT_DB_ALIAS: config | unflushed})
    entered = _entered_credentials()
    before = handler.settings, handler._connections
    # A new store of connections, as other threads, such as the heartbeat, keep theirs open.
    handler.settings, handler._connections = before[0] | scratch, Local(thread_critical=True)
    try:
        _create_tables()
        Credential.objects.bulk_create(entered)
        yield
    finally:
        connections.close_all()
        handler.settings, handler._connections = before


def _entered_credentials() -> list[Credential]:
    """A drill needs no database of the project's, and must not make one."""
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return []
    try:
        return list(Credential.objects.all())
    except Error:
        return []


def _create_tables() -> None:
    """From the models: it is quicker, and a project's migrations may need its own server."""
    models = [each for each in apps.get_models() if each._meta.managed and not each._meta.proxy]
    for model in models:
        # A table of the project's that SQLite cannot hold fails the step that reads it, by name.
        excused = () if model._meta.db_table.startswith(_OURS) else (Exception,)
        with suppress(*excused), connection.schema_editor() as editor:
            editor.create_model(model)


def forget_runs() -> None:
    """Empty the scratch database of runs, so that no trial meets what another has left."""
    assert str(connection.settings_dict["NAME"]).endswith("scratch.sqlite3")
    with transaction.atomic(), connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            if table.startswith(_OURS) and table not in _KEPT:
                cursor.execute(f'DELETE FROM "{table}"')  # noqa: S608 - the names are our own
        # Freed and not deleted, or the next trial would send the keys that this one has used.
        OnceName.objects.not_free().update(state=OnceName.State.FREE)
    liveness.forget()
