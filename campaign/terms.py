"""What the processes of a campaign agree on: the windows, the routes and the time limits."""

from enum import StrEnum

LEASE = 2.5
TIMEOUT = 1.5
SETTLE = 0.2
SILENCE = 5.0
"""For how long a worker waits for the database to answer."""
NO_DATABASE = 69
"""The exit code of a worker that found no database at its start, and so took no work."""


class Window(StrEnum):
    """A moment at which a fault could do harm."""

    BEFORE_INTENT = "before the intent"
    AFTER_INTENT = "between intent and send"
    IN_EFFECT = "inside an effect, unsent"
    IN_FLIGHT = "request in flight"
    LANDED = "between the receiver's commit and ours"
    IN_STEP = "inside a step"
    BEFORE_CHECKPOINT = "before a checkpoint"
    IN_LOOKUP = "during a lookup"
    IN_PROBE = "during an assumption's check"
    BEFORE_USE = "before an approval's use"
    AFTER_USE = "after an approval's use"
    UNDONE = "between an undo's landing and our commit"


class Route(StrEnum):
    """How a worker reaches the database."""

    DIRECT = "direct"
    POOLED = "PgBouncer and the direct address"
    POOLED_ONLY = "PgBouncer alone"


def kind_of_item(number: int) -> str:
    return "blind" if number % 50 == 0 else "keyed" if number % 5 == 1 else "checked"
