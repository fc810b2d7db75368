import sqlite3
from contextlib import closing

import pytest
from django.db import connection

from ledger.common import clock
from runs.authoring.workflows import registry
from runs.engine import failures
from runs.engine.calls.each import items
from runs.engine.passes import Pass
from runs.worker import sweep
from tests.support.fixtures.engine import Killed
from tests.system.generated.story import Story

# No program has a schedule, a notice, a credential or a limit, and nobody searches or counts.
IDLE_JOBS = {
    *("fire_schedules", "send_notices", "forget_old_notices", "end_overdue_runs"),
    *("work_in_background", "forget_old_previews", "prune_in_background", "expire_approvals"),
    *("call_up_runs_whose_turn_has_come", "resume_on_renewed_credentials"),
    *("wake_runs_that_wait_for_a_name", "tell_runs_of_undone_writes"),
    *("catch_up", "tidy", "start_if_due"),
}


@pytest.fixture
def tell(engine, monkeypatch):
    """Tells the story of a seed on an empty database, and returns it."""
    if connection.vendor != "sqlite":
        pytest.skip("Each story begins with a copy of an empty SQLite database.")
    jobs = [each for each in sweep.JOBS if each.do.__name__ not in IDLE_JOBS]
    monkeypatch.setattr(sweep, "JOBS", jobs)
    database, known = connection.connection, dict(registry)

    def tell(seed, kind=Story):
        story = kind(engine, seed)
        try:
            with pytest.MonkeyPatch.context() as patch, clock.kept():
                patch.setattr(Pass, "watchers", [story.fleet.watch])
                patch.setattr(items, "threading", story.scheduler)
                # A kill ends the threads of parallel items too.
                patch.setattr(failures, "is_shutdown", lambda error: isinstance(error, Killed))
                story.tell()
        except BaseException as error:
            error.add_note(str(story))
            raise
        finally:
            empty.backup(connection.connection)
            registry.clear()
            registry.update(known)
        return story

    with closing(sqlite3.connect(":memory:")) as empty:
        database.backup(empty)
        yield tell
    connection.close()
