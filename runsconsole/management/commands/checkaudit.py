from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from ledger import chains
from ledger.text import counted
from runs.lookup import find_run
from runs.models import Run
from runsconsole.terminal.command import ConsoleCommand


class Command(ConsoleCommand):
    help = "Check the audit trail for edits, gaps and a cut-off end."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", nargs="?", help="check this run alone")
        parser.add_argument("--against", metavar="HEAD", help="a head that was printed earlier")

    def handle(self, *args: Any, **options: Any) -> None:
        report = _report(options["run"], options["against"])
        self.answer(report, *_in_words(report))
        if not report["intact"]:
            raise CommandError("The audit trail has been changed.")


def _report(run: str | None, against: str | None) -> dict[str, Any]:
    holds = None if against is None else chains.still_holds(against)
    head = None if run else chains.head()
    verdict = chains.check(find_run(run).ledger_id if run else None)
    runs = Run.objects.values_list("pk", flat=True)
    breaks = [
        {"run": str(runs.filter(ledger=each.ledger).first() or "") or None, **vars(each)}
        for each in verdict.breaks
    ]
    intact = not breaks and holds is not False
    return {
        "intact": intact,
        "runs": verdict.trails,
        "events": verdict.events,
        "breaks": breaks,
        "earlier_head_holds": holds,
        "head": head if intact else None,
    }


def _in_words(report: dict[str, Any]) -> list[str]:
    lines = [f"Checked {counted(report['events'], 'event')} of {counted(report['runs'], 'run')}."]
    for each in report["breaks"]:
        whose = f"Run {each['run']}" if each["run"] else f"Ledger {each['ledger']}"
        lines.append(f"{whose}: {each['message']}")
    if report["earlier_head_holds"] is False:
        lines.append("Events that the earlier head covered were rewritten or removed.")
    if report["intact"]:
        lines.append("The trail is intact.")
    if report["head"]:
        lines.append(f"Head: {report['head']}")
    return lines
