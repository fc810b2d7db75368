from argparse import ArgumentParser
from typing import Any

from ledger.errors import Invalid, Refused
from runs.handoff import serializers
from runs.lifecycle.finders import find_run
from runs.models import Run
from runs.recovery import service
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Request
from runs.registry.inputs import parse_json
from runsconsole.terminal.command import ConsoleCommand, acting_user, add_run, add_user

_READ_BY = {
    "input": ("replace_input", "change_rule", "restart"),
    "result": ("confirm_effect", "override", "answer"),
}


def _refuse_unread(request: Request) -> None:
    """Or the run would go on without the value that the person believes it has."""
    service.check(request)
    for part, readers in _READ_BY.items():
        if getattr(request, part) is not None and request.action not in readers:
            also = ", answer" if part == "input" else ""
            raise Invalid(
                f"{request.action} does not read --{part}. These do: {', '.join(readers)}{also}."
            )


class Command(ConsoleCommand):
    help = "Take a recovery action or, at tier 3, ask a reviewer for it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_run(parser)
        parser.add_argument("action", metavar="ACTION", help=", ".join(ACTIONS))
        add_user(parser, required=False)
        add = parser.add_argument
        add("--reason", metavar="TEXT", default="", help="needed at tiers 2 and 3")
        add("--step", metavar="NAME", default="", help="the blocking one by default")
        add("--item", metavar="KEY", action="append", default=[], help="repeat for several")
        add("--input", metavar="JSON", help="the inputs, rules or budgets to change, by name")
        add("--result", metavar="JSON", help="a write's result, a step's, or an answer")
        add("--preview", action="store_true", help="say what it would do, and change nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        run, given, result = find_run(options["run"]), options["input"], options["result"]
        if options["action"] == "answer" and result is None:
            given, result = None, given
        request = Request(
            action=options["action"],
            reason=options["reason"],
            step=options["step"],
            items=tuple(options["item"]),
            input=None if given is None else parse_json(given, "--input"),
            result=result,
        )
        _refuse_unread(request)
        if options["preview"]:
            self._preview(run, request)
        elif options["user"] is None:
            raise Invalid("Say who takes the action, with --as USER.")
        else:
            self._report(service.recover(run.pk, request, acting_user(options)))

    def _preview(self, run: Run, request: Request) -> None:
        service.check(request)
        option = service.options(service.target(run, request.action), request)[request.action]
        if not option.available:
            raise Refused(f"{option.name} is not possible: {option.why_not}")
        parts = {"Kept": option.kept, "Redone": option.redone, "Lost": option.lost}
        self.answer(
            serializers.action(option),
            f"{option.label} (tier {option.tier}): {option.summary}",
            *(f"  {part}: {line}" for part, lines in parts.items() for line in lines),
            *(f"  {label}: {thing}" for label, thing in option.things),
            *(f"  Name one: --step {step!r} --item {item!r}" for step, item in option.choices),
            *(f"  It reads --{part}." for part in option.needs),
            f"Who: {option.who}",
            "This was a preview: nothing has changed.",
        )

    def _report(self, receipt: service.Receipt) -> None:
        approval = receipt.approval
        data = {
            "action": receipt.option.name,
            "tier": receipt.option.tier,
            "message": receipt.message,
            "run": serializers.run_brief(receipt.run),
            "approval": approval and serializers.approval(approval),
            "new_run": receipt.new_run and serializers.run_brief(receipt.new_run),
        }
        lines = [f"Next: runsconsole approve {approval.id} --as REVIEWER"] if approval else []
        self.answer(data, receipt.message, *lines)
