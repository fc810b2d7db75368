from argparse import ArgumentParser
from typing import Any

from approvals import roles
from runs.access import grants
from runsconsole.terminal.command import ConsoleCommand


class Command(ConsoleCommand):
    help = "Give roles to an account that exists already."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("name", metavar="USER", help="the name that it logs in with")
        add("--role", action="append", required=True, choices=roles.ROLES, help="repeatable")
        add("--workflow", action="append", metavar="NAME", help="only for this one; repeatable")

    def handle(self, *args: Any, **options: Any) -> None:
        user = roles.user_named(options["name"])
        grants.give(user, options["role"], options["workflow"] or (), by=None)
        held = sorted(roles.grants_of(user))
        self.answer(
            [{"role": role, "workflow": workflow or None} for role, workflow in held],
            *(f"{options['name']}: {role} of {scope or 'every workflow'}" for role, scope in held),
        )
