"""Whether an attempt may be made: on a reviewer's word, a person's retry or the run's allowance."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter
from typing import Any

from approvals import lifecycle, policy
from approvals.models import Approval
from ledger.common import clock
from ledger.common.redaction import HIDDEN
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs import descriptions
from runs.engine import failures
from runs.engine.calls import approval_gate, assume
from runs.engine.calls.effect import resend_rules
from runs.engine.calls.effect.write import Write, argument_terms, policy_of, repeat_digest
from runs.engine.invocation import completed
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization import spellings
from runs.serialization.plain import row_contents

_BY_KEYWORD = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def is_asked_for(write: Write) -> bool:
    """Whether a person let the call go again. A `verify` allows only a lookup."""
    return write.call.released_by not in ("", "verify")


def has_tries_left(write: Write, effect: Effect) -> bool:
    return (
        write.call.may("retry") and resend_rules.tries(effect.attempts) < write.definition.attempts
    )


def is_safe_to_repeat(write: Write, effect: Effect) -> bool:
    """Whether a write in doubt may go again, because the receiver would drop a duplicate."""
    if not write.is_recorded_as(effect):
        return False
    honoured = resend_rules.key_is_honoured(effect.attempts, write.definition, clock.seconds())
    refused = effect.attempts[-1]["outcome"] == Outcome.REJECTED
    return honoured and (is_asked_for(write) or (not refused and has_tries_left(write, effect)))


def may_resend(write: Write, effect: Effect) -> bool:
    """Whether a write that surely is not in place may be tried once more."""
    if not (made := resend_rules.made(effect.attempts)):
        return True
    call, last = write.call, made[-1]
    if not write.is_recorded_as(effect) or effect.undone_at or is_asked_for(write):
        return True
    if effect.attempts[-1].get("set_aside"):
        return True
    if effect.inherited and _was_last_tried_before_the_restart(write, effect):
        return True  # A restart is a person's word to try again.
    if call.prior and call.prior.cause in (Cause.APPROVAL, Cause.CREDENTIAL, Cause.PARENT):
        return True  # it had stopped for something that it now has, not for a failure
    return last["outcome"] != Outcome.REJECTED and has_tries_left(write, effect)


def _was_last_tried_before_the_restart(write: Write, effect: Effect) -> bool:
    execution = write.call.execution
    before = Run.objects.filter(restarts=execution.run.pk).values("ledger")
    rows = Effect.objects.with_key(effect.key).filter(ledger__in=before)
    then = execution.writer.unfenced(rows.values_list("attempts", flat=True).first) or []
    return len(resend_rules.made(then)) == len(resend_rules.made(effect.attempts))


def keeps_key(write: Write, effect: Effect) -> bool:
    """Whether the next attempt is at the same write. If not, it gets a row and a key of its own."""
    if effect.state == Effect.State.HAPPENED or not write.is_recorded_as(effect):
        return False
    if effect.attempts[-1].get("set_aside") and not effect.is_open:
        return False
    made = resend_rules.made(effect.attempts)
    spent = bool(made) and made[-1].get("key_spent", False)
    # A deliberate second write is marked in its row, and so keeps it.
    return effect.is_open or not spent or bool(effect.attempts[0].get("repeat"))


def approved_repeat(write: Write, effect: Effect) -> Approval | None:
    """The approval of a `repeat_effect` that was given for the write as it stands now."""
    call = write.call
    if call.path not in call.execution.journal.repeats:
        return None
    given = (
        Approval.objects.of(effect)
        .at_path(call.path)
        .given()
        .filter(action="repeat_effect", digest=repeat_digest(effect, call.digest))
    )
    return call.execution.writer.unfenced(given.order_by("-requested_at").first)


def approval_for(write: Write, row: Effect) -> Approval | None:
    """The approval that this attempt needs, if it needs one. Stops the call until it is given."""
    call = write.call
    if row.attempts and row.attempts[0].get("repeat"):
        # A deliberate second write that has not landed yet: it needs a yes for every attempt.
        if given := call.execution.writer.unfenced(
            lambda: _if_in_force(row.attempts[0]["approval"])
        ):
            assume.before_new_work(call.scope, force=True)
            return given
    elif not _rule_asks(write):
        return None
    return _require(write, row)


def check_defaults(write: Write, row: Effect, repeat: Approval) -> None:
    """A repeat is approved from the record. A default that it did not show needs its own yes."""
    terms, call = write.default_terms(), write.call
    if all(term in repeat.terms and term[1] != HIDDEN for term in terms):
        return
    while True:
        approval = _require(write, row)
        if call.execution.writer.locked(
            partial(approval_gate.take, approval=approval, key=row.key)
        ):
            return


def _require(write: Write, row: Effect) -> Approval:
    call, definition = write.call, write.definition
    terms = [["Item", call.scope.key]] if call.scope.key else []
    terms += write.terms() if call.execution.run.digest_key else argument_terms(row.arguments)
    bound_to = [row.key, policy_of(definition), *row_contents([write.args, write.kwargs])]
    if defaults := write.defaults():
        bound_to.append(defaults)
    ask = approval_gate.Ask(Approval.Kind.EFFECT, definition.label, terms, bound_to)
    ask.description = descriptions.of_write(row)
    return approval_gate.require(call, ask)


def _if_in_force(approval_id: str) -> Approval | None:
    given = Approval.objects.get(pk=approval_id)
    return given if given.state == Approval.State.USED and not policy.why_void(given) else None


def _defaults_for(rule: Callable[..., Any], write: Write) -> dict[str, Any]:
    """The rule judges what would be sent, so the effect's defaults take the place of its own."""
    if not ((defaults := write.defaults()) and (signature := spellings.signature_of(rule))):
        return {}
    given = signature.bind_partial(*write.args, **write.kwargs).arguments
    return {
        name: defaults[name]
        for name, each in signature.parameters.items()
        if name in defaults and name not in given and each.kind in _BY_KEYWORD
    }


def _rule_asks(write: Write) -> bool:
    call, rule = write.call, write.definition.approval
    try:
        asks = (
            rule(*write.args, **write.kwargs, **_defaults_for(rule, write))
            if callable(rule)
            else rule
        )
        if asks is not False and completed(asks, write.definition.timeout):
            return True
    except Exception as error:
        raise failures.stop_for(call, error) from None
    if not (call.prior and "approval" in call.prior.detail):
        return False
    # Relaxing the rule does not let through the very write that is already before a reviewer.
    if call.prior.detail["for"] == call.digest:
        return True
    why = "The arguments changed, and need no approval now."
    call.execution.writer.locked(lambda run: lifecycle.void_all(run.ledger, why, path=call.path))
    return False
