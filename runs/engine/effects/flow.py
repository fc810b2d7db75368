"""Decides, from an effect's record, whether to return its result, send it, or stop."""

from typing import Any

from approvals import lifecycle
from approvals.models import Approval
from ledger import clock
from ledger.models import Effect
from runs.authoring import errors
from runs.authoring.secrets import Secret
from runs.causes import Cause
from runs.engine import assumptions, failures, gate, guard
from runs.engine.effects import evidence, rules, sending, unknown
from runs.engine.effects.write import (
    Write,
    argument_terms,
    named_arguments,
    policy_of,
    repeat_digest,
)
from runs.engine.stops import Close
from runs.limits import throttle
from runs.values.codec import codec_of
from runs.values.differences import differences
from runs.values.tagged import Unstorable


def run_effect(write: Write) -> Any:
    call = write.call
    call.takes([*write.args, write.kwargs] if write.kwargs else write.args)
    effect = call.turn.journal.effects.pop(call.path, None)
    if effect and effect.state == Effect.State.HAPPENED and not _wants_another(write, effect):
        call.turn.report.note("reused", call)
        if call.prior:
            call.scope.moved_on()
        return _result(write, effect)
    while True:
        repeat = None
        if effect and effect.is_open:
            effect, repeat = _settle(write, effect)
        if effect and effect.state == Effect.State.HAPPENED and not effect.undone_at:
            repeat = _approved_repeat(write, effect) if _wants_another(write, effect) else None
            if repeat is None:
                break
        elif effect and effect.digest == call.digest and not (repeat or effect.undone_at):
            _check_may_resend(write, effect)
        effect, sent = _send(write, effect, repeat)
        if sent:
            break
    assert effect is not None
    result = _result(write, effect)
    call.scope.moved_on()
    return result


def _wants_another(write: Write, effect: Effect) -> bool:
    """Whether a write that happened may have to be made anew."""
    changed = write.call.digest not in (effect.digest, effect.accepted_digest)
    return changed or bool(effect.undone_at) or effect.path in write.call.turn.journal.repeats


def _result(write: Write, effect: Effect) -> Any:
    call = write.call
    if call.digest not in (effect.digest, effect.accepted_digest):
        now = write.stored_arguments()
        changes = list(differences(named_arguments(effect.arguments), named_arguments(now)))
        raise call.stop(
            Cause.CHANGED_EFFECT,
            f"{effect.label} has already happened, with other arguments than it has now.",
            subject=effect.label,
            detail={
                "key": effect.key,
                "changes": changes[:50],
                "now": call.digest,
                "terms": argument_terms(now),
            },
        )
    why = next((a["detail"] for a in reversed(effect.attempts) if "detail" in a), "")
    if effect.result is not None:
        try:
            return codec_of(write.definition.fn).loads(effect.result)
        except Unstorable as error:
            why = failures.describe(error)
    message = f"{effect.label} happened, but its result cannot be used: {why}".strip(": ")
    raise call.stop(Cause.LOST_RESULT, message, subject=effect.label, detail={"key": effect.key})


def _settle(write: Write, effect: Effect) -> tuple[Effect, Approval | None]:
    """Look an unknown write up. It comes back still unknown only if a repeat is allowed."""
    call = write.call
    doubt = unknown.look_up(call, write.definition, effect, write.undoes)
    effect = doubt.effect
    if not effect.is_open:
        return effect, None
    if call.digest == effect.digest:
        if repeat := _approved_repeat(write, effect):
            return effect, repeat
        if _is_safe_to_repeat(write, effect):
            return effect, None
    raise doubt.stop()


def _is_safe_to_repeat(write: Write, effect: Effect) -> bool:
    honoured = rules.key_is_honoured(effect.attempts, write.definition, clock.seconds())
    refused = effect.attempts[-1]["outcome"] == "rejected"
    return honoured and (_asked_to_send(write) or (not refused and _has_tries_left(write, effect)))


def _asked_to_send(write: Write) -> bool:
    return write.call.released_by not in ("", "verify")


def _has_tries_left(write: Write, effect: Effect) -> bool:
    return write.call.may("retry") and rules.tries(effect.attempts) < write.definition.attempts


def _check_may_resend(write: Write, effect: Effect) -> None:
    """Earlier attempts surely did not happen; another needs a person or the run's allowance."""
    if effect.is_open or _asked_to_send(write) or (write.call.prior and _waited(write)):
        return
    last = effect.attempts[-1]
    if last["started"] < write.call.turn.run.created_at.timestamp():
        return  # made before a restart, which is a person's word to try again
    if last["outcome"] == "rejected":
        raise _refused(write, errors.Rejected(last.get("detail", "")))
    if not _has_tries_left(write, effect):
        error = errors.NotSent(f"{effect.label} did not happen.")
        tries, definition = rules.tries(effect.attempts), write.definition
        raise failures.back_off(write.call, error, tries, definition.attempts, definition.backoff)


