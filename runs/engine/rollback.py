"""Undoes a run's writes, newest first. It takes the workflow's place once `roll_back` is approved.

Each undo is an ordinary effect, so a crash, a lost reply or a refusal is handled as for any other.
"""

from typing import Any

from ledger.models import Checkpoint, Effect
from ledger.text import clean, counted
from runs.authoring.effects import EffectDefinition
from runs.causes import Cause
from runs.engine.calls import Call
from runs.engine.chunks import chunks
from runs.engine.definitions import Definitions
from runs.engine.effects import unknown
from runs.engine.effects.flow import run_effect
from runs.engine.effects.write import Write, arguments_of
from runs.engine.scope import Scope
from runs.engine.stops import Stop
from runs.standing import in_place


def roll_back(root: Scope, code: Definitions) -> str:
    """Returns the sentence that the run ends with."""
    ledger_id, read = root.turn.run.ledger_id, root.turn.writer.unfenced
    try:
        for effect in read(lambda: list(in_place(ledger_id).filter(state__in=Effect.OPEN))):
            _settle(root, effect, code)
        ids = read(lambda: list(in_place(ledger_id).filter(can_undo=True).values_list("pk")))
        for some in chunks([pk for (pk,) in ids]):
            for effect in read(lambda: list(in_place(ledger_id).filter(pk__in=some))):  # noqa: B023
                _undo(root, effect, code)
    except Stop as stop:
        if stop.blocker:
            left = read(lambda: _what_is_left(ledger_id))
            stop.blocker.message = clean(f"{stop.blocker.message} {left}")
        raise
    undone = Effect.objects.filter(ledger_id=ledger_id, undone_at__isnull=False)
    count, left = read(lambda: (undone.count(), _what_is_left(ledger_id)))
    return f"Rolled back: {counted(count, 'write')} undone. {left}"


def _what_is_left(ledger_id: int) -> str:
    left = in_place(ledger_id)
    count, names = left.count(), [str(effect) for effect in left[:5]]
    more = f" and {count - len(names):,} more" if count > len(names) else ""
    return f"Still in place: {', '.join(names)}{more}." if count else "Nothing is left in place."


def _definition(call: Call, effect: Effect, code: Definitions) -> EffectDefinition[..., Any]:
    if found := code.of(effect):
        return found
    message = f"The code of {effect.label} ({effect.source}) is not loaded in this worker."
    raise call.stop(Cause.ERROR, message, detail={"undoing": effect.key})


def _settle(root: Scope, effect: Effect, code: Definitions) -> None:
    call = Call(root, effect.path, str(effect), "effect")
    call.digest = effect.digest
    doubt = unknown.look_up(call, _definition(call, effect, code), effect, None)
    if doubt.effect.is_open:
        raise doubt.stop()


def _undo(root: Scope, effect: Effect, code: Definitions) -> None:
    turn = root.turn
    call = Call(root, f"~undo/{effect.key}", f"Undo {effect}", "effect")
    left = Call(root, f"{call.path}/~left", f"Leave {effect} in place", Checkpoint.Kind.STEP)
    if left.path in turn.journal.checkpoints:
        return
    if by := call.supplied_by:
        left.record("null", by)
        return
    compensation = _definition(call, effect, code).compensation
    if compensation is None:
        raise call.stop(Cause.ERROR, f"{effect.label} no longer has an undo in the code.")
    run_effect(Write(call, compensation, *arguments_of(effect), undoes=effect))
