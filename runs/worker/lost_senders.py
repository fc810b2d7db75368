"""A write that waits for a person because its sender might still live goes on once that is ruled
out."""

from django.db.models import Q

from ledger import audit
from ledger.common import clock
from ledger.models import Blocker, Effect
from runs.engine.calls.effect import evidence
from runs.lifecycle.locking import locked
from runs.models import Run, Worker
from runs.models.causes import Cause
from runs.system import liveness

# A pass that read the worker's row just before its death was noticed stops just after.
_OVERLAP_SECONDS = 30


class _Checked:
    at = 0.0


def look_again() -> None:
    since, now = clock.at(max(0, _Checked.at - _OVERLAP_SECONDS)), clock.seconds()
    if Worker.objects.filter(Q(dead_at__gte=since) | Q(hung_up_at__gte=since)).exists():
        stops = Blocker.objects.caused_by(Cause.UNPROVEN_ABSENT).stuck().reached()
        for ledger_id, detail in stops.values_list("ledger", "detail"):
            _look_again(ledger_id, detail["key"])
    _Checked.at = now


def _look_again(ledger_id: int, key: str) -> None:
    read = Effect.objects.of_any([ledger_id]).with_key(key).open().first
    if not ((effect := read()) and _is_over(effect)):
        return
    with locked(Run.objects.values_list("pk", flat=True).get(ledger_id=ledger_id)) as run:
        stop = Blocker.objects.of(run).at_path(effect.path).caused_by(Cause.UNPROVEN_ABSENT)
        if "verify" in run.auto and stop.stuck().exists() and (effect := read()):
            evidence.learnt(run, effect, audit.ENGINE)


def _is_over(effect: Effect) -> bool:
    over = liveness.senders_of(effect.attempts).over_at
    attempts = (effect.attempts[number - 1] for number in effect.open_attempts)
    return all("ended" in each or each["worker"] in over for each in attempts)