def _waited(write: Write) -> bool:
    """Whether it had stopped for an approval or a credential, rather than for a failure."""
    prior = write.call.prior
    return prior is not None and prior.cause in (Cause.APPROVAL, Cause.CREDENTIAL)


def _approved_repeat(write: Write, effect: Effect) -> Approval | None:
    call = write.call
    if call.path not in call.turn.journal.repeats:
        return None
    given = Approval.objects.filter(
        ledger_id=effect.ledger_id,
        path=call.path,
        action="repeat_effect",
        state__in=(Approval.State.APPROVED, Approval.State.USED),
        digest=repeat_digest(effect, call.digest),
    )
    return call.turn.writer.unfenced(given.order_by("-requested_at").first)


def _send(
    write: Write, effect: Effect | None, repeat: Approval | None
) -> tuple[Effect | None, bool]:
    """Make one attempt. Returns the effect and whether it is now known to have happened."""
    call, turn = write.call, write.call.turn
    write.check_signature()
    if effect is None and not write.undoes:
        guard.check_nothing_unreached(call)
    assumptions.go_live(call.scope, force=repeat is not None)
    same = effect and effect.digest == call.digest and effect.state != Effect.State.HAPPENED
    row, older = (effect, None) if effect and same else (write.new_row(effect), effect)
    approval = repeat or _approval(write, row)
    throttle.wait_for_turn(call, write.definition)
    _check_credentials(write)
    was_open = row.is_open
    if was_open and not repeat and not _is_safe_to_repeat(write, row):
        return effect, False  # the receiver's window closed while assumptions were probed
    attempted = sending.send(write, row, older, approval)
    if attempted is None:
        if repeat:
            turn.journal.repeats.discard(call.path)
        key = effect.key if effect else ""
        return effect and turn.writer.locked(lambda run: evidence.current(run, key)), False
    row, error = attempted
    if effect:
        turn.report.note("redone", call, _why_again(effect, repeat, was_open=was_open))
    if row.state != Effect.State.HAPPENED:
        assert error is not None
        row = _after_failure(write, row, error)
    return row, True


def _why_again(effect: Effect, repeat: Approval | None, *, was_open: bool) -> str:
    if repeat:
        return "a reviewer approved the repeat"
    if effect.undone_at:
        return "the earlier write was undone"
    return "the receiver honours its key" if was_open else "the earlier attempt did not happen"


def _after_failure(write: Write, effect: Effect, error: BaseException) -> Effect:
    """Return the effect if a lookup shows that it happened after all; otherwise stop."""
    call, definition = write.call, write.definition
    if isinstance(error, errors.CredentialRefused):
        raise failures.block_on_credential(call, error)
    tries = rules.tries(effect.attempts)
    if effect.is_open:
        doubt = unknown.look_up(call, definition, effect, write.undoes)
        effect = doubt.effect
        if effect.state == Effect.State.HAPPENED:
            return effect
        if isinstance(error, errors.FailClosed):
            raise call.turn.halt(Close(failures.describe(error)))
        covered = isinstance(error, errors.NotSent) and _approved_repeat(write, effect)
        honoured = rules.key_is_honoured(effect.attempts, definition, clock.seconds())
        again = (covered or honoured) and not isinstance(error, errors.Rejected)
        if effect.is_open and not (again and _has_tries_left(write, effect)):
            raise doubt.stop()
    elif isinstance(error, errors.Rejected):
        raise _refused(write, error)
    raise failures.back_off(call, error, tries, definition.attempts, definition.backoff)


def _refused(write: Write, error: errors.Rejected) -> BaseException:
    label = write.definition.label
    message = f"{label} was refused, and did not happen: {failures.describe(error)}"
    return write.call.stop(Cause.REJECTED, message, subject=label)


def _check_credentials(write: Write) -> None:
    """Before the intent, so that a missing credential leaves nothing in doubt."""
    for value in (*write.args, *write.kwargs.values()):
        if isinstance(value, Secret):
            try:
                value.reveal()
            except errors.CredentialUnavailable as error:
                raise failures.block_on_credential(write.call, error) from None


def _approval(write: Write, row: Effect) -> Approval | None:
    call, definition = write.call, write.definition
    rule, prior = definition.approval, call.prior
    try:
        needed = rule(*write.args, **write.kwargs) if callable(rule) else rule
    except Exception as error:
        raise failures.stop_for(call, error) from None
    # Relaxing the rule does not let through the very write that is already before a reviewer.
    asked = prior is not None and "approval" in prior.detail
    if not needed and not (asked and prior and prior.detail.get("for") == call.digest):
        if asked:
            why = "The arguments changed, and need no approval now."
            call.turn.writer.locked(lambda run: lifecycle.void_all(run.ledger, why, path=call.path))
        return None
    terms = [["Item", call.scope.key]] if call.scope.key else []
    terms += argument_terms(row.arguments)
    bound_to = [row.key, policy_of(definition)]
    return gate.require(call, gate.Ask(Approval.Kind.EFFECT, definition.label, terms, bound_to))
