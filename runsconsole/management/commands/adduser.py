import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError

from approvals.roles import ROLES
from runs.access.accounts import add_account, check_new_name
from runsconsole.terminal.command import ConsoleCommand


class Command(ConsoleCommand):
    help = "Add an account with one or more roles."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the name to log in with")
        parser.add_argument(
            "--role", action="append", required=True, choices=ROLES, help="repeat for several"
        )
        parser.add_argument(
            "--workflow", action="append", help="limit the roles to it; repeat for several"
        )
        parser.add_argument(
            "--password-stdin", action="store_true", help="read the password from standard input"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        name, roles = options["name"], list(dict.fromkeys(options["role"]))
        try:
            check_new_name(name)  # Before anyone is made to type a password.
            password = _read_password(options["password_stdin"])
            add_account(name, roles, password, options["workflow"] or ())
        except ValidationError as error:
            raise CommandError(f"Cannot add {name!r}. {' '.join(error.messages)}") from error
        limit = f" of {', '.join(options['workflow'])}" if options["workflow"] else ""
        lines = [f"Added {name} as {', '.join(roles)}{limit}."]
        if password is None:
            lines.append(f"It has no password yet: run `runsconsole changepassword {name}`.")
        self.answer({"name": name, "roles": roles, "has_password": password is not None}, *lines)


def _read_password(from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin or not sys.stdin.isatty():
        return None
    try:
        password, repeated = getpass("Password: "), getpass("Password (again): ")
    except EOFError:
        raise ValidationError("No password was typed.") from None
    if password != repeated:
        raise ValidationError("The two passwords differ.")
    return password
