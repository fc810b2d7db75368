"""A restored database may be behind the world: it has forgotten what was sent after its backup.

One stand-in attempt, of unknown outcome, takes the place of all that it may have forgotten of a
write. From there the ordinary rules for a write in doubt apply.
"""

from datetime import datetime

from ledger.common import clock
from ledger.models import Effect, OnceName
from ledger.models.effect import Attempt, Outcome
from runs.engine.calls.effect.write import Write, key_of
from runs.lifecycle import once_names
from runs.models import Run

WHY = "The database was restored from a backup, and lacks whatever was sent after that was taken."
LATER_KEYS = 2


def since(write: Write) -> datetime | None:
    """The restore that may have lost this write. Any run may have made one that has a name."""
    execution = write.call.execution
    if write.definition.is_transaction:  # Its rows were restored together with its record.
        return None
    if execution.run.restored_at or not write.is_named:
        return execution.run.restored_at
    return execution.open_restore


def later_keys(effect: Effect) -> list[str]:
    """Those under which a forgotten retry may have made the write, after a refusal."""
    if not any("restored" in effect.attempts[n - 1] for n in effect.open_attempts):
        return []
    steps = range(1, LATER_KEYS + 1)
    if held := OnceName.objects.with_key(effect.key).first():
        return [once_names.key_of(held.name, held.generation + n) for n in steps]
    lineage = Run.objects.values_list("lineage", flat=True).get(ledger_id=effect.ledger_id)
    return [key_of(lineage, effect.path, effect.generation + n) for n in steps]


def may_be_behind(effect: Effect, restored_at: datetime) -> bool:
    if effect.state == Effect.State.HAPPENED or effect.is_transaction:
        return False
    return all(attempt["started"] < restored_at.timestamp() for attempt in effect.attempts)


def stand_in(restored_at: datetime) -> Attempt:
    moment = restored_at.timestamp()
    return Attempt(
        worker="before the restore",
        started=moment,
        deadline=moment,
        ended=moment,
        outcome=Outcome.UNKNOWN.value,
        detail=WHY,
        restored=True,
    )


def put_in_doubt(effect: Effect, restored_at: datetime) -> Effect:
    """Under the lock, for a write that has a row."""
    if may_be_behind(effect, restored_at):
        for number in effect.open_attempts:  # Every worker is stopped for a restore.
            effect.attempts[number - 1].setdefault("ended", restored_at.timestamp())
        effect.attempts = [*effect.attempts, stand_in(restored_at)]
        effect.at = clock.now()
        effect.derive_state()
        effect.save()
    return effect
