"""The base of the commands that decide an approval."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from approvals import policy
from approvals.models import Approval
from runs.access import totp
from runs.handoff import serializers
from runs.models import Run
from runs.models.states import State
from runsconsole.terminal.command import ConsoleCommand, acting_user, add_user


class DecisionCommand(ConsoleCommand):
    decide: Callable[[str, Any, str], Approval]
    reason_help: str
    needs_reason = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("approval", metavar="APPROVAL_ID", help="as `show` prints it")
        add_user(parser)
        parser.add_argument(
            "--reason",
            metavar="TEXT",
            default="",
            required=self.needs_reason,
            help=self.reason_help,
        )
        parser.add_argument("--code", default="", help="of your second factor, if one is required")

    def handle(self, *args: Any, **options: Any) -> None:
        user = acting_user(options)
        with totp.vouching(user, options["code"]):
            approval = self.decide(options["approval"], user, options["reason"])
        run = Run.objects.get(ledger=approval.ledger_id)
        restarts = list(run.restarts.all()) if approval.action == "restart" else []
        self.answer(
            {
                "approval": serializers.approval(approval),
                "run": serializers.run_brief(run),
                "new_run": serializers.run_brief(restarts[0]) if restarts else None,
            },
            f"{approval.heading}. {policy.fate(approval)}",
            f"The run {run.id} is now {State(run.state).label.lower()}.",
            *(f"The new run is {new.id}." for new in restarts),
        )
