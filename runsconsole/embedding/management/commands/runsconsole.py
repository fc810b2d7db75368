"""Our commands under one name, so that none meets a project's own `start` or `worker`."""

from argparse import REMAINDER, ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import (
    BaseCommand,
    CommandError,
    call_command,
    find_commands,
    load_command_class,
)

import runsconsole

# They serve the stand-alone site, with its own settings and database.
_STANDALONE_ONLY = {"demo", "up"}


def names() -> list[str]:
    folder = Path(runsconsole.__file__).parent / "management"
    return sorted(set(find_commands(str(folder))) - _STANDALONE_ONLY)


class Command(BaseCommand):
    help = "Run a command of Runs Console. `runsconsole COMMAND --help` shows its options."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="COMMAND", help=", ".join(names()))
        parser.add_argument("rest", nargs=REMAINDER, metavar="...", help="its arguments")

    def run_from_argv(self, argv: list[str]) -> None:
        if len(argv) > 2 and argv[2] in names():
            command = load_command_class("runsconsole", argv[2])
            command.run_from_argv([f"{argv[0]} {argv[1]}", *argv[2:]])
        else:
            super().run_from_argv(argv)

    def handle(self, *args: Any, **options: Any) -> None:
        """For `call_command`."""
        name = options["name"]
        if name in _STANDALONE_ONLY:
            raise CommandError(f"{name} serves the stand-alone site. Use runserver and a worker.")
        if name not in names():
            raise CommandError(f"There is no command {name!r}. There are: {', '.join(names())}.")
        streams = {stream: options[stream] for stream in ("stdout", "stderr") if stream in options}
        call_command(load_command_class("runsconsole", name), *options["rest"], **streams)
