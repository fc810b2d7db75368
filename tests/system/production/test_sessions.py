"""Our transactions are flushed and READ COMMITTED, whatever the database's defaults."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from django.db import DatabaseError, connection, transaction
from django.db.utils import ConnectionHandler

from ledger import transactions
from runs.lifecycle.locking import locked
from runs.models import Run
from runsconsole.settings.database import postgres_settings
from tests.support import wait_until

LAX = ("synchronous_commit = off", "default_transaction_isolation = 'repeatable read'")
# A deferred trigger sees the settings with which its transaction commits.
WATCH = """
CREATE TABLE commits (name text, flush text, isolation text);
CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO commits VALUES (TG_TABLE_NAME, current_setting('synchronous_commit'),
    current_setting('transaction_isolation'));
  RETURN NULL;
END $$
"""
IN_TRANSACTIONS = ("audit_event", "admin_event", "approval", "signal", "role", "schedule")
ALONE = ("effect", "checkpoint", "item")
WORKFLOW = """
from runsconsole import effect, workflow

@effect("Pay", approval=True)
def pay(op): ...

@effect("Post")
def post(op, n): ...

@workflow("flow")
def flow(run):
    run.step("Read", lambda: 1)
    run.each("Items", [1, 2], lambda item, n: item.effect("Post", post, n), parallel=2)
    run.effect("Pay", pay)
    return run.wait_for("go")
"""
STORY = """
import json
from django.db import connection, transaction
from approvals.roles import user_named
from runs import testing
from runs.schedules import service
from runs.access import accounts
from runsconsole import client

accounts.add_account("reviewer", ["reviewer"], None)
service.add(service.Plan("yearly", "flow", "@yearly"), None)
run = client.start("flow", key="one")
testing.work()
client.decide(client.approvals()["approvals"][0], "approve", user=user_named("reviewer"))
client.signal(run, "go", 7)
testing.work()
with transaction.atomic(), connection.cursor() as cursor:
    cursor.execute(
        "SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')"
    )
    print(json.dumps([client.show(run)["result"], *cursor.fetchone()]))
"""


def test_on_shared_sessions_we_set_each_transaction_and_leave_the_others_alone(server_site):
    """As behind a pooler, so in a host project: the session is not ours to change."""
    site = server_site
    site.env["RUNSCONSOLE_PGBOUNCER"] = "1"
    site.write_workflows(WORKFLOW)
    site.query(WATCH)
    for table in (*IN_TRANSACTIONS, *ALONE):
        site.query(
            f"CREATE CONSTRAINT TRIGGER watch AFTER INSERT OR UPDATE ON runsconsole_{table} "
            "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION watch()"
        )
    for default in LAX:
        site.query(f"ALTER DATABASE {site.env['DATABASE_URL'].rpartition('/')[2]} SET {default}")

    assert json.loads(site.cli("shell", "-v0", "-c", STORY).stdout) == [7, "off", "repeatable read"]

    commits = site.query("SELECT DISTINCT substr(name, 13), flush, isolation FROM commits")
    assert {each[:2] for each in commits} == {(name, "on") for name in (*IN_TRANSACTIONS, *ALONE)}
    assert {level for name, _, level in commits if name in IN_TRANSACTIONS} == {"read committed"}
    assert "W005" in site.cli("check", "--database=default").stderr  # The server has fsync off.


@pytest.fixture
def lax_session(engine):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one writer, and no isolation levels.")
    with connection.cursor() as cursor:
        for default in LAX:
            cursor.execute(f"SET {default}")
    yield
    connection.close()


@pytest.mark.both_databases
def test_a_step_that_meets_another_change_to_its_run_commits_undisturbed(engine, lax_session):
    changed = threading.Event()

    def change_the_run():
        def holds_up_the_checkpoint():
            with connection.cursor() as cursor:
                cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
                return cursor.fetchone()[0]

        with locked(Run.objects.get().pk):
            Run.objects.update(goal="Another")
            changed.set()
            wait_until(holds_up_the_checkpoint)
        connection.close()

    def step():
        rivals.append(pool.submit(change_the_run))
        return changed.wait(60)

    rivals = []
    with ThreadPoolExecutor() as pool:
        run = engine.play(lambda run: run.step("Step", step))
    assert (run.state, [rival.result() for rival in rivals]) == ("completed", [None])


@pytest.mark.both_databases
def test_a_callers_transaction_keeps_its_isolation_and_is_flushed_with_ours(lax_session):
    with transaction.atomic(), connection.cursor() as cursor:
        with transactions.atomic():
            pass
        cursor.execute(
            "SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')"
        )
        assert cursor.fetchone() == ("on", "repeatable read")


@pytest.fixture
def shared_session(lax_session, settings, monkeypatch):
    """As in a host project or behind a pooler, where no option of ours sets the session up."""
    monkeypatch.setitem(connection.settings_dict, "OWN_SESSIONS", False)
    settings.RUNSCONSOLE_LEASE_SECONDS = 0.5

    def with_idle_limit(limit):
        with connection.cursor() as cursor:
            cursor.execute(f"SET idle_in_transaction_session_timeout = '{limit}'")

    return with_idle_limit


@pytest.mark.both_databases
def test_a_frozen_holder_of_a_runs_lock_loses_it_on_a_shared_session(engine, shared_session):
    def change_the_run():
        Run.objects.update(goal="Taken over")
        connection.close()

    def freeze_with_the_lock(pool):
        with locked(run.pk):
            pool.submit(change_the_run).result(60)

    run = engine.start(lambda run: 1)
    shared_session("0")
    with ThreadPoolExecutor() as pool, pytest.raises(DatabaseError):
        freeze_with_the_lock(pool)

    connection.close()
    assert Run.objects.get().goal == "Taken over"


@pytest.mark.both_databases
@pytest.mark.parametrize(("theirs", "ours"), [("0", "500ms"), ("1h", "1h")])
def test_the_idle_limit_is_for_our_transactions_alone(shared_session, theirs, ours):
    def limit_in(*blocks):
        with ExitStack() as stack, connection.cursor() as cursor:
            for block in blocks:
                stack.enter_context(block())
            return cursor.execute("SHOW idle_in_transaction_session_timeout").fetchone()[0]

    shared_session(theirs)

    assert limit_in(transactions.atomic) == ours
    assert limit_in(transaction.atomic, transactions.atomic) == limit_in() == theirs


def ask(config, blocker, *statements):
    session = ConnectionHandler({"default": config})["default"]
    with blocker.unblock(), session.cursor() as cursor:
        answers = [cursor.execute(statement).fetchone()[0] for statement in statements]
    session.close()
    return answers


@pytest.mark.parametrize(("default", "ours"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_the_sites_own_sessions_are_never_laxer(postgres, django_db_blocker, default, ours):
    config = postgres_settings(postgres.url)
    config["OPTIONS"]["options"] += (
        f" -c synchronous_commit={default} -c default_transaction_isolation=serializable"
    )
    shown = ask(config, django_db_blocker, "SHOW synchronous_commit", "SHOW transaction_isolation")
    assert shown == [ours, "read committed"]


def test_a_host_projects_sqlite_is_flushed_to_the_drive(tmp_path, django_db_blocker):
    config = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": tmp_path / "db",
        "OPTIONS": {"init_command": "PRAGMA synchronous=NORMAL"},
    }
    assert ask(config, django_db_blocker, "PRAGMA synchronous", "PRAGMA fullfsync") == [2, 1]
