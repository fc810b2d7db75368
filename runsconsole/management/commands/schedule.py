import json
from argparse import ArgumentParser
from typing import Any
from zoneinfo import ZoneInfo

from approvals import roles
from ledger.errors import NotFound
from runs.models import Schedule
from runs.schedules import overlap, service
from runsconsole.terminal.command import ConsoleCommand, acting_user, add_user

_ACTS = {
    "pause": (service.pause, "Paused"),
    "resume": (service.resume, "Resumed"),
    "remove": (service.remove, "Removed"),
}
_PLANNED = ("name", "workflow", "cron", "zone", "input", "goal", "auto", "catch_up", "overlap")


class Command(ConsoleCommand):
    help = "Set, list, pause, resume or remove schedules."
    offers_json = False  # Each verb does, so that the option can follow it.

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("list", help="show each with its next times")
        verbs.add_parser("set", help="add a schedule, or replace the one of that name")
        for verb in _ACTS:
            verbs.add_parser(verb, help=f"{verb} a schedule")
        for verb, each in verbs.choices.items():
            each.add_argument("--json", action="store_true", help="print JSON")
            add_user(each, required=False)
            if verb != "list":
                each.add_argument("name")
        plan = verbs.choices["set"]
        plan.add_argument("workflow")
        plan.add_argument("--cron", required=True, help='such as "0 6 * * MON-FRI"')
        plan.add_argument("--zone", default="UTC", help="such as Europe/Berlin (default UTC)")
        plan.add_argument("--input", default="{}", metavar="JSON")
        plan.add_argument("--goal", default="")
        plan.add_argument("--auto", default="all", help="tier-1 actions: all, none, or a list")
        plan.add_argument("--catch-up", default="latest", choices=Schedule.CatchUp.values)
        plan.add_argument("--overlap", action="store_true", help="fire while the last run is open")

    def handle(self, *args: Any, **options: Any) -> None:
        data, words = _do(options["verb"], options, acting_user(options))
        self.answer(data, *words.split("\n"))


def _do(verb: str, options: dict[str, Any], user: Any) -> tuple[Any, str]:
    if verb == "list":
        schedules = Schedule.objects.order_by("name")
        seen = schedules if user is None else roles.limit(schedules, user)
        listed = [_described(each) for each in seen]
        return listed, "\n".join(map(_in_words, listed)) or "There are no schedules."
    if verb == "set":
        described = _described(_set(service.Plan(*(options[each] for each in _PLANNED)), user))
        return described, _in_words(described)
    schedule, (act, done) = service.named(options["name"]), _ACTS[verb]
    act(schedule.pk, user)
    return {"name": schedule.name, done.lower(): True}, f"{done} {schedule}."


def _set(plan: service.Plan, user: Any) -> Schedule:
    try:
        existing = service.named(plan.name.strip())
    except NotFound:
        return service.add(plan, user)
    return service.change(existing.pk, plan, user)


def _described(schedule: Schedule) -> dict[str, Any]:
    last, zone = schedule.firings.order_by("due_at").last(), ZoneInfo(schedule.zone)
    waits_for = overlap.waits_for(schedule)
    return {
        **{each: getattr(schedule, each) for each in _PLANNED},
        "input": json.loads(schedule.input),
        "paused": schedule.next_at is None,
        "next": [due.astimezone(zone).isoformat() for due in service.upcoming(schedule, 3)],
        "waits_for": waits_for and str(waits_for.pk),
        "last": last
        and {
            "due_at": last.due_at.astimezone(zone).isoformat(),
            "run": last.run_id and str(last.run_id),
            "error": last.error,
            "missed": last.missed,
        },
    }


def _in_words(it: dict[str, Any]) -> str:
    lines = [f"{it['name']}: {it['workflow']} at {it['cron']} ({it['zone']})"]
    lines.append("  Paused." if it["paused"] else f"  Next: {', '.join(it['next'])}")
    if it["waits_for"]:
        lines.append(f"  It is due, and waits for the run {it['waits_for']} to end.")
    if last := it["last"]:
        outcome = f"did not start. {last['error']}" if last["error"] else f"run {last['run']}"
        lines.append(f"  Last: {last['due_at']}, {outcome}")
    return "\n".join(lines)
