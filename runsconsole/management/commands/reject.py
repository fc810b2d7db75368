from argparse import ArgumentParser
from typing import Any

from runs.recovery import decisions
from runsconsole.terminal.decisions import DecisionCommand


class Command(DecisionCommand):
    help = "Reject a request, as a reviewer."
    decide = staticmethod(decisions.reject)
    reason_help = "why; the run shows it"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--stop", action="store_true", help="stop the run, even if its agent could go on"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["stop"]:
            self.decide = decisions.reject_and_stop  # type: ignore[assignment]
        super().handle(*args, **options)
