from argparse import ArgumentParser
from typing import Any

from runs.inputs import parse_json
from runs.lookup import find_run
from runs.signalling import send_signal
from runsconsole.terminal.command import ConsoleCommand, acting_user, add_run, add_user


class Command(ConsoleCommand):
    help = "Deliver a signal to a run. It is kept until the run waits for it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_run(parser)
        parser.add_argument("name", metavar="NAME", help="as in run.wait_for(NAME)")
        parser.add_argument("--data", metavar="JSON", default="null", help="what wait_for returns")
        add_user(parser, required=False)

    def handle(self, *args: Any, **options: Any) -> None:
        run, name = find_run(options["run"]), options["name"]
        send_signal(run.pk, name, parse_json(options["data"], "--data"), user=acting_user(options))
        self.answer({"run": str(run.id), "signal": name}, f"Delivered {name} to the run {run.id}.")
