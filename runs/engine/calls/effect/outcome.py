"""What a call makes of its write: the result, or the stop that follows a failed attempt."""

from typing import Any

from ledger.common import clock
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs.authoring import errors
from runs.engine import failures
from runs.engine.calls.effect import permission, resend_rules, unknown
from runs.engine.calls.effect.write import Write
from runs.engine.interrupts import ScopeSuspended
from runs.engine.rules import match
from runs.models.causes import Cause
from runs.serialization import aftermath, envelope
from runs.serialization.codec import codec_of
from runs.serialization.tagged import Unstorable


def result_of(write: Write, effect: Effect) -> Any:
    """Of a write that happened."""
    call = write.call
    if call.execution.is_resume or call.execution.run.restored_at:
        match.check(write.described, effect, write.terms)
    return stored_result(write, effect)


def stored_result(write: Write, effect: Effect) -> Any:
    call = write.call
    why = next((a["detail"] for a in reversed(effect.attempts) if "detail" in a), "")
    if effect.result is not None:
        try:
            result = codec_of(write.definition.fn).loads(effect.result)
            made_now = write.watch is not None and write.watch.is_noted
            if effect.result.startswith(envelope.START) and not made_now:
                aftermath.replay(effect.result, write.definition, write.args, write.kwargs)
            return result
        except Unstorable as error:
            why = failures.describe(error)
    message = f"{effect.label} happened, but its result cannot be used: {why}".strip(": ")
    raise call.stop(
        Cause.LOST_RESULT,
        message,
        subject=effect.label,
        refused=effect.result is not None,  # Other code may be able to read it.
        detail={"key": effect.key},
    )


def after_failure(write: Write, effect: Effect, error: BaseException) -> Effect:
    """Return the effect if a lookup shows that it happened after all; otherwise stop."""
    call, definition = write.call, write.definition
    if isinstance(error, errors.CredentialRefused):
        raise failures.block_on_credential(call, error)
    if definition.is_transaction and not effect.is_open:
        if not (isinstance(error, errors.Rejected) or failures.is_transient(error)):
            raise failures.stop_for(call, error)
    elif effect.is_open:
        doubt = unknown.look_up(call, definition, effect, write.undoes)
        effect = doubt.effect
        if isinstance(error, errors.FailClosed) and not call.scope.undoing:
            raise failures.close(call, error)
        if effect.state == Effect.State.HAPPENED:
            return effect
        if effect.is_open and not _may_back_off_in_doubt(write, effect, error):
            raise doubt.stop()
    raise not_happened(write, effect, error)


def _may_back_off_in_doubt(write: Write, effect: Effect, error: BaseException) -> bool:
    if isinstance(error, errors.Rejected) or not permission.has_tries_left(write, effect):
        return False
    covered = isinstance(error, errors.NotSent) and permission.approved_repeat(write, effect)
    return bool(covered) or resend_rules.key_is_honoured(
        effect.attempts, write.definition, clock.seconds()
    )


def not_happened(
    write: Write, effect: Effect, error: BaseException | None = None
) -> ScopeSuspended:
    """Back off, or hand it to a person."""
    call, definition, last = write.call, write.definition, resend_rules.made(effect.attempts)[-1]
    if last["outcome"] == Outcome.REJECTED:
        message = f"{definition.label} was refused, and did not happen: {last.get('detail', '')}"
        return call.stop(Cause.REJECTED, message, subject=definition.label)
    if error is None:
        error = errors.NotSent(f"{effect.label} did not happen.")
    tries = resend_rules.tries(effect.attempts)
    return failures.back_off(call, error, tries, definition.attempts, definition.backoff)
