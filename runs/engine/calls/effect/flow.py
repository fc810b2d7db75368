"""Decides, from an effect's record, whether to return its result, send it, or stop."""

from typing import Any

from approvals.models import Approval
from ledger.models import Adoption, Effect
from runs.authoring.errors import CredentialUnavailable, WorkflowMistake
from runs.authoring.identity import CAPTURED
from runs.authoring.secrets import Secret
from runs.engine import borrowing, failures
from runs.engine.calls import assume, catching, children, parents, undone_blocks
from runs.engine.calls.effect import (
    evidence,
    once,
    outcome,
    permission,
    resend_rules,
    restored,
    send,
    throttle,
    transact,
    unknown,
)
from runs.engine.calls.effect.write import Write
from runs.engine.passes import DryPass
from runs.engine.rules import lookahead, match, orphans, twins
from runs.engine.standing_writes import Record, record_of
from runs.lifecycle import once_names
from runs.serialization import tagged
from runs.serialization.codec import codec_of
from runs.serialization.plain import digest
from runs.serialization.tagged import Unstorable


def run_effect(write: Write) -> Any:
    call, execution = write.call, write.call.execution
    call.named = write.is_named
    if (values := write.definition.captured) and execution.run.digest_key:
        variables = digest([name for name, _ in values])
        write.definition.variant = CAPTURED + variables[:3] + digest(values)[:12]
    if write.definition.marked:
        tagged.learn(tagged.marked_in(write.marked_arguments()))
    call.takes([*write.args, write.kwargs] if write.kwargs else write.args, write.definition)
    call.given = write.args, write.kwargs
    effect = execution.journal.take_effect(call.path, execution.writer.unfenced)
    if execution.is_resume:
        _spell_as_recorded(write, effect)
    found: Effect | Adoption | None = match.begin(write.described) if execution.is_resume else None
    if found is None:
        catching.raise_again(call)
        call.scope.ahead.pop(call.path, None)
        if effect and _was_taken_back(write, effect):
            return _old_result(write, effect)
        if not (effect or write.undoes) and (label := write.definition.undoes_label):
            raise WorkflowMistake(
                f"{write.definition.label} is the undo of {label}, and needs that write's key and "
                "result. Call run.undo with the name of the write."
            )
        if execution.is_resume and not (effect or write.undoes):
            undone_blocks.recognise(write.described)
    if execution.dry:
        return _dry_result(write, found or effect)
    if found or (effect and effect.is_in_place and not permission.approved_repeat(write, effect)):
        result = _result(write, found or effect)
        execution.report.note("reused", call)
        if call.prior:
            call.scope.moved_on()
        return result
    call.scope.require_live_pass()
    result = _result(write, _bring_about(write, effect))
    if effect:
        match.answer(call, effect.key)
    call.scope.moved_on()
    return result


def _was_taken_back(write: Write, effect: Effect) -> bool:
    """Whether the workflow itself has undone the write, or is doing so."""
    records = write.call.execution.journal.handled
    if not records.exists or effect.state != Effect.State.HAPPENED:
        return False
    return bool(write.call.scope.history or effect.path in records.undos)


def _old_result(write: Write, effect: Effect) -> Any:
    call, execution = write.call, write.call.execution
    match.answer(call, effect.key)
    if isinstance(execution, DryPass):
        execution.definitions[call.path] = write.definition
    execution.report.note("reused", call)
    return outcome.stored_result(write, effect)


def _spell_as_recorded(write: Write, effect: Effect | None) -> None:
    """Take the digest of the record in the call's place, if that has the same arguments."""
    call = write.call
    adoption = call.execution.journal.adoptions.get(call.path)
    recorded = [adoption.digest] if adoption else []
    recorded += filter(None, [effect.accepted_digest, effect.digest]) if effect else ()
    if not recorded or call.digest in recorded:
        return
    if effect and permission.approved_repeat(write, effect):
        return
    # A receiver that is sent a key again expects the same text, so there 5.00 is not 5.
    amounts = effect is None or effect.is_in_place or adoption is not None
    call.digest = next((e for e in recorded if call.means(e, amounts=amounts)), call.digest)


def _result(write: Write, record: Effect | Adoption | None) -> Any:
    if isinstance(record, Adoption):
        return match.adopted_result(write.described, record, codec_of(write.definition.fn))
    assert record is not None
    return outcome.result_of(write, record)


def _bring_about(write: Write, effect: Effect | None) -> Effect | Adoption:
    """Return the write once it is known to have happened. It loops only if the facts change."""
    while True:
        repeat = None
        if effect:
            effect, repeat = _examine(write, effect)
            if effect.is_in_place and not repeat:
                return effect
        with borrowing.for_a_write(write.call, in_doubt=bool(effect and effect.is_open)):
            if sent := _send(write, effect, repeat):
                return sent
        if repeat:
            write.call.execution.journal.repeats.discard(write.call.path)
        effect = effect and _read_again(write, effect.key)


