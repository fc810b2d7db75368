"""Closing: a run ends as done only if every write of its final code is on record.

A pass does not enter finished items, so other code may have finished them. And other code may have
begun work that this code lacks.
"""

from collections.abc import Iterator

from django.db.models import Max

from approvals.models import Approval
from ledger import paths
from ledger.common.chunks import chunks
from ledger.common.text import counted, listing
from ledger.models import Adoption, Batch, Blocker, Checkpoint, Effect, Item, Waiver
from ledger.models.details import CallDetail
from runs.engine import failures, reliance
from runs.engine.call import Call
from runs.engine.passes import DryPass, Pass
from runs.engine.rules import orphans, twins
from runs.engine.rules.findings import MAX_LISTED, Unrecorded, detail_of, title_of
from runs.engine.scope import Scope
from runs.lifecycle import family
from runs.models import Run
from runs.models.causes import MISFITS, Cause

CHANGES = 12
GAP = Waiver.Kind.GAP


def check_finished_work(root: Scope) -> None:
    """Replay finished items and children, unless this very code did all their work."""
    execution = root.execution
    lacking: list[Unrecorded] = []
    if execution.unentered and not execution.met_no_change:
        survey = execution.surveys.own(to_the_end=True)
        lacking = [*lacking_in(survey), *_taken_by_finished_items(survey)]
        if missed := execution.unentered - survey.entered:
            raise _end(root).stop(
                Cause.CHANGED_CALL,
                f"Replayed from the top, the workflow did not come to {listing(sorted(missed))} "
                "again. Put the clock, random numbers and all I/O into steps.",
            )
    for each in lacking:
        if each.blocker and each.blocker.cause == Cause.BACKOFF:
            raise failures.stop_for(_end(root), ConnectionError(each.blocker.message))
    check_nothing_missing(root, lacking)


def check_shared_writes(root: Scope) -> None:
    """A write that this run took for its own by its name may have been undone by its maker."""
    run, journal = root.execution.run, root.execution.journal
    if not any(row.once for row in journal.adoptions.values()):
        return
    undone = Adoption.objects.of(run).current().shared().undone().defer("result").order_by("pk")
    rows = root.execution.writer.unfenced(lambda: reliance.among(run, undone.all()))
    calls: list[CallDetail] = [
        _begun(row.scope, row.path, row.name, row.item_key, row.digest) | {"can_make": True}
        for row in rows
        if not journal.is_waived(GAP, row.path, row.digest)
    ]
    if calls:
        message = (
            f"This run relies on {listing(map(title_of, calls))}, which "
            f"{reliance.maker(run, rows)} made and has since undone."
        )
        detail = {"calls": calls[:MAX_LISTED]}
        raise _end(root).stop(Cause.SHARED_UNDONE, message, subject=calls[0]["name"], detail=detail)


def lacking_in(survey: DryPass) -> list[Unrecorded]:
    """The calls of finished items that have no record, and that nobody has left as a gap."""
    waived = survey.journal.is_waived
    return [
        each
        for each in survey.unrecorded
        if each.call.scope.finished and not waived(GAP, each.call.path, each.call.digest)
    ]


def _taken_by_finished_items(survey: DryPass) -> Iterator[Unrecorded]:
    """Calls that the pass let have their records, as it never met the calls that adopted them."""
    for each in survey.unrecorded:
        call = each.call
        if call.scope.finished or call.scope.is_excused or not survey.journal.adoptions:
            continue
        taken = each.blocker and each.blocker.cause == Cause.CHANGED_EFFECT
        if taken and not survey.journal.is_waived(GAP, call.path, call.digest):
            yield each


def _lacking_in_children(execution: Pass) -> Iterator[CallDetail]:
    """A write that a deploy moves into a child that has ended would be made by nobody."""
    if not execution.journal.children:
        return
    for child in execution.writer.unfenced(execution.surveys.changed_descendants):
        for each in lacking_in(execution.surveys.of(child, to_the_end=True)):
            if each.write and not each.blocker and not twins.find(each.write):
                yield _in_child(child, detail_of(each.call))


def _taken_from_children(execution: Pass) -> Iterator[CallDetail]:
    """A write that this run has adopted cannot also answer a child that still makes it."""
    taken = [row for row in execution.journal.adoptions.values() if not row.once]
    if not (taken and execution.journal.children):
        return
    surveys = execution.surveys
    below = execution.writer.unfenced(lambda: family.descendants(execution.run))
    done = {child.ledger_id: child for child in below if child.result and not child.rolling_back}
    for row in taken:
        if (child := done.get(row.made_in or 0)) and surveys.is_started(child):
            both = surveys.own().journal.writes, surveys.of(child).journal.writes
            if all(each.has_answered(row.key, row.digest) for each in both):
                yield _in_child(child, _begun("", row.key, row.made_as, "", row.digest))


def _in_child(child: Run, call: CallDetail) -> CallDetail:
    path, name = f"~child/{child.id}/{call['path']}", f"{call['name']} in the run {child}"
    return call | {"scope": "", "path": path, "name": name}


