from argparse import ArgumentParser
from typing import Any

from ledger.common.text import listing
from ledger.errors import Invalid
from runs.client import queries
from runs.models import Run
from runs.models.states import State
from runs.search import history
from runs.search.filters import NEEDS, RunFilter
from runs.search.progress import progress_of
from runs.search.query import EVERYONE, FINDINGS, Search
from runs.serialization.plain import shown
from runsconsole.terminal.command import ConsoleCommand
from runsconsole.terminal.table import table

MAX_LIMIT = 10_000


class Command(ConsoleCommand):
    help = "List runs, the newest first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("q", nargs="?", metavar="TEXT", help="an id, a key, or text in a title, goal or input")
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
            self.answer(queries.listed(search, runs))
            return
        self.say(*_keys(search))
        if not runs:
            hint = "" if search.wanted.q else " `runsconsole start WORKFLOW` starts one."
            self.say(f"No run matches.{hint}")
            return
        progress = progress_of(runs)
        rows: list[tuple[str, ...]] = [
            (
                *(run.short_id, run.workflow, shown(run.heading, 50), run.state),
                f"{run.created_at:%Y-%m-%d %H:%M}",
                *(str(progress.get(run.ledger_id) or ""), shown(run.summary or run.goal, 80)),
            )
            for run in runs
        ]
        header: tuple[str, ...] = (
            "ID",
            "WORKFLOW",
            "TITLE",
            "STATE",
            "STARTED (UTC)",
            "ITEMS",
            "NOTE",
        )
        if matches := search.matches(runs):
            said = [shown(", ".join(map(str, matches[run.ledger_id])), 100) for run in runs]
            rows = [(*row, matched) for row, matched in zip(rows, said, strict=True)]
            header = (*header, "MATCHED")
        self.say(*table(header, rows))
        if search.total > len(runs):
            self.say(f"{len(runs):,} of {search.total:,} runs. --limit shows more.")


def _keys(search: Search) -> list[str]:
    """What became of each item and name that matches, as its page says it."""
    if not search.wanted.q:
        return []
    found = dict.fromkeys((h.kind, h.key, h.near) for h in search.hits if h.kind != "write")
    true, runs = [(kind, key) for kind, key, near in found if not near], Run.objects.all()
    histories = [
        history.of_item(key, runs) if kind == "item" else history.of_name(key, runs, None)
        for kind, key in true[:FINDINGS]
    ]
    lines = [each.sentence for each in histories if each]
    if more := true[FINDINGS:]:
        lines.append(f"These match too: {listing(key for _, key in more)}.")
    if near := [key for _, key, is_near in found if is_near]:
        lines.append(f"Only near: {listing(near)}.")
    if search.keys.too_many:
        lines.append("Too many keys are like it to list them. Give more of the key.")
    elif not search.hits:
        narrowed = " with these filters" if search.wanted.without("q").params() else ""
        lines.append(f"No item, once name or idempotency key matches{narrowed}.")
    return [*lines, ""] if lines else []
