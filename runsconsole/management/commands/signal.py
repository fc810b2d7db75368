from argparse import ArgumentParser
from typing import Any

from django.db.models import Q

from ledger.common import clock
from ledger.models import Blocker
from runs.lifecycle import turns
from runs.lifecycle.finders import find_run
from runs.lifecycle.signals import send_signal
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.registry.inputs import parse_json
from runsconsole.terminal.command import ConsoleCommand, acting_user, add_run, add_user


class Command(ConsoleCommand):
    help = "Deliver a signal to a run. It is kept until the run waits for it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_run(parser)
        parser.add_argument("name", metavar="NAME", help="as in run.wait_for(NAME)")
        parser.add_argument("--data", metavar="JSON", default="null", help="what wait_for returns")
        parser.add_argument("--id", metavar="TEXT", help="a second signal with this id is dropped")
        add_user(parser, required=False)

    def handle(self, *args: Any, **options: Any) -> None:
        run, name = turns.current(find_run(options["run"])), options["name"]
        note, data = _what_follows(run, name), parse_json(options["data"], "--data")
        run, dropped = send_signal(
            run.pk, name, data, signal_id=options["id"], user=acting_user(options)
        )
        said = f"Sent {name} to the run {run.id}. {note}"
        if dropped:
            said = f"The run {run.id} has had a signal with this id, so this one was dropped."
        self.answer({"run": str(run.id), "signal": name, "dropped": dropped}, said)


def _what_follows(run: Run, name: str) -> str:
    waits = Blocker.objects.of(run).caused_by(Cause.SIGNAL)
    if run.state == State.PAUSED:
        return "The run is paused, and keeps the signal until it is resumed."
    in_time = waits.filter(Q(wake_at=None) | Q(wake_at__gte=clock.now()))
    if in_time.filter(subject=name).exists() or any(
        name in each.signals for each in in_time.filter(subject__contains=" or ")
    ):
        return "The run was waiting for it."
    kept = "Nothing waits for it now, so it is kept until something does."
    other = waits.exclude(subject=name).order_by("pk").first()
    return f"{kept} The run waits for {other.subject}." if other else kept