def check_nothing_missing(root: Scope, lacking: list[Unrecorded]) -> None:
    execution = root.execution
    more = [
        each
        for each in (*_lacking_in_children(execution), *_taken_from_children(execution))
        if not execution.journal.is_waived(GAP, each["path"], each["digest"])
    ]
    if not (count := len(lacking) + len(more)):
        return
    calls = [*(_lacking(each) for each in lacking[:MAX_LISTED]), *more][:MAX_LISTED]
    if not (any("twin" in each for each in calls) or any(each.blocker for each in lacking)):
        # Catching up would go ahead of the orphans, and a new call may be one of them, changed.
        orphans.check_end(root)
    message = (
        "The code now makes calls that finished work has no record of: "
        f"{listing(map(title_of, calls), count)}."
    )
    stopped = [each for each in lacking if each.blocker and each.blocker.state in Blocker.STUCK]
    changes = [
        change | {"where": f"{each.call}: {change['where']}"}
        for each in stopped[:CHANGES]
        if each.blocker
        for change in each.blocker.detail.get("changes", ())
    ]
    if stopped and stopped[0].blocker:
        message += f" {stopped[0].call.scope.key or stopped[0].call}: {stopped[0].blocker.message}"
    if any("twin" in each for each in calls):
        message += " It looks like a recorded write in a new place. If it is, adopt it."
    detail = {"calls": calls, "changes": changes[:CHANGES]}
    raise _end(root).stop(Cause.MISSING_WRITE, message, subject=calls[0]["name"], detail=detail)


def _lacking(each: Unrecorded) -> CallDetail:
    if each.write is None:
        return detail_of(each.call) | {"can_make": True}
    if each.blocker and (known := each.blocker.detail.get("calls")):
        found: CallDetail = known[0] | {"can_make": True}
        return found
    return each.write.detail(twins.pair(each.write, twins.find(each.write)), can_make=True)


def check_nothing_dropped(root: Scope) -> None:
    """The workflow has returned, so whatever is still unfinished is not in its code."""
    execution = root.execution
    calls = execution.writer.unfenced(
        lambda: [*_dropped_writes(execution), *_dropped_items(execution)]
    )
    waived = execution.journal.is_waived
    calls = [each for each in calls if not waived(GAP, each["path"], each["digest"])]
    inside = {item for each in calls for item in paths.items_around(each["scope"])}
    if calls := [each for each in calls if each["path"] not in inside]:
        message = (
            f"The workflow returned without {counted(len(calls), 'piece')} of work that this run "
            f"had begun: {listing(map(title_of, calls[:5]), len(calls))}. A worker with code "
            "that has it goes on by itself."
        )
        detail = {"calls": calls[:MAX_LISTED]}
        raise _end(root).stop(Cause.DROPPED, message, subject=calls[0]["name"], detail=detail)


def _dropped_writes(execution: Pass) -> Iterator[CallDetail]:
    """Those that were tried and did not happen, and those that were put before a reviewer."""
    effects, excused = Effect.objects.of(execution.run), execution.journal.writes.excused
    tried = (
        effects.current().in_state(Effect.State.NOT_HAPPENED).filter(epoch__gte=execution.run.epoch)
    )
    asked = Approval.objects.of(execution.run).of_kind(Approval.Kind.EFFECT)
    begun: list[CallDetail] = []
    rows = list(tried.writes().defer("attempts", "arguments"))
    told = Checkpoint.objects.of(execution.run).of_kind(*Checkpoint.HANDLED)
    handled = set(map(paths.call_of, told.values_list("path", flat=True))) if rows else set()
    for row in (each for each in rows if each.path not in handled):
        made = effects.happened().filter(item_key=row.item_key)
        if not made.filter(label=row.label, digest=row.digest).exists():
            begun.append(_begun(row.scope, row.path, row.name, row.item_key, row.digest))
    for request in asked.live():
        made_anew = asked.in_state(Approval.State.USED).filter(item_key=request.item_key)
        # After a restore, a lookup can find the write while its approval is still unused.
        found = effects.current().at_path(request.path).happened().exists()
        if not (found or made_anew.filter(title=request.title, terms=request.terms).exists()):
            begun.append(_begun(request.scope, request.path, request.title, request.item_key))
    for each in {each["path"]: each for each in reversed(begun)}.values():
        adopted = Adoption.objects.of(execution.run).current().at_path(each["path"])
        if excused.isdisjoint(paths.items_around(each["path"])) and not adopted.exists():
            yield each


def _dropped_items(execution: Pass) -> Iterator[CallDetail]:
    if not execution.journal.batches:
        return
    batches = dict(
        Batch.objects.of(execution.run)
        .filter(epoch__gte=execution.run.epoch)
        .values_list("path", "name")
    )
    unfinished = Item.objects.of(execution.run).unfinished().defer("result")
    left = [
        each for each in unfinished if each.batch in batches and each.path not in execution.entered
    ]
    for items in chunks(left):
        scopes = [item.path for item in items]
        stopped = Blocker.objects.of(execution.run).in_scopes(scopes).exclude(cause__in=MISFITS)
        waiting = set(stopped.values_list("scope", flat=True))
        recorded = Checkpoint.objects.of(execution.run).in_scopes(scopes)
        begun = waiting.union(recorded.values_list("scope", flat=True))
        done = Item.objects.of(execution.run).filter(digest__in=[item.digest for item in items])
        done = done.finished()
        latest = dict(done.values_list("digest").annotate(Max("pk")))
        for item in items:
            # If its batch was renamed, or renamed back, the same item is finished in the other.
            again = latest.get(item.digest, 0) > (item.pk if item.path in waiting else 0)
            is_excused = not execution.journal.writes.excused.isdisjoint(
                paths.items_around(item.path)
            )
            if item.path in begun and not (again or is_excused):
                name = batches[item.batch]
                yield _begun("", item.path, name, item.key)


def _begun(scope: str, path: str, name: str, item_key: str, digest: str = "") -> CallDetail:
    return {"scope": scope, "path": path, "name": name, "item_key": item_key, "digest": digest}


def _end(root: Scope) -> Call:
    return Call(root, "~end", "The workflow", "")
