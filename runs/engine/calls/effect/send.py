"""One attempt: commit the intent, call, commit the outcome."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from approvals.models import Approval
from ledger.common import clock
from ledger.models import Effect
from ledger.models.effect import Attempt, Outcome
from runs.authoring.errors import CredentialRefused, NotSent, Rejected
from runs.engine import failures, lease, statements
from runs.engine.calls import approval_gate
from runs.engine.calls.effect import evidence, once
from runs.engine.calls.effect.evidence import Reply
from runs.engine.calls.effect.write import Write, operation
from runs.engine.interrupts import DatabaseLost, Interrupt, PassAborted
from runs.engine.invocation import invoke
from runs.models import Run
from runs.serialization import aftermath
from runs.serialization.codec import codec_of
from runs.system.event_loops import NotBegun
from runs.system.kill_timer import timer


@dataclass(slots=True)
class Intent:
    """A write that is about to be attempted."""

    write: Write
    effect: Effect
    older: Effect | None
    """The row that it takes the place of."""
    claim: once.Claim | None


def send(intent: Intent, approval: Approval | None) -> tuple[Effect, BaseException | None] | None:
    """The effect after the attempt, and what the call raised.

    `None` means that no intent was committed, because the facts changed: decide again.
    """
    write, effect = intent.write, intent.effect
    execution, path = write.call.execution, write.call.path
    attempt = new_attempt(write, approval)
    started = attempt["started"]
    number = len(effect.attempts) + 1
    # No other process knows of a first attempt, so its row needs no lock and no rereading.
    simple = number == 1 and not (intent.older or approval or effect.undoes)
    write.watch = aftermath.watch(write.definition, write.args, write.kwargs)
    execution.reached("before_intent", path)
    try:
        if simple and not intent.claim:
            _add(execution.run, effect, attempt)
            execution.writer.commit(statements.row_of(effect, "intent"))
        elif not execution.writer.locked(lambda run: intend(run, intent, attempt, approval)):
            return None
    except DatabaseLost:
        # The intent may have committed. Say that nothing was sent, as soon as we can.
        evidence.report_later(Reply(effect.key, number, attempt, Outcome.NOT_SENT, started))
        raise
    execution.reached("after_intent", path)
    reply, error = _call(write, effect, number)
    execution.reached("after_send", path)
    effect = _record(write, effect, reply, simple=simple)
    execution.progressed = True
    execution.reached("after_outcome", path)
    if error is not None and (isinstance(error, Interrupt) or failures.is_shutdown(error)):
        raise error
    return effect, error


def new_attempt(write: Write, approval: Approval | None) -> Attempt:
    started = clock.seconds()
    attempt = Attempt(
        worker=write.call.execution.run.worker,
        started=started,
        deadline=started + write.definition.timeout,
        outcome=Outcome.IN_FLIGHT.value,
    )
    if write.call.released_by:
        attempt["asked_for"] = True
    if approval:
        attempt.update({"approval": str(approval.pk), "repeat": bool(approval.action)})
    return attempt


def record_doubt(intent: Intent, attempt: Attempt, repeat: Approval | None) -> bool:
    """Give a new write its row without sending it. False means that the facts changed."""
    if repeat:
        attempt.update({"approval": str(repeat.pk), "repeat": True})
    return intent.write.call.execution.writer.locked(
        lambda run: intend(run, intent, attempt, repeat)
    )


def _add(run: Run, effect: Effect, attempt: Attempt) -> None:
    effect.attempts = [*effect.attempts, attempt]
    effect.at, effect.epoch, effect.family = clock.now(), run.epoch, run.family
    effect.derive_state()


def intend(run: Run, intent: Intent, attempt: Attempt, approval: Approval | None) -> bool:
    effect, older, claim = intent.effect, intent.older, intent.claim
    known = older or effect
    if known.attempts:
        current = evidence.current(run, known.key)
        if current.attempts != known.attempts:  # a late report came in meanwhile
            return False
        if not older:
            effect.pk, effect._state.adding = current.pk, False
    if claim and not once.can_take(claim):
        return False
    if approval and not approval_gate.take(run, approval, effect.key):
        return False
    if older:
        superseded = Effect.objects.of(run).with_key(older.key)
        superseded.supersede()
    _add(run, effect, attempt)
    effect.save(update_fields=["attempts", "state", "at", "epoch"] if effect.pk else None)
    if claim:
        once.take(run, intent.write, claim, effect)
    return True


def _call(write: Write, effect: Effect, number: int) -> tuple[Reply, BaseException | None]:
    call, definition, attempt = write.call, write.definition, effect.attempts[number - 1]
    sent, watch = False, write.watch

    def make() -> Any:
        nonlocal sent
        op = operation(effect, number, write.undoes)
        # Check the lease once more just before sending: this process may have been frozen.
        if clock.seconds() >= call.execution.lease_until:
            lease.confirm(call.execution)
        if not timer.begin(make, attempt["deadline"]):
            raise NotSent("The attempt's deadline passed before it could be sent.")
        sent = True
        return definition.fn(op, *write.args, **write.kwargs)

    def go() -> Any:
        try:
            return invoke(call, definition.timeout, make, deadline=attempt["deadline"])
        finally:
            timer.end(make)

    try:
        value = watch.during(go) if watch else go()
    except BaseException as raised:
        error = raised
        if watch:
            watch.take_back()
        # A plain function that returns an awaitable has run, and may have written.
        if isinstance(error, NotBegun) and _is_async(definition.fn):
            error = NotSent(str(error))
        if not sent or isinstance(error, NotSent):
            outcome = Outcome.NOT_SENT
        else:
            outcome = Outcome.REJECTED if isinstance(error, Rejected) else Outcome.UNKNOWN
        # A refused credential comes before the receiver has looked at the key.
        spent = outcome == Outcome.REJECTED and not isinstance(error, CredentialRefused)
        said = None, failures.describe(error), spent
        return Reply(effect.key, number, attempt, outcome, clock.seconds(), *said), error
    result, detail = storable(definition.fn, value)
    if watch and result is not None:
        result = watch.noted(result)
    reply = Reply(effect.key, number, attempt, Outcome.HAPPENED, clock.seconds(), result, detail)
    return reply, None


def _is_async(fn: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(fn) or inspect.isasyncgenfunction(fn)


def storable(fn: Callable[..., Any], value: Any) -> tuple[str | None, str]:
    """A write whose result cannot be stored has still happened."""
    try:
        return codec_of(fn).dumps(value), ""
    except Exception as error:
        return None, failures.describe(error)


def _record(write: Write, effect: Effect, reply: Reply, *, simple: bool) -> Effect:
    writer = write.call.execution.writer
    # An agent's tool can answer that it did nothing, which frees its name.
    idle = write.is_named and reply.result is not None and not write.definition.wrote(reply.result)

    def merge(run: Run) -> Effect:
        current = evidence.current(run, effect.key)
        reply.apply(current)
        evidence.save(current)
        if idle:
            once.let_go(current)
        return current

    try:
        if idle or not simple:
            return writer.locked(merge)
        reply.apply(effect)
        writer.commit(statements.row_of(effect))
    except PassAborted:
        # The lease is gone, but what this worker saw is still the best evidence there is.
        writer.unfenced(lambda: evidence.report_late(reply))
        raise
    return effect
