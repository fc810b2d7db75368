"""An operator who works through the inbox, and takes what the console recommends.

They look at the receiver before they say whether a write happened. If it is not there, they do as
the operator's guide says, and ask for a repeat.
"""

from collections import Counter
from typing import Any

from campaign.inside.desk import Desk, action, order_of, tell
from campaign.terms import LEASE
from ledger.common import clock
from ledger.models import Blocker, Effect
from runs.lifecycle import family
from runs.models import Run
from runs.models.causes import MISFITS, Cause
from runs.recovery import service
from runs.recovery.options import Option, Request

_PATIENCE = dict.fromkeys((*MISFITS, Cause.RELIED_ON), LEASE) | {Cause.UNPROVEN_ABSENT: LEASE * 2}
"""Seconds that they leave a stop which may end by itself."""
_CAREFUL = ("verify", "confirm_effect")


class Operator:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._lookups = Counter[tuple[str, int]]()

    def work(self) -> None:
        inbox = Run.objects.exclude(needs_person_since=None).exclude(state="paused")
        for run in inbox.order_by("needs_person_since"):
            stuck = Blocker.objects.of(run).stuck().reached().filter(request=None)
            for stop in stuck.order_by("scope")[:20]:
                if clock.after(-_PATIENCE.get(stop.cause, 0)) >= stop.since:
                    self._see_to(run, stop)
            if run.ended_at:
                for write in Effect.objects.of(run).open()[:1]:
                    self._settle(run, write, "verify" if write.can_verify else "confirm_effect")

    def _see_to(self, run: Run, stop: Blocker) -> None:
        run.refresh_from_db()
        if run.state in ("running", "paused") or not Blocker.objects.filter(pk=stop.pk).stuck():
            return
        if stop.cause == Cause.CHILD_FAILED:  # "Open the child run and restart it."
            child = family.latest(stop.detail["child"])
            if child.ended_at and self.desk.act(child, action(child, "restart")):
                _attended(run, stop.path + str(child.pk), stop.cause)
            return
        target = _target(stop.step, stop.item_key) if "key" in stop.detail else {}
        if stop.cause in MISFITS:
            target = {}
        advised = service.recommended(run, Request(**target))
        if advised.name in _CAREFUL:
            keys = [stop.detail["key"]] if target else stop.detail.get("doubts", ())
            for write in Effect.objects.of(run).open().with_keys(keys)[:1]:
                self._settle(run, write, advised.name, stop.cause)
        elif advised.available and self._take(run, advised.name, target):
            _attended(run, f"{stop.path} {stop.since}", stop.cause)

    def _settle(self, run: Run, write: Effect, advised: str, cause: str = "unknown_effect") -> None:
        """Of a write in doubt."""
        target, doubt = _target(write.name, write.item_key), (write.key, len(write.attempts))
        attempt = write.attempts[write.open_attempts[-1] - 1]
        sender = int(attempt["worker"].split("-")[-2])
        may_still_send = "ended" not in attempt
        if advised == "verify" and self._lookups[doubt] < 1:
            if cause == Cause.UNPROVEN_ABSENT:
                tell("end_worker", sender)
            taken = self._take(run, "verify", target)
            self._lookups[doubt] += taken
        elif (receipt := tell("holds", write.key)) and not self._insists(run):
            taken = self._take(run, "confirm_effect", target, result=str(receipt))
        elif service.options(run, Request(**target))["repeat_effect"].available:
            taken = self._take(run, "repeat_effect", target)
        else:  # They are to say that it did not happen, so they make sure that it never will.
            if may_still_send:
                tell("end_worker", sender)
            is_late = clock.seconds() > attempt["deadline"] + LEASE
            is_absent = is_late and not tell("holds", write.key)
            taken = is_absent and self._take(run, "override", target, about=write.key)
        if taken:
            why = cause if write.can_verify else f"{cause}, with no lookup"
            _attended(run, str(doubt), why, sender if cause == Cause.UNPROVEN_ABSENT else 0)

    def _insists(self, run: Run) -> bool:
        """The first doubt about a letter is met with a repeat, so that some land twice."""
        return run.workflow == "letters" and not run.interventions

    def _take(self, run: Run, name: str, target: Any, about: str = "", **given: Any) -> bool:
        """Read the preview, and take the action only as that showed it."""
        option = service.options(run, Request(name, **target))[name]
        if option.choices:
            target = _target(*option.choices[0])
            option = service.options(run, Request(name, **target))[name]
        denied = option.write.key if name == "override" and option.write else ""
        if not option.available or denied != about:
            return False
        deed = action(run, name, token=option.token, **target, **given)
        return self.desk.act(run, deed, _terms(order_of(run), option))


def _target(step: str, item_key: str) -> dict[str, Any]:
    return {"step": step, "items": (item_key,) if item_key else ()}


def _attended(run: Run, stop: str, cause: str, sender: int = 0) -> None:
    tell("attended", f"{run.pk} {stop}", order_of(run), cause, sender)


def _terms(order: str, option: Option) -> list[tuple[str, str]]:
    """What the preview says is lost. No second write is agreed to here, but only by a repeat."""
    if option.name == "skip":
        parts = (filter(None, (order, c["item_key"], c["name"].lower())) for c in option.calls)
        items = () if option.calls else ((order, key) for key in option.covers)
        return [("gap", "/".join(each)) for each in (*parts, *items)]
    if option.name != "override" or not (stop := option.stopped):
        return []
    if stop.cause == Cause.CHANGED_EFFECT:
        return [("old value", dict(stop.detail["terms"])["what"])]
    return [("leave", order)] if stop.cause == Cause.RELIED_ON else []
