"""Takes one entry's action. The caller holds the entry's lock, in the transaction that saves it."""

from dataclasses import replace

from approvals import roles
from approvals.models import Role
from ledger import audit
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Refused
from runs.bulk import offers, previews
from runs.lifecycle import ownership
from runs.lifecycle.locking import locked
from runs.models import BulkEntry, Run
from runs.models.causes import Cause
from runs.models.states import State as RunState
from runs.recovery import selection, service
from runs.recovery.options import BUSY, Request

State = BulkEntry.State
AGAIN_SECONDS = 2


def act(entry: BulkEntry) -> None:
    bulk = entry.bulk
    try:
        # A refusal takes back all that was written under this lock.
        with locked(entry.run_id) as run:
            if entry.action == offers.TAKE:
                ownership.hand_over(run.pk, bulk.requested_by, bulk.requested_by, bulk.reason)
                end(entry, State.DONE, f"{bulk.requested_by} owns it.")
            elif bulk.credential:
                _resume_with_credential(entry, run)
            else:
                _recover(entry, run)
    except Refused as refusal:
        end(entry, State.REFUSED, str(refusal))


def end(entry: BulkEntry, state: State, outcome: str) -> None:
    entry.state, entry.outcome, entry.ended_at = state, clean(outcome), clock.now()
    entry.save()


def _recover(entry: BulkEntry, run: Run) -> None:
    seen = entry.preview
    # A token is outdated by any action on the run, this bulk's own earlier entries too.
    ours = _interventions(entry)
    if ours and run.interventions != seen["interventions"] + ours:
        raise Refused("Someone else has acted on the run since the preview.")
    if not ours and seen["cause"] not in ("", run.cause) and entry.action == "terminate":
        raise Refused("The run is no longer stopped as it was in the preview.")
    request = replace(previews.request_of(entry), token="" if ours else seen["token"])
    if ours and run.state == RunState.RUNNING and _has_to_wait(run, request):
        entry.not_before = clock.after(AGAIN_SECONDS)
        entry.save()
        return
    receipt = service.recover(run.pk, request, entry.bulk.requested_by)
    if previews.scope_of(receipt.option) != seen["scope"]:
        raise Refused("The action's tier or scope has changed since the preview.")
    entry.run = receipt.run  # It may have continued as a new one.
    if receipt.approval:
        entry.state, entry.approval = State.ASKED, receipt.approval
        entry.save()
    else:
        end(entry, State.DONE, _accepted(receipt))


def _has_to_wait(run: Run, request: Request) -> bool:
    """An earlier entry has set the run going, and this action needs it to stand still."""
    return service.options(run, request)[request.action].why_not == BUSY


def _interventions(entry: BulkEntry) -> int:
    taken = BulkEntry.objects.filter(bulk=entry.bulk_id, run=entry.run_id)
    done = taken.filter(state=State.DONE).count()
    return done + taken.filter(approval__isnull=False).count()


def _resume_with_credential(entry: BulkEntry, run: Run) -> None:
    user, name = entry.bulk.requested_by, entry.bulk.credential
    roles.require(user, Role.OPERATOR, run.workflow, "resume a run")
    data = {"credential": name, "bulk": str(entry.bulk_id)}
    audit.record(run.ledger, user, "credential", f"Renewed the credential {name}.", data=data)
    request = replace(previews.request_of(entry), cause=Cause.CREDENTIAL, subject=name)
    if run.state == RunState.PAUSED or run.pause_asked:
        end(entry, State.LEFT_OUT, "A person has paused it, and it stays paused.")
    elif not selection.blockers(run, request).stuck().exists():
        end(entry, State.DONE, "It had gone on by itself.")
    else:
        end(entry, State.DONE, _accepted(service.recover(run.pk, request, user)))


def _accepted(receipt: service.Receipt) -> str:
    """It is stored, so it says nothing of the run's state, which is about to change."""
    new = f" The new run is {receipt.new_run.id}." if receipt.new_run else ""
    return f"Accepted: {receipt.option.summary}{new}"
