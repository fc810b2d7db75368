import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db.utils import ConnectionHandler

from runsconsole.settings.database import postgres_settings, sqlite_settings


@pytest.fixture
def ask(django_db_blocker):
    def ask(config, statement):
        connection = ConnectionHandler({"default": config})["default"]
        with django_db_blocker.unblock(), connection.cursor() as cursor:
            (answer,) = cursor.execute(statement).fetchone()
        connection.close()
        return answer

    return ask


def test_sqlite_flushes_every_commit_to_its_log(ask, tmp_path):
    config = sqlite_settings(tmp_path / "db")
    assert ask(config, "PRAGMA journal_mode") == "wal"
    assert ask(config, "PRAGMA synchronous") == 2


def test_postgres_ends_a_transaction_left_idle_for_a_lease(ask, postgres, monkeypatch):
    monkeypatch.setenv("RUNSCONSOLE_LEASE_SECONDS", "1.5")
    config = postgres_settings(postgres.url + "?options=-c%20work_mem%3D5MB")
    assert ask(config, "SHOW idle_in_transaction_session_timeout") == "1500ms"
    assert ask(config, "SHOW jit") == "off"
    assert ask(config, "SHOW work_mem") == "5MB"


def test_behind_pgbouncer_nothing_rests_on_the_session(monkeypatch):
    monkeypatch.setenv("RUNSCONSOLE_PGBOUNCER", "1")
    config = postgres_settings("postgres:///runs")
    assert config["OPTIONS"]["prepare_threshold"] is None
    assert "options" not in config["OPTIONS"]
    assert config["DISABLE_SERVER_SIDE_CURSORS"]


@pytest.mark.parametrize("lease", ["soon", "0", "-1", "nan", "inf"])
def test_an_impossible_lease_is_refused(monkeypatch, lease):
    monkeypatch.setenv("RUNSCONSOLE_LEASE_SECONDS", lease)
    with pytest.raises(ImproperlyConfigured, match="RUNSCONSOLE_LEASE_SECONDS"):
        postgres_settings("postgres:///runs")


def test_static_files_are_served_without_collectstatic(client, db):
    response = client.get("/static/admin/css/base.css")
    assert response.status_code == 200
    assert b"body" in response.getvalue()
