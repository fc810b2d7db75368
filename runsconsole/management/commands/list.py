from argparse import ArgumentParser
from typing import Any

from ledger.errors import Invalid
from runs.handoff import serializers
from runs.models.states import State
from runs.search.filters import NEEDS, RunFilter
from runs.search.progress import progress_of
from runs.search.query import EVERYONE, Search
from runs.serialization.plain import shown
from runsconsole.terminal.command import ConsoleCommand
from runsconsole.terminal.table import table

MAX_LIMIT = 10_000


class Command(ConsoleCommand):
    help = "List runs, the newest first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("q", nargs="?", metavar="TEXT", help="an id, a key, or text in a goal or input")
        add("--state", help=", ".join(State.values))
        add("--workflow", metavar="NAME")
        add("--cause", help="why it stopped, such as credential or unknown_effect")
        add("--needs", choices=list(NEEDS), help="only runs that wait for one")
        add("--owner", metavar="USER")
        add("--item", metavar="KEY", help="only runs that hold this item")
        add("--since", metavar="TIME", help="a date, a time, or an age such as 24h")
        add("--until", metavar="TIME")
        add("--limit", metavar="N", type=int, default=50, help="default 50")

    def handle(self, *args: Any, **options: Any) -> None:
        if not 0 < options["limit"] <= MAX_LIMIT:
            raise Invalid(f"--limit lies between 1 and {MAX_LIMIT:,}.")
        self.warn_if_disk_is_full()
        search = Search(EVERYONE, RunFilter.parse(options))
        runs = list(
            search.runs.defer("input", "result").order_by("-created_at")[: options["limit"]]
        )
        if self.wants_json:
            self.answer([serializers.run_brief(run) for run in runs])
            return
        if not runs:
            self.say("No run matches. `runsconsole start WORKFLOW` starts one.")
            return
        progress = progress_of(runs)
        rows = [
            (
                *(run.short_id, run.workflow, shown(run.heading, 50), run.state),
                f"{run.created_at:%Y-%m-%d %H:%M}",
                *(str(progress.get(run.ledger_id) or ""), shown(run.summary or run.goal, 80)),
            )
            for run in runs
        ]
        header = ("ID", "WORKFLOW", "TITLE", "STATE", "STARTED (UTC)", "ITEMS", "NOTE")
        self.say(*table(header, rows))
        if search.total > len(runs):
            self.say(f"{len(runs):,} of {search.total:,} runs. --limit shows more.")
