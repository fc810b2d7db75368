import stat

import pytest

ADD_VIEWER = ("adduser", "viewer", "--role", "viewer")


def refusal(site, *args, **env):
    result = site.cli(*args, check=False, env=env)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


def test_help_lists_our_commands_first_and_writes_nothing(blank_site):
    text = blank_site.cli("--help").stdout
    assert text.index("Add an account") < text.index("Django's commands") < text.index("dumpdata")
    assert not list(blank_site.home.iterdir())


def test_a_mistyped_command_gets_a_suggestion(blank_site):
    assert "Did you mean 'adduser'?" in refusal(blank_site, "addusr")


def test_simultaneous_first_starts_share_one_database_and_one_key(blank_site):
    code = "from django.conf import settings; print(settings.SECRET_KEY)"
    processes = [blank_site.spawn("shell", "-v0", "-c", code) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    key = blank_site.home / "secret_key"
    assert {process.log.read_text().strip() for process in processes} == {key.read_text()}
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    applied = blank_site.query("SELECT app, name FROM django_migrations")
    assert len(applied) == len(set(applied)) > 0


def test_the_embedded_database_catches_up_after_an_upgrade(site):
    site.query("DROP TABLE django_session")
    site.query("DELETE FROM django_migrations WHERE app = 'sessions'")
    site.cli(*ADD_VIEWER)
    assert site.query("SELECT count(*) FROM django_session") == [(0,)]


def test_a_damaged_database_is_named_and_left_as_it_is(blank_site):
    blank_site.sqlite_file.write_text("something else entirely")
    assert str(blank_site.sqlite_file) in refusal(blank_site, *ADD_VIEWER)
    assert blank_site.sqlite_file.read_text() == "something else entirely"


def test_postgres_is_not_migrated_unasked(blank_site, postgres):
    blank_site.env["DATABASE_URL"] = postgres.create_database()
    assert "runsconsole migrate" in refusal(blank_site, *ADD_VIEWER)
    assert blank_site.query("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_stopped_postgres_is_one_line_without_the_password(blank_site, postgres):
    url = postgres.url.replace("postgres@", "postgres:hunter2@")
    postgres.stop()
    line = refusal(blank_site, *ADD_VIEWER, DATABASE_URL=url)
    assert "Connection refused" in line
    assert "DATABASE_URL" in line
    assert "hunter2" not in line


@pytest.mark.parametrize("name", ["DATABASE_URL", "REDIS_URL"])
def test_a_bad_setting_is_named(blank_site, name):
    assert name in refusal(blank_site, *ADD_VIEWER, **{name: "nonsense"})
