"""The `runsconsole` command: our management commands, and Django's too."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import django
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, ManagementUtility, get_commands

from runsconsole.overview import overview, unknown_command

_HELP_FLAGS = {"-h", "--help"}
_MIGRATE_A_SERVER = {"demo", "up"}
_MANAGE_MIGRATIONS = {
    "restore",
    "dbshell",
    "makemigrations",
    "migrate",
    "showmigrations",
    "sqlmigrate",
}
_NEED_NO_DATABASE = {
    "check",
    "collectstatic",
    "compilemessages",
    "diffsettings",
    "findstatic",
    "init",
    "makemessages",
    "sendtestemail",
    "startapp",
    "startproject",
    "test",
}


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv) or ["help"]
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "runsconsole.settings")
    # Last on the path, so that a stray runs.py or celery.py here cannot hide the real one.
    sys.path.append(str(Path.cwd()))
    try:
        _run(arguments)
    except (CommandError, ImproperlyConfigured) as error:
        sys.exit(f"runsconsole: {error}")
    except BrokenPipeError:  # as in `runsconsole list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    command = arguments[0]
    if command in {"version", "--version"}:
        sys.stdout.write(f"Runs Console {version('runs-console')}\n")
        return

    wants_help = command == "help" or not _HELP_FLAGS.isdisjoint(arguments)
    if wants_help or command == "init":
        # Nothing is signed, and these should leave no data folder behind.
        os.environ.setdefault("RUNSCONSOLE_SECRET_KEY", "unused")
        os.environ.pop("RUNSCONSOLE_PRODUCTION", None)
    _set_up_django()
    if apps.is_installed("runsconsole.embedding"):
        # Another project's settings: its `start` is not ours, nor is its database ours to migrate.
        ManagementUtility(["django-admin", "runsconsole", *arguments]).execute()
        return

    if command in _HELP_FLAGS or arguments == ["help"]:
        sys.stdout.write(overview())
        return
    if command != "help" and command not in get_commands():
        raise CommandError(unknown_command(command))
    if not wants_help and command not in _NEED_NO_DATABASE:
        _ready_database(command)
    ManagementUtility(["runsconsole", *arguments]).execute()


def _set_up_django() -> None:
    """What it loads stays for good. Searching that for garbage took a third of a command's time."""
    gc.disable()
    try:
        django.setup()
    finally:
        gc.freeze()
        gc.enable()


def _ready_database(command: str) -> None:
    from runsconsole.schema import allow_long_transactions, prepare_database, reach_database

    if command in _MANAGE_MIGRATIONS:
        reach_database()
        allow_long_transactions()
    else:
        prepare_database(may_migrate_server=command in _MIGRATE_A_SERVER)
