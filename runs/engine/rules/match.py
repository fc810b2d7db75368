"""Match: a record answers a call only if place, effect and arguments all agree."""

import json
from collections.abc import Callable
from typing import Any

from ledger.common.text import clean
from ledger.models import Adoption, Blocker, Checkpoint, Effect, Waiver
from ledger.models.adoption import CHILD
from ledger.models.details import Fit
from runs.authoring.identity import find_effect
from runs.engine.call import Call
from runs.engine.journal import Saved
from runs.engine.rules import relatives, twins
from runs.engine.rules.findings import WriteCall
from runs.engine.standing_writes import Record, record_of
from runs.models.causes import Cause
from runs.serialization.codec import Codec
from runs.serialization.marked import unstash
from runs.serialization.tagged import Unstorable

SHOWN_CHANGES = 50
Terms = Callable[[], list[list[str]]]


def begin(write: WriteCall) -> Adoption | None:
    """Note that the code makes this call. Returns the adoption that answers it, if one does."""
    call, journal = write.call, write.call.execution.journal
    writes = journal.writes
    if not (writes.records or journal.adoptions or call.execution.dry):
        return None
    if call.path in writes.calls:
        message = f"{call.name} has the record of an earlier call. Give each call its own alias."
        raise call.stop(Cause.CHANGED_CALL, message)
    writes.calls[call.path] = call.digest, write.label, write.made
    adoption = journal.adoptions.get(call.path)
    if adoption and _answers(adoption, write):
        answer(call, adoption.key)
        if adoption.waived:
            call.execution.renewed.append((Adoption, adoption.pk, {"waived": False}))
        return adoption
    return None


def _answers(adoption: Adoption, write: WriteCall) -> bool:
    call = write.call
    if adoption.digest != call.digest or not write.made(adoption):
        return False
    if call.execution.journal.handled.is_taken_back(call.path):
        return True
    if adoption.undone_at:
        return call.execution.journal.is_waived(Waiver.Kind.GAP, call.path, call.digest)
    if adoption.once:
        return True
    # If the write answers another call that the code makes, then this call is a second one.
    journal, key = call.execution.journal, adoption.key
    if journal.lent.get(key, adoption.at) > adoption.at and relatives.has_adopted(write, key):
        return False
    return not journal.writes.has_answered(key, call.digest)


def answer(call: Call, key: str) -> None:
    """This call is that write, so the write has been reached."""
    writes = call.execution.journal.writes
    if writes.records:
        writes.answers.setdefault(key, (call.path, call.digest))


def check(write: WriteCall, effect: Effect, terms: Terms) -> None:
    """Stop unless this write, which has happened in the call's place, is the call's."""
    if blocker := misfit(write, effect, terms):
        raise write.call.scope.stop(blocker)
    answer(write.call, effect.key)
    if effect.waived:
        write.call.execution.renewed.append((Effect, effect.pk, {"waived": False}))


def check_child(write: WriteCall, saved: Saved, child_id: str) -> None:
    """A child may have written, so it is never started again, whatever has changed."""
    call, ledger_id = write.call, write.call.execution.run.ledger_id
    workflow = call.execution.journal.children.get(child_id, write.label)
    where = child_id, call.path, call.name, call.scope.key, saved.digest
    record = Record(*where, workflow, CHILD, "", ledger_id, happened=True, left=False)
    adopted = call.execution.journal.writes.answers.get(child_id, (call.path,))[0] != call.path
    if saved.digest == call.digest and write.made(record) and not adopted:
        answer(call, child_id)
        return
    if saved.digest != call.digest:
        stop = call.mismatch(Checkpoint, saved.pk, is_child=True)
    else:
        was = "adopted by an earlier call" if adopted else f"started as {workflow}"
        message = f"{call.name} now starts {write.label}, but its child was {was}."
        stop = call.stop(Cause.CHANGED_CALL, message, detail={"now": call.digest, "is_child": True})
    if stop.blocker and stop.blocker.path == call.path:
        stop.blocker.detail |= {"child": child_id, "calls": [write.detail(elsewhere(write)[0])]}
    raise stop


