"""The states of a run, and the only transitions between them."""

from typing import Any

from django.db import models
from django_fsm import RETURN_VALUE, FSMField, FSMModelMixin, transition


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    RETRYING = "retrying"
    WAITING = "waiting"
    PAUSED = "paused"
    BLOCKED = "blocked"
    AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
    PARTIAL_COMPLETE = "partial_complete", "Partly complete"
    COMPLETED = "completed"
    RECOVERED = "recovered"
    FAILED_CLOSED = "failed_closed", "Failed closed"


class Ending(models.TextChoices):
    """How a run came to be `failed_closed`, if that was on purpose and not by a failure."""

    CANCELLED = "cancelled"
    ROLLED_BACK = "rolled_back", "Rolled back"
    TERMINATED = "terminated"
    DISCARDED = "discarded"
    RESTARTED = "restarted"
    BY_PARENT = "by_parent", "Ended by its parent"


def in_words(state: str, ending: str, next_action: str) -> str:
    """What people are told of a state. A rollback has a next action if a write still stands."""
    if state != State.FAILED_CLOSED or not ending:
        return str(State(state).label)
    is_partial = ending == Ending.ROLLED_BACK and next_action
    return "Partly rolled back" if is_partial else str(Ending(ending).label)


MOVING = (State.QUEUED, State.RUNNING, State.RETRYING)
# Where a run's blockers can leave it. partial_complete is open until `ended_at` is set.
RESTING = (
    State.RETRYING,
    State.BLOCKED,
    State.AWAITING_APPROVAL,
    State.WAITING,
    State.PARTIAL_COMPLETE,
)
OPEN = (State.QUEUED, State.RUNNING, State.PAUSED, *RESTING)
FINISHED = (State.COMPLETED, State.RECOVERED, State.PARTIAL_COMPLETE)
FINAL = (*FINISHED, State.FAILED_CLOSED)


def _open(run: Any) -> bool:
    return run.ended_at is None


def _ended(run: Any) -> bool:
    return run.ended_at is not None


class Lifecycle(FSMModelMixin, models.Model):
    """The transition table. `runs.lifecycle.transitions.move` saves each with its audit event."""

    state = FSMField(max_length=20, choices=State.choices, default=State.QUEUED, protected=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @transition(state, source=State.QUEUED, target=State.RUNNING)
    def claim(self) -> None:
        """A worker takes the lease."""

    @transition(state, [State.RUNNING, State.PAUSED, *RESTING], State.QUEUED, conditions=[_open])
    def enqueue(self) -> None:
        """A timer, signal, decision or action makes it due; or its lease or time slice ended."""

    @transition(state, list(OPEN), RETURN_VALUE(*RESTING), conditions=[_open])
    def rest(self, state: State) -> State:
        """It can go no further for now, or the reason for that has changed."""
        return state

    @transition(state, [State.QUEUED, State.RUNNING, *RESTING], State.PAUSED, conditions=[_open])
    def pause(self) -> None:
        """A person stopped it. A running run first reaches a checkpoint."""

    @transition(state, source=State.RUNNING, target=RETURN_VALUE(*FINISHED))
    def finish(self, state: State) -> State:
        """The workflow returned."""
        return state

    @transition(state, source=list(OPEN), target=State.FAILED_CLOSED, conditions=[_open])
    def close(self) -> None:
        """It stops for good: FailClosed, terminate, restart, discard or a finished rollback."""

    @transition(state, source=list(FINAL), target=State.QUEUED, conditions=[_ended])
    def reopen_to_roll_back(self) -> None:
        """The one way out of a final state: only undos run, and it ends failed_closed."""
