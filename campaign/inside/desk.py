"""What operators and reviewers do, through the real services, and often two at once."""

import json
import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from django.db import InterfaceError, InternalError, OperationalError, connection

from approvals.models import Approval
from campaign.inside.line import ask
from ledger.errors import Refused
from runs.lifecycle.signals import send_signal
from runs.models import Run
from runs.recovery import decisions
from runs.recovery.options import Request
from runs.recovery.service import recover

Deed = tuple[str, Callable[[Any], object]]
OUTAGES = (OperationalError, InterfaceError, InternalError)
WHY = "The campaign asks for it."

tell = partial(ask, timeout=60)


def order_of(run: Run) -> str:
    return str(json.loads(run.input)["name"])


def action(run: Run, name: str, **more: Any) -> Deed:
    return name, partial(recover, run.pk, Request(name, WHY, **more))


class Desk:
    def __init__(self, dice: random.Random, operators: list[Any], reviewers: list[Any]) -> None:
        self.dice, self.operators, self.reviewers = dice, operators, reviewers
        self._colleague = ThreadPoolExecutor(1)

    def let_runs_go_on(self) -> None:
        for run in Run.objects.filter(ended_at=None, cause__in=("paused", "signal")):
            if run.state == "paused":
                self.act(run, action(run, "resume"))
            elif run.state == "waiting":
                self.act(run, ("signal", partial(_signal, run)))

    def review(self) -> None:
        for approval in Approval.objects.filter(state="pending").order_by("requested_at")[:30]:
            run = Run.objects.get(ledger=approval.ledger_id)
            yes = ("approve", partial(_approve, approval))
            no = ("reject", partial(decisions.reject, approval.pk, reason=WHY))
            if approval.action:
                if run.state != "running":
                    self._race(run, self.reviewers, yes, yes)
                continue
            luck = self.dice.random()
            if luck < 0.1:
                tell("drift", order_of(run))
            self._race(run, self.reviewers, yes, no if luck > 0.7 else yes)
            if 0.1 < luck < 0.2:  # against the worker that is about to use it
                revoke = partial(decisions.revoke, approval.pk, reason=WHY)
                _do(run, self.reviewers[1], ("revoke", revoke))

    def meddle(self) -> None:
        if whim := tell("whim"):
            self._indulge(*whim)
        luck = self.dice.random()
        if luck < 0.05 and not tell("calm"):
            moving = Run.objects.filter(state__in=("running", "queued", "retrying"))
            if runs := list(moving.order_by("created_at")):
                run = self.dice.choice(runs)
                if luck < 0.01:
                    tell("drift", order_of(run))
                self.act(run, action(run, "pause"))

    def _indulge(self, name: str, workflow: str) -> None:
        """On a run that is open, or for a rollback or a restart on one that has ended, too."""
        runs = Run.objects.filter(workflow=workflow, parent=None, restarts=None)
        choices = list(runs.filter(ended_at=None).order_by("created_at"))
        ended = runs.exclude(ended_at=None).order_by("-ended_at")
        if name == "restart":
            choices += ended.filter(state="failed_closed")[:2]
        elif name == "roll_back":
            choices += ended.filter(rolling_back=False)[:1]
        run = self.dice.choice(choices) if choices else None
        if run and self.act(run, action(run, name), agreeing_to=[(name, order_of(run))]):
            # At once, since a request is void when the run has moved on.
            asked = Approval.objects.of(run).filter(action=name).order_by("requested_at").last()
            if asked and asked.state == "pending":
                _do(run, self.reviewers[0], ("approve", partial(_approve, asked)))
            if not asked or Approval.objects.filter(pk=asked.pk, state="used").exists():
                tell("whim_taken")

    def act(self, run: Run, deed: Deed, agreeing_to: Any = ()) -> bool:
        """As an operator. Returns whether it was taken."""
        name, do = deed
        return self._race(run, self.operators, *[(name, partial(_agree, do, agreeing_to))] * 2)

    def _race(self, run: Run, users: list[Any], mine: Deed, theirs: Deed) -> bool:
        if self.dice.random() < 0.6:
            return _do(run, users[0], mine)
        together = threading.Barrier(2, timeout=60)
        rival = self._colleague.submit(_do, run, users[1], theirs, together.wait)
        taken = _do(run, users[0], mine, together.wait), rival.result(120)
        tell("did", "two at once", "")
        return any(taken)


def _agree(do: Callable[[Any], object], terms: Any, user: Any, token: str = "") -> None:
    """Tell the checker what a person has accepted, or may have if the database failed."""
    outage = None
    try:
        do(user)
    except OUTAGES as error:
        outage = error
    for to, about in terms:
        tell("agreed", to, about, token)
    if outage:
        raise outage


def _approve(approval: Approval, user: Any) -> None:
    is_repeat = approval.action == "repeat_effect"
    terms = [("repeat", dict(approval.terms)["what"])] if is_repeat else []
    _agree(partial(decisions.approve, approval.pk), terms, user, str(approval.pk))


def _signal(run: Run, user: Any) -> None:
    send_signal(run.pk, "Go", user=user)


def _do(run: Run, user: Any, deed: Deed, ready: Callable[[], object] = bool) -> bool:
    ready()
    try:
        with suppress(Refused):
            deed[1](user)
            tell("did", deed[0], str(run.pk))
            return True
        tell("did", "was refused", "")
    except OUTAGES:
        connection.close()
    return False