def _read_again(write: Write, key: str) -> Effect:
    return write.call.execution.writer.locked(lambda run: evidence.current(run, key))


def _examine(write: Write, effect: Effect) -> tuple[Effect, Approval | None]:
    """Look up what is in doubt, and stop unless the write is in place or may be sent again."""
    doubt, execution, key = None, write.call.execution, effect.key
    if (since := execution.run.restored_at) and restored.may_be_behind(effect, since):
        effect = execution.writer.locked(
            lambda run: restored.put_in_doubt(evidence.current(run, key), since)
        )
    if effect.is_open:
        doubt = unknown.look_up(write.call, write.sender_of(effect), effect, write.undoes)
        effect = doubt.effect
    repeat = permission.approved_repeat(write, effect)
    if repeat or effect.is_in_place:
        return effect, repeat
    if doubt and effect.is_open:
        if not permission.is_safe_to_repeat(write, effect):
            raise doubt.stop(write.described)
    elif not permission.may_resend(write, effect):
        raise outcome.not_happened(write, effect)
    return effect, None


def _send(write: Write, effect: Effect | None, repeat: Approval | None) -> Effect | Adoption | None:
    """Make one attempt. `None` means that none was made, because the facts changed first."""
    call = write.call
    if call.scope.cancel_reason and not (write.undoes or repeat or (effect and effect.is_open)):
        raise call.scope.stop(None)  # It did not happen, so the cancel takes its place.
    write.check_signature()
    keeps_key = effect is not None and permission.keeps_key(write, effect)
    claim = None
    if write.is_named and not (effect and effect.is_open):
        claim = once.look(write)
        keeps_key = keeps_key and bool(claim.newest and effect and claim.newest.key == effect.key)
    if shared := _make_way(write, effect, repeat, claim):
        return shared if isinstance(shared, Adoption) else None
    assume.before_new_work(call.scope, force=repeat is not None)
    key = once_names.key_of(claim.name, claim.next_generation) if claim else ""
    row, older = (effect, None) if effect and keeps_key else (write.new_row(effect, key), effect)
    intent = send.Intent(write, row, older, claim)
    if not row.attempts and (since := restored.since(write)):
        recorded = send.record_doubt(intent, restored.stand_in(since), repeat)
        return _bring_about(write, row) if recorded else None
    return _attempt(intent, effect, repeat)


def _make_way(
    write: Write, effect: Effect | None, repeat: Approval | None, claim: once.Claim | None
) -> Adoption | bool:
    """Stop if a rule or a name forbids an attempt. True means that the facts changed."""
    execution = write.call.execution
    taken = claim if claim and once.is_in_the_way(write, claim, effect) else None
    if taken and once.is_the_same(write, taken) and (shared := once.share(write, taken)):
        match.answer(write.call, shared.key)
        execution.progressed = True
        return shared
    if not write.undoes and (execution.is_resume or execution.run.family):
        children.check_none_rolled_back(write.call.scope)
        orphans.check(write.described)
        if not repeat:  # Its reviewer was shown the twin, and chose to make the write.
            twins.check(write.described)
    if taken and (stop := once.stop(write, taken)):
        raise stop
    return taken is not None


def _attempt(intent: send.Intent, last: Effect | None, repeat: Approval | None) -> Effect | None:
    write, call, row = intent.write, intent.write.call, intent.effect
    approval = repeat or permission.approval_for(write, row)
    if approval and approval.action:
        permission.check_defaults(write, row, approval)
    throttle.wait_for_turn(call, write.definition)
    _check_credentials(write)
    if not write.undoes:
        parents.check(call, approval)
    if row.is_open and not repeat and not permission.is_safe_to_repeat(write, row):
        return None  # the receiver's window closed while assumptions were probed
    why_again = _why_again(last, repeat) if last and resend_rules.made(last.attempts) else ""
    make = transact.attempt if write.definition.is_transaction else send.send
    attempted = make(intent, approval)
    if attempted is None:
        return None
    if why_again:
        call.execution.report.note("redone", call, why_again)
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


def _dry_result(write: Write, record: Effect | Adoption | None) -> Any:
    call, execution, codec = write.call, write.call.execution, codec_of(write.definition.fn)
    assert isinstance(execution, DryPass)
    execution.definitions[call.path] = write.definition

    def result_of(other: Record) -> Any:
        rows = Effect.objects.of(other).with_key(other.key)
        stored = execution.writer.unfenced(rows.values_list("result", flat=True).first)
        if stored is None:
            raise Unstorable("It has no result.")
        return codec.loads(stored)

    if isinstance(record, Adoption):
        return match.adopted_result(write.described, record, codec)
    if record and record.is_open:
        raise call.scope.stop(None)
    if record and record.is_in_place:
        if blocker := match.misfit(write.described, record, write.terms):
            return lookahead.pass_over(write.described, result_of, record_of(record), blocker)
        return outcome.result_of(write, record)
    write.check_signature()
    write.stored_arguments()
    undone = record_of(record) if record and record.undone_at else None
    return lookahead.pass_over(write.described, result_of, undone)
