"""The base of our commands: quick to start, safe to print, and with refusals in plain words."""

import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from approvals.roles import user_named
from ledger.errors import Refused
from runs.handoff.markdown import visible
from runs.system import disk


class ConsoleCommand(BaseCommand):
    # Django's checks would import every page before each command.
    requires_system_checks: Any = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }
    offers_json = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        if self.offers_json:
            parser.add_argument("--json", action="store_true", help="print JSON, for programs")
        return parser

    def execute(self, *args: Any, **options: Any) -> Any:
        self.wants_json = options.get("json", False)
        try:
            return super().execute(*args, **options)
        except Refused as refusal:
            raise CommandError(visible(refusal)) from refusal
        except OperationalError as error:
            why = disk.FULL if disk.caused(error) else f"The database failed: {visible(error)}"
            raise CommandError(why) from error

    def warn_if_disk_is_full(self) -> None:
        if disk.is_full():
            self.stderr.write(disk.FULL)

    def say(self, *lines: str) -> None:
        for line in lines:
            self.stdout.write(visible(line))
        self.stdout.flush()

    def answer(self, data: object, *lines: str) -> None:
        """Print the data with --json, and the lines without."""
        if self.wants_json:
            self.stdout.write(json.dumps(data, indent=2 if self.stdout.isatty() else None))
            self.stdout.flush()
        else:
            self.say(*lines)


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="ID", help="its id, the first 8 characters, or key:START_KEY"
    )


def add_user(parser: ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--as", dest="user", metavar="USER", required=required, help="the account that acts"
    )


def acting_user(options: dict[str, Any]) -> Any:
    return None if options["user"] is None else user_named(options["user"])
