from argparse import SUPPRESS, ArgumentParser
from typing import Any

from ledger.common.settings import conf
from ledger.common.text import counted
from ledger.errors import Invalid
from runs.registry import catalog, serving
from runsconsole.terminal.command import ConsoleCommand


class Command(ConsoleCommand):
    help = "Run a worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--until-idle", action="store_true", help="exit once no run is moving")
        add("--concurrency", metavar="N", type=int, help="runs it advances at once (default 8)")
        add(
            "--queue",
            metavar="NAME",
            action="append",
            default=[],
            help="a queue to serve, or '*' for all; may be repeated (default: default)",
        )
        # For `up` and `demo`, which hold the other end of standard input.
        add("--with-parent", action="store_true", help=SUPPRESS)

    def handle(self, *args: Any, **options: Any) -> None:
        from runs.worker import (
            entry_point,  # It imports the whole engine, which --help does not need.
        )

        concurrency = options["concurrency"]
        if concurrency is None:
            concurrency = int(conf.concurrency)
        if concurrency < 1:
            raise Invalid("The concurrency must be 1 or more.")

        def ready(name: str) -> None:
            workflows = sorted(catalog.load().keys() & serving.workflows())
            if options["verbosity"]:
                self.answer(
                    {
                        "worker": name,
                        "concurrency": concurrency,
                        "queues": list(serving.Serving.queues),
                        "workflows": workflows,
                    },
                    f"Worker {name} is ready, with {counted(len(workflows), 'workflow')} "
                    f"and room for {counted(concurrency, 'run')} at a time.",
                )

        entry_point.leave_first_place()
        if options["with_parent"]:
            entry_point.stop_when_input_closes()
        entry_point.serve(
            concurrency, queues=options["queue"], until_idle=options["until_idle"], ready=ready
        )
