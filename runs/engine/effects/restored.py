"""A restored database may be behind the world: it has forgotten what was sent after its backup.

One stand-in attempt, of unknown outcome, takes the place of all that it may have forgotten of a
write. From there the ordinary rules for a write in doubt apply.
"""

from datetime import datetime

from ledger import clock
from ledger.models import Effect
from ledger.models.effect import Attempt, Outcome

WHY = "The database was restored from a backup, and lacks whatever was sent after that was taken."


def may_be_behind(effect: Effect, restored_at: datetime) -> bool:
    if effect.state == Effect.State.HAPPENED:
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
