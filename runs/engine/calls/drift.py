"""What follows when an assumption has changed: stale marks, void approvals, a stop or a refresh."""

from django.db.models import Max, Q

from approvals import lifecycle
from approvals.models import Approval
from ledger import audit
from ledger.common import clock
from ledger.common.chunks import chunks
from ledger.common.text import counted
from ledger.models import Artifact, Assumption, AuditEvent, Checkpoint
from runs.engine import basis
from runs.engine.basis import Held, Parts
from runs.engine.interrupts import PassYielded
from runs.engine.scope import Scope
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.serialization.differences import differences
from runs.serialization.plain import readable

SHOWN = 50
# A source that moves faster than the work on it would keep a run busy for ever.
MAX_AUTO_REFRESHES = 25


def settle(scope: Scope, probed: list[Held], changed: dict[str, str]) -> None:
    """Record a round of probes. `changed` has, by path, the new value of those that drifted."""
    execution = scope.execution
    drifted = [held for held in probed if held.row.path in changed]
    by_itself = "refresh" in execution.run.auto and all(held.auto_refresh for held in drifted)
    if drifted and by_itself:
        by_itself = (
            execution.writer.unfenced(lambda: _refreshes_in_a_row(execution.run))
            < MAX_AUTO_REFRESHES
        )
    names = ", ".join(held.row.name for held in drifted)

    def write(run: Run) -> list[str]:
        came_back = any(held.row.state == Assumption.State.CHANGED for held in probed)
        for held in probed:
            row = held.row
            row.seen, row.checked_at = changed.get(row.path, ""), clock.now()
            row.state = Assumption.State.CHANGED if row.seen else Assumption.State.HOLDS
            row.save(update_fields=["seen", "checked_at", "state"])
        stale = mark_stale(run) if drifted or came_back else []
        if drifted:
            audit.record(run.ledger, run.worker, "drift", f"Found that {names} changed.")
            _void_approvals(run, changed, f"What it assumed has changed: {names}.")
        if drifted and by_itself:
            refresh(run, list(changed))
            audit.record(run.ledger, run.worker, "refresh", f"Refreshed {names}, as allowed.")
            run.save_changes()
        return stale

    stale = execution.writer.locked(write)
    if drifted and by_itself:
        raise execution.halt(PassYielded(f"It goes on with the new value of {names}."))
    if drifted:
        changes = [
            change
            for held in drifted
            for change in differences(held.parts.value, readable(held.row.seen), held.row.name)
        ]
        detail = {"changes": changes[:SHOWN], "stale": stale[:SHOWN], "stale_count": len(stale)}
        detail["change_count"] = len(changes)
        raise drifted[0].call.stop(Cause.DRIFT, _message(names, changes, stale), detail=detail)


def _refreshes_in_a_row(run: Run) -> int:
    """Since the run last waited for anything, or a person last acted."""
    events = AuditEvent.objects.of(run)
    breaks = events.filter(Q(by_person=True) | Q(to_state=State.WAITING))
    last = breaks.aggregate(last=Max("number", default=0))["last"]
    return events.of_kind("refresh").filter(number__gt=last).count()


def _message(names: str, changes: list[dict[str, str]], stale: list[str]) -> str:
    text = f"What the run assumed about {names} has changed"
    if len(changes) == 1 and len(changes[0]["old"] + changes[0]["new"]) < 160:
        where, old, new = (changes[0][part] for part in ("where", "old", "new"))
        text += f": {'it' if where == names else where} was {old}, and is now {new}."
    elif changes:
        text += f" in {counted(len(changes), 'place')}."
    else:
        text += ", in fields that are not shown."
    if stale:
        verb = "matches" if len(stale) == 1 else "match"
        text += f" {counted(len(stale), 'output')} no longer {verb}."
    return text


def mark_stale(run: Run) -> list[str]:
    """Mark all that rests on a changed part, unmark the rest, and name what is stale."""
    outdated = Assumption.objects.of(run).outdated()
    now = {row.path: Parts(row.seen) for row in outdated}
    rows = Checkpoint.objects.of(run).current().exclude(basis="")
    names: list[str] = []
    flips: dict[bool, list[tuple[int, str]]] = {True: [], False: []}
    columns = ("pk", "path", "basis", "stale", "name", "item_key")
    for pk, path, rests_on, was, name, key in rows.order_by("seq").values_list(*columns):
        stale = basis.differs(rests_on, now)
        if stale:
            names.append(f"{name} ({key})" if key else name)
        if stale != was:
            flips[stale].append((pk, path))
    for stale, flipped in flips.items():
        for some in chunks(flipped):
            Checkpoint.objects.with_ids([pk for pk, _ in some]).update(stale=stale)
            artifacts = Artifact.objects.of(run)
            artifacts.at_paths([path for _, path in some]).update(stale=stale)
    return names


def _void_approvals(run: Run, changed: dict[str, str], why: str) -> None:
    now = {path: Parts(seen) for path, seen in changed.items()}
    for approval in Approval.objects.in_force(run.ledger_id):
        if approval.action == "repeat_effect" or basis.differs(approval.basis, now):
            lifecycle.void(run.ledger, approval, why)


def refresh(run: Run, only: list[str] | None = None) -> None:
    """Forget the outdated values, so that the next pass probes anew and redoes what differs."""
    outdated = Assumption.objects.of(run).outdated()
    (outdated if only is None else outdated.at_paths(only)).supersede()
    run.epoch += 1
    run.disturbed = True
