"""The recovery actions, one module each."""

from runs.recovery.actions.adopt import Adopt
from runs.recovery.actions.answer import Answer
from runs.recovery.actions.base import Action
from runs.recovery.actions.cancel import Cancel
from runs.recovery.actions.catch_up import CatchUp
from runs.recovery.actions.change_rule import ChangeRule
from runs.recovery.actions.close_partial import ClosePartial
from runs.recovery.actions.confirm_effect import ConfirmEffect
from runs.recovery.actions.discard import Discard
from runs.recovery.actions.keep_frozen import KeepFrozen
from runs.recovery.actions.override import Override
from runs.recovery.actions.pause import Pause
from runs.recovery.actions.refresh import Refresh
from runs.recovery.actions.repeat_effect import RepeatEffect
from runs.recovery.actions.replace_input import ReplaceInput
from runs.recovery.actions.replay import Replay
from runs.recovery.actions.restart import Restart
from runs.recovery.actions.resume import Resume
from runs.recovery.actions.retry import Retry
from runs.recovery.actions.roll_back import RollBack
from runs.recovery.actions.skip import Skip
from runs.recovery.actions.terminate import Terminate
from runs.recovery.actions.undo_shared import UndoShared
from runs.recovery.actions.verify import Verify

ACTIONS: dict[str, Action] = {
    action.name: action
    for action in (
        *(Resume(), Retry(), Verify(), Refresh(), Pause(), Replay()),
        *(Answer(), ReplaceInput(), KeepFrozen(), Skip(), Adopt()),
        *(CatchUp(), UndoShared(), ConfirmEffect(), ClosePartial()),
        *(Cancel(), Terminate(), Restart()),
        *(RepeatEffect(), ChangeRule(), Override(), RollBack(), Discard()),
    )
}
"""By name, in the order in which they are offered."""
