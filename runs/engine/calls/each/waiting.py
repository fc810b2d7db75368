"""Lets a pass leave out the items that still wait for what they waited for.

Other code might wait for something else. So an item is left out only if this very copy of the code
has run it up to that wait, with the same content and assumptions, and no recovery action since.
"""

import json
from collections.abc import Iterable

from approvals.models import Approval
from ledger.common import clock
from ledger.models import Blocker
from runs.engine.call import Call
from runs.engine.calls import child_terms
from runs.engine.calls.each.entries import Entry
from runs.engine.passes import Pass
from runs.engine.scope import Scope
from runs.models.causes import Cause

REMEMBERED = 100_000
_FOR_A_REVIEWER = (Cause.APPROVAL, Cause.REVIEW)
_WAITING = (Blocker.State.WAITING, Blocker.State.AWAITING_APPROVAL)


class _Seen:
    """The marks of the waits that this process has come to. To forget one costs only a replay."""

    recent: set[int] = set()
    older: set[int] = set()


def remember(marks: Iterable[int]) -> None:
    """Once the pass has ended in good order, and has saved all that it learnt from its items."""
    if len(_Seen.recent) > REMEMBERED:
        _Seen.older, _Seen.recent = _Seen.recent, set()
    _Seen.recent.update(marks)


def note(call: Call, entry: Entry, scope: Scope, blocker: Blocker | None) -> None:
    """The item was entered, and has stopped."""
    last = scope.last_call
    if not (blocker and last and blocker.state in _WAITING and blocker.path == last.path):
        return
    if scope.has_orphans or scope.cancel_reason or scope.undoing:
        return
    if blocker.cause == Cause.SIGNAL and "signals" not in blocker.detail:
        is_plain = blocker.subject == last.given_name  # A marked value in it would be hidden.
    elif blocker.cause in _FOR_A_REVIEWER:
        is_plain = not any(scope.assumptions())  # Each pass probes those, and may void the request.
    else:
        is_plain = not (blocker.cause == Cause.CHILD and call.execution.run.epoch)
    if is_plain:
        call.execution.waits_seen.append(_mark(call, entry, blocker))


def still_waits(call: Call, entry: Entry, blocker: Blocker) -> bool:
    if blocker.state not in _WAITING or call.scope.cancel_reason or call.scope.halting:
        return False
    mark = _mark(call, entry, blocker)
    if not (mark in _Seen.recent or mark in _Seen.older) or _is_woken(call.execution, blocker):
        return False
    call.execution.waits_seen.append(mark)
    return True


def _is_woken(execution: Pass, blocker: Blocker) -> bool:
    if blocker.wake_at and blocker.wake_at <= clock.now():
        return True
    if blocker.cause == Cause.SIGNAL:
        return execution.arrivals.has_signal(blocker.signals)
    if blocker.cause == Cause.CHILD:
        child = execution.arrivals.open_child(blocker.detail["child"])
        return child is None or child_terms.waits_for_word(execution, child)
    if blocker.cause in _FOR_A_REVIEWER:
        asked = execution.journal.live_approvals.get(blocker.path)
        return not (
            asked and asked.state == Approval.State.PENDING and asked.expires_at > clock.now()
        )
    return blocker.cause != Cause.TIMER


def _mark(call: Call, entry: Entry, blocker: Blocker) -> int:
    run, workflow = call.execution.run, call.execution.workflow
    code = run.worker, workflow and workflow.edition
    facts = run.pk, run.epoch, run.interventions, call.basis, entry.digest
    wait = blocker.path, str(blocker.cause), blocker.subject, blocker.wake_at
    return hash((code, facts, wait, json.dumps(blocker.detail, sort_keys=True)))