def misfit(write: WriteCall, effect: Effect, terms: Terms) -> Blocker | None:
    if (found := _difference(write, effect)) is None:
        return None
    call, first, (cause, message) = write.call, record_of(effect), found
    pair: tuple[Record, Fit] | None = first, "arguments"
    changes, displaced = write.changes_from(first)[:SHOWN_CHANGES], False
    if cause == Cause.CHANGED_EFFECT:
        pair, shifted = elsewhere(write)
        displaced = not pair and call.digest != effect.digest and _is_made_elsewhere(write, effect)
        message += "".join(_in_words(change) for change in changes[:2]) + shifted
        if displaced:
            message += " The code makes that write in another place, so this call is a new one."
    elif call.execution.journal.writes.has_answered(effect.key, call.digest):
        pair = None  # An earlier call has adopted it, and one write answers one such call.
    elif call.digest != effect.digest or find_effect(effect):
        pair = first, "effect"
    detail = {
        "key": effect.key,
        "changes": changes,
        "displaced": displaced,
        "now": call.digest,
        "terms": terms(),
        "calls": [write.detail(pair)],
    }
    return call.blocker(cause, message, subject=effect.label, detail=detail)


def _in_words(change: dict[str, str]) -> str:
    old, new = clean(change["old"], 60), clean(change["new"], 60)
    return f" Its {change['where']} was {old}, and is now {new}."


def _is_made_elsewhere(write: WriteCall, effect: Effect) -> bool:
    """Whether another call of the code has the very arguments of the write in this one's place."""
    survey = write.call.execution.surveys.own()
    return survey.journal.writes.has_answered(effect.key, effect.digest) or any(
        each.write and each.call.means(effect.digest) and each.write.made(effect)
        for each in (() if write.call.execution.dry else survey.unrecorded)
    )


def elsewhere(write: WriteCall) -> tuple[tuple[Record, Fit] | None, str]:
    """For a call that differs from the record in its place: its write, if that is elsewhere."""
    call = write.call
    if call.execution.dry:
        alike = twins.candidates(write, call.execution.journal.writes)
    else:
        alike = twins.find(write)
    same = [each for each in alike if call.means(each.digest)]
    if not same:
        return None, ""
    said = f" A write with these arguments stands as {same[0]}: the writes have changed places."
    return twins.pair(write, same), said


def _difference(write: WriteCall, effect: Effect) -> tuple[Cause, str] | None:
    call = write.call
    if not write.made(effect):
        return Cause.OTHER_EFFECT, (
            f"{call.name} has already happened as {effect.label}, and the code now makes it with "
            f"another effect, {write.label}."
        )
    if call.digest == effect.accepted_digest:
        return None
    if call.digest != effect.digest:
        message = f"{effect.label} has already happened, with other arguments than it has now."
        return Cause.CHANGED_EFFECT, message
    adopter = call.execution.journal.writes.answers.get(effect.key, (call.path,))[0]
    if adopter != call.path or relatives.has_adopted(write, effect.key):
        return Cause.CHANGED_EFFECT, (
            f"{effect.label} has happened once, and an earlier call has adopted that write. The "
            "code makes it here as well."
        )
    if _is_found_by_position(call, effect):
        return Cause.FOUND_BY_POSITION, (
            f"After the restore, the lookup found a write under the key of {call}. That key says "
            "only where it comes in a list, and the list was read again since. The write may "
            "be for something else: check at the receiver."
        )
    return None


def _is_found_by_position(call: Call, effect: Effect) -> bool:
    """Whether all that is known of it is that a forgotten attempt with its key landed."""
    if not call.execution.run.restored_at or call.named:
        return False
    found = [each for each in effect.attempts if each["outcome"] == "happened"]
    forgotten = all("restored" in each and each.get("settled_by") == "lookup" for each in found)
    if not forgotten or "repeat" in effect.attempts[0] or "restored" not in effect.attempts[0]:
        return False
    if any(scope.after_restore for scope in call.scope.chain):
        return True
    run, around = call.execution.run, [scope.path for scope in call.scope.chain]
    read = Checkpoint.objects.of(run).in_scopes(around).steps()
    in_loop = call.name != call.given_name
    return in_loop and call.execution.writer.unfenced(read.filter(at__gte=run.restored_at).exists)


def adopted_result(write: WriteCall, adoption: Adoption, codec: Codec) -> Any:
    try:
        if adoption.typed and adoption.result:
            typed = unstash(json.loads(adoption.result)) or "null"
            return codec.loads(codec.dumps(codec.from_json(typed)))
        if adoption.result is not None:
            return codec.loads(adoption.result)
        why = "it was not kept"
    except Unstorable as error:
        why = str(error)
    call = write.call
    record = Record(
        *(adoption.key, call.path, adoption.made_as, "", call.digest, write.label, write.source),
        *(write.variant, adoption.made_in or 0, True, False),
    )
    raise call.stop(
        Cause.TWIN,
        f"{call} is a write that was already made, but that write's result cannot be used here: "
        f"{why}. Adopt it again, and give the result.",
        detail={"calls": [write.detail((record, "arguments"))], "asks_result": True},
    )
