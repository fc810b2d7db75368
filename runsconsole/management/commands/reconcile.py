import time
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.core.management import CommandError

from ledger.common.text import counted
from ledger.errors import Invalid, Refused
from runs.lifecycle.finders import find_run
from runs.models import Reconciliation
from runs.reconciliation import jobs, report, service
from runs.registry import catalog
from runs.search.filters import check_text, moment
from runsconsole.terminal.command import ConsoleCommand, acting_user, add_user
from runsconsole.terminal.table import table

DIFFERS, INCOMPLETE = 1, 3
PROGRESS_SECONDS = 2


class Command(ConsoleCommand):
    help = "Ask the lookups whether the receivers agree with the ledger. It sends no write."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("run", nargs="?", metavar="ID", help="check the writes of this run and its children")
        add("--effect", metavar="LABEL", default="", help="by default, every effect")
        add("--since", metavar="TIME", default="", help="a date, a time, or an age such as 24h")
        add("--until", metavar="TIME", default="", help="by default, now")
        add_user(parser, required=False)

    def handle(self, *args: Any, **options: Any) -> None:
        catalog.load()
        job, user = _start(options), acting_user(options)
        said_at = time.monotonic()
        try:
            for _ in jobs.follow(job):
                if not job.ended_at and time.monotonic() - said_at >= PROGRESS_SECONDS:
                    self.stderr.write(job.outcome, style_func=str)
                    said_at = time.monotonic()
        except KeyboardInterrupt:
            with suppress(Refused):
                service.stop(job, user)
            job.refresh_from_db()
        found = _report(job)
        self.answer(found, *_in_words(job, found))
        if still := job.entries.open().count():
            message = f"{counted(still, 'difference is', 'differences are')} in the inbox."
            raise CommandError(message, returncode=DIFFERS)
        if job.unchecked or job.stopped_by:
            raise CommandError("Not every write was checked.", returncode=INCOMPLETE)


def _start(options: dict[str, Any]) -> Reconciliation:
    label, since, until = options["effect"], options["since"], options["until"]
    if bool(options["run"]) == bool(label or since or until):
        raise Invalid("Give either a run's id, or --since with any of --effect and --until.")
    if options["run"]:
        return service.of_run(find_run(options["run"]), acting_user(options))
    check_text("effect", label)
    return service.of_effect(label, moment(since), moment(until, end=True), acting_user(options))


def _report(job: Reconciliation) -> dict[str, Any]:
    return {
        "id": str(job.pk),
        "writes": job.total,
        "agreed": job.agreed,
        "not_reached": job.total - job.asked,
        "differences": [
            {
                "run": str(entry.run_id),
                "item": entry.item_key or None,
                "write": entry.description,
                "key": entry.key,
                "kind": entry.verdict,
                "message": f"{entry.get_verdict_display()}. {entry.detail}".strip(),
                "closed_by": entry.closed_by or None,
            }
            for entry in job.entries.differences().order_by("pk")
        ],
        "unchecked": [
            {
                "effect": each.label,
                "writes": each.count,
                "kind": each.verdict.value,
                "message": f"{each.verdict.label}. {each.example}".strip(),
            }
            for each in report.unchecked(job)
        ],
    }


def _in_words(job: Reconciliation, found: dict[str, Any]) -> list[str]:
    lines = [job.outcome]
    if found["differences"]:
        rows = [
            (
                *(each["run"][:8], each["item"] or "", each["write"]),
                each["message"] + (f" Closed by {each['closed_by']}." if each["closed_by"] else ""),
            )
            for each in found["differences"]
        ]
        lines += ["", *table(("RUN", "ITEM", "WRITE", "DIFFERENCE"), rows)]
    if found["unchecked"]:
        reasons = [(e["effect"], f"{e['writes']:,}", e["message"]) for e in found["unchecked"]]
        lines += ["", *table(("NOT CHECKED", "WRITES", "WHY"), reasons)]
    return lines
