"""Decides, from an effect's record, whether to return its result, send it, or stop."""

from typing import Any

from approvals.models import Approval
from ledger.models import Effect
from runs.authoring.errors import CredentialUnavailable
from runs.authoring.secrets import Secret
from runs.engine import assumptions, failures, guard
from runs.engine.dropped import Action
from runs.engine.effects import evidence, outcome, permission, restored, rules, sending, unknown
from runs.engine.effects.write import Write
from runs.limits import throttle
from runs.values import tagged


def run_effect(write: Write) -> Any:
    call = write.call
    if call.turn.dry:
        call.turn.definitions[call.path] = write.definition
    if write.definition.marked:
        tagged.learn(tagged.marked_in(write.marked_arguments()))
    call.takes([*write.args, write.kwargs] if write.kwargs else write.args, write.definition)
    effect = call.turn.journal.effects.pop(call.path, None)
    if effect and effect.is_in_place and not permission.approved_repeat(write, effect):
        result = outcome.result_of(write, effect)
        call.turn.report.note("reused", call)
        if call.prior:
            call.scope.moved_on()
        return result
    result = outcome.result_of(write, _bring_about(write, effect))
    call.scope.moved_on()
    return result


def _bring_about(write: Write, effect: Effect | None) -> Effect:
    """Return the write once it is known to have happened. It loops only if the facts change."""
    while True:
        repeat = None
        if effect:
            effect, repeat = _examine(write, effect)
            if effect.is_in_place and not repeat:
                return effect
        if sent := _send(write, effect, repeat):
            return sent
        if repeat:
            write.call.turn.journal.repeats.discard(write.call.path)
        effect = effect and _read_again(write, effect.key)


def _read_again(write: Write, key: str) -> Effect:
    return write.call.turn.writer.locked(lambda run: evidence.current(run, key))


def _examine(write: Write, effect: Effect) -> tuple[Effect, Approval | None]:
    """Look up what is in doubt, and stop unless the write is in place or may be sent again."""
    doubt, turn, key = None, write.call.turn, effect.key
    if (since := turn.run.restored_at) and not turn.dry and restored.may_be_behind(effect, since):
        effect = turn.writer.locked(
            lambda run: restored.put_in_doubt(evidence.current(run, key), since)
        )
    if effect.is_open:
        doubt = unknown.look_up(write.call, write.definition, effect, write.undoes)
        effect = doubt.effect
    repeat = permission.approved_repeat(write, effect)
    if repeat or effect.is_in_place:
        return effect, repeat
    if doubt and effect.is_open:
        if not permission.is_safe_to_repeat(write, effect):
            raise doubt.stop()
    elif not permission.may_resend(write, effect):
        raise outcome.not_happened(write, effect)
    return effect, None


def _send(write: Write, effect: Effect | None, repeat: Approval | None) -> Effect | None:
    """Make one attempt. `None` means that none was made, because the facts changed first."""
    call = write.call
    write.check_signature()
    if effect is None and not write.undoes:
        guard.check_nothing_unreached(call)
        guard.check_not_moved(call, Action(write.definition.label, write.definition.source))
    assumptions.go_live(call.scope, force=repeat is not None)
    # Other arguments, or a write after one that happened, get a new row and so a new key.
    same = effect and effect.digest == call.digest and effect.state != Effect.State.HAPPENED
    row, older = (effect, None) if effect and same else (write.new_row(effect), effect)
    if (since := call.turn.run.restored_at) and not row.attempts:
        recorded = sending.record_doubt(write, row, older, restored.stand_in(since), repeat)
        return _bring_about(write, row) if recorded else None
    approval = repeat or permission.approval_for(write, row)
    throttle.wait_for_turn(call, write.definition)
    _check_credentials(write)
    if row.is_open and not repeat and not permission.is_safe_to_repeat(write, row):
        return None  # the receiver's window closed while assumptions were probed
    why_again = _why_again(effect, repeat) if effect and rules.made(effect.attempts) else ""
    attempted = sending.send(write, row, older, approval)
    if attempted is None:
        return None
    if why_again:
        call.turn.report.note("redone", call, why_again)
    row, error = attempted
    if error is None or row.state == Effect.State.HAPPENED:
        return row
    return outcome.after_failure(write, row, error)


def _why_again(effect: Effect, repeat: Approval | None) -> str:
    if repeat:
        return "a reviewer approved the repeat"
    if effect.is_open:
        return "the receiver honours its key"
    return f"the earlier {'write was undone' if effect.undone_at else 'attempt did not happen'}"


def _check_credentials(write: Write) -> None:
    """Before the intent, so that a missing credential leaves nothing in doubt."""
    for value in (*write.args, *write.kwargs.values()):
        if isinstance(value, Secret):
            try:
                value.reveal()
            except CredentialUnavailable as error:
                raise failures.block_on_credential(write.call, error) from None
