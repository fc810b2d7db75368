from argparse import ArgumentParser
from typing import Any

from approvals import roles
from runs.access import totp
from runsconsole.terminal.command import ConsoleCommand


class Command(ConsoleCommand):
    help = "Reset a second factor that was lost, where no other admin can."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="USER", help="the name that it logs in with")

    def handle(self, *args: Any, **options: Any) -> None:
        name = options["name"]
        totp.reset(roles.user_named(name), by=None)
        self.answer({"name": name}, f"Reset the second factor of {name}, who can set up a new one.")
