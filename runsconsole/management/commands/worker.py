from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ledger import conf
from ledger.errors import Refused
from runs.serving import serve


class Command(BaseCommand):
    help = "Run a worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--until-idle",
            action="store_true",
            help="Exit once no run is queued, running or retrying.",
        )
        parser.add_argument(
            "--concurrency", type=int, help="How many runs it advances at once (default 8)."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        concurrency = options["concurrency"]
        if concurrency is None:
            concurrency = int(conf.number("CONCURRENCY", 8))
        if concurrency < 1:
            raise CommandError("The concurrency must be 1 or more.")
        try:
            serve(concurrency, until_idle=options["until_idle"])
        except Refused as refusal:
            raise CommandError(refusal) from None
