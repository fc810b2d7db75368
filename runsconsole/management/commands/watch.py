import json
import math
import shutil
import time
from argparse import ArgumentParser
from typing import Any

from ledger.errors import Refused
from runs.handoff.markdown import visible
from runs.lifecycle.finders import find_run
from runsconsole.terminal import progress
from runsconsole.terminal.command import ConsoleCommand, add_run


class Command(ConsoleCommand):
    help = "Follow a run with a progress bar, until it ends or needs a person."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_run(parser)
        add = parser.add_argument
        add("--to-end", action="store_true", help="keep watching while it waits for a person")
        add("--timeout", metavar="SECONDS", type=float, default=math.inf, help="then give up")

    def handle(self, *args: Any, **options: Any) -> None:
        run, last = find_run(options["run"]), None
        redraws = self.stdout.isatty() and not self.wants_json
        deadline = time.monotonic() + options["timeout"]
        for glance in progress.glances(run.pk, every=0.2 if redraws else 0.5):
            over = glance["ended"] or (progress.needs_person(glance) and not options["to_end"])
            late = time.monotonic() >= deadline
            if redraws:
                self._redraw(visible(progress.line(glance)), for_good=over or late)
            elif glance != last:
                self.say(json.dumps(glance) if self.wants_json else progress.line(glance))
            last = glance
            if over:
                break
            if late:
                raise Refused(f"After {options['timeout']:g} s the run is {glance['state']}.")
        if last and not last["ended"] and not self.wants_json:
            self.say(f"It needs a person: runsconsole show {last['id'][:8]}")

    def _redraw(self, line: str, *, for_good: bool) -> None:
        # A line that wrapped could not be drawn over.
        text = f"{line}\n" if for_good else line[: shutil.get_terminal_size().columns - 1]
        self.stdout.write(f"\r\x1b[K{text}", ending="")
        self.stdout.flush()
