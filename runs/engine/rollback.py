"""Undoes the writes of a run and of its children, in the workflow's place, after `roll_back`."""

from ledger.common.text import clean
from runs.engine.calls import undoing
from runs.engine.calls.effect.definitions import Definitions
from runs.engine.interrupts import ScopeSuspended
from runs.engine.scope import Scope


def roll_back(root: Scope, code: Definitions) -> str:
    """Returns the sentence that the run ends with."""
    run, read = root.execution.run, root.execution.writer.unfenced
    try:
        undoing.undo(root, read(lambda: undoing.writes_of(run)), code)
    except ScopeSuspended as stop:
        if stop.blocker:
            left = read(lambda: undoing.what_is_left(undoing.effects_of(run)))
            stop.blocker.message = clean(f"{stop.blocker.message} {left}")
            stop.blocker.detail.get("paragraphs", []).append(clean(left))
        raise
    effects = read(lambda: undoing.effects_of(run))
    count, left = read(lambda: (undoing.count_undone(effects), undoing.what_is_left(effects)))
    return f"Rolled back: {undoing.undone_in_words(count)}. {left}"
