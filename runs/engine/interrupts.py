"""How execution leaves workflow code. None is an `Exception`, so a broad except lets them pass."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ledger.models import Blocker
    from runs.authoring.errors import Trouble
    from runs.engine.scope import Scope


class Interrupt(BaseException):
    """The base of all that the engine raises through workflow code."""


class ScopeSuspended(Interrupt):
    """One scope goes no further. Without a blocker, it only waits for items inside it."""

    def __init__(self, scope: Scope, blocker: Blocker | None) -> None:
        super().__init__(blocker.message if blocker else "Some items are not finished.")
        self.scope, self.blocker = scope, blocker


class ItemGaveUp(Interrupt):
    """An exception has left an item, for its batch to raise."""

    def __init__(self, error: Trouble) -> None:
        super().__init__(str(error))
        self.error = error


class Continued(Interrupt):
    """The workflow is left as by a return, so the calls in a `finally` are still made."""


class PassAborted(Interrupt):
    """The whole pass ends."""


class PassYielded(PassAborted):
    """Hand the run back at this checkpoint."""


class RunFailed(PassAborted):
    """End the run as failed_closed. Inside a saga it does not halt the pass, which must undo."""


class LeaseLost(PassAborted):
    """Another worker may have the run, or it was terminated: nothing more may be written."""


class DatabaseLost(PassAborted):
    """The database failed, so what was last written is uncertain. It counts as a crash."""
