"""Evidence about a write that arrives from outside the pass that holds the run."""

import logging
from collections import deque
from typing import NamedTuple

from django.db import Error

from approvals import lifecycle
from ledger import audit
from ledger.common import clock
from ledger.models import Adoption, Blocker, Effect
from ledger.models.blocker import BlockerQuerySet
from ledger.models.effect import Attempt, Outcome
from runs.lifecycle import status
from runs.lifecycle.locking import locked
from runs.models import Run, WriteCount, causes
from runs.models.causes import Cause

log = logging.getLogger(__name__)

RESTING_ON_DOUBT = ("repeat_effect", "override")
"""The actions whose approval is void once there is news of their write."""
_undelivered: deque["Reply"] = deque()


class Reply(NamedTuple):
    """What a worker saw of its own attempt."""

    key: str
    number: int
    attempt: Attempt
    outcome: Outcome
    ended: float
    result: str | None = None
    detail: str = ""
    key_spent: bool = False

    def apply(self, effect: Effect) -> None:
        attempt = effect.attempts[self.number - 1]
        attempt["ended"] = self.ended
        if self.detail:
            attempt["detail"] = self.detail
        if self.key_spent:
            attempt["key_spent"] = True
        # A lookup that found the write knows more than a call that timed out.
        if self.outcome == Outcome.HAPPENED or attempt["outcome"] == Outcome.IN_FLIGHT:
            attempt["outcome"] = self.outcome.value
        if effect.result is None:
            effect.result = self.result
        effect.at = clock.now()
        effect.derive_state()

    def is_news_for(self, effect: Effect) -> bool:
        found = effect.attempts[self.number - 1 : self.number]
        return any(a["started"] == self.attempt["started"] and "ended" not in a for a in found)


def current(run: Run, key: str) -> Effect:
    return Effect.objects.of(run).with_key(key).get()


def save(effect: Effect) -> None:
    """Under the lock. A write counts as undone from the commit that says its undo happened."""
    effect.save()
    if effect.inherited:
        _tell_earlier_runs(effect)
    if effect.undoes and effect.state == Effect.State.HAPPENED:
        undone = Effect.objects.of(effect).with_key(effect.undoes)
        undone.not_undone().update(undone_at=clock.now())
        Adoption.objects.with_key(effect.undoes).not_undone().update(undone_at=clock.now())
        if inherited := undone.filter(inherited=True).first():
            _tell_earlier_runs(inherited)


def _tell_earlier_runs(effect: Effect) -> None:
    """A restart copied this write. Else the old run would show a doubt that is long settled."""
    copies = Effect.objects.with_key(effect.key).filter(pk__lt=effect.pk, seq=effect.seq)
    known = ("state", "attempts", "writes", "result", "undone_at")
    for pk, attempts in copies.at_path(effect.path).values_list("pk", "attempts"):
        # Unrelated runs can share the key of a `once` name, but not an attempt.
        if attempts and attempts[0]["started"] == effect.attempts[0]["started"]:
            copies.with_ids([pk]).update(**{name: getattr(effect, name) for name in known})


def report_late(reply: Reply) -> None:
    """Keep the reply of a worker that has lost its lease, in each run that has the write."""
    try:
        told: list[int] = []
        rows = Effect.objects.with_key(reply.key).order_by("pk").values_list("ledger", flat=True)
        # One at a time, since a restart may copy the write while we wait for the first lock.
        while ledger := rows.exclude(ledger__in=told).first():
            told.append(ledger)
            with locked(Run.objects.values_list("pk", flat=True).get(ledger_id=ledger)) as run:
                _keep(run, reply)
    except Error as error:
        log.warning(
            "A write's outcome cannot be recorded yet (%s); it is kept until it can.", error
        )
        report_later(reply)


def _keep(run: Run, reply: Reply) -> None:
    effect = current(run, reply.key)
    if reply.is_news_for(effect):
        WriteCount.take_out(run.workflow, effect)
        reply.apply(effect)
        effect.attempts[reply.number - 1].setdefault("settled_by", "late report")
        save(effect)
        message = f"Late report on {effect}: {reply.outcome.label.lower()}."
        data = {"key": effect.key, "attempt": reply.number}
        audit.record(run.ledger, reply.attempt["worker"], "late_report", message, data=data)
        learnt(run, effect, reply.attempt["worker"])


def report_later(reply: Reply) -> None:
    _undelivered.append(reply)


def deliver() -> None:
    """Try again with the replies that the database could not take."""
    for _ in range(len(_undelivered)):
        report_late(_undelivered.popleft())


def has_undelivered() -> bool:
    return bool(_undelivered)


def void_repeats(run: Run, effect: Effect) -> None:
    why = "There is new evidence about the write."
    lifecycle.void_all(run.ledger, why, path=effect.path, action__in=RESTING_ON_DOUBT)


def learnt(run: Run, effect: Effect, actor: audit.Actor) -> None:
    """Under the lock: act on news about a write."""
    if not effect.is_open:
        void_repeats(run, effect)
    waiting = (
        Blocker.objects.of(run).at_path(effect.path).caused_by(*causes.UNKNOWN, Cause.SETTLING)
    )
    waiting.release(wake_at=None, dormant=False)
    stops_that_doubt(run, effect).release(released_by="", dormant=False)
    status.wake(run, actor, f"There is news of {effect}.")


def stops_that_doubt(run: Run, effect: Effect) -> BlockerQuerySet:
    """Those that another call has made because this write may have happened."""
    stuck = Blocker.objects.of(run).caused_by(*causes.MISFITS)
    rows = stuck.stuck().values_list("pk", "detail")
    return stuck.with_ids([pk for pk, said in rows if effect.key in said.get("doubts", ())])
