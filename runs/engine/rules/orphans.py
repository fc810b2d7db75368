"""Orphans: nothing is sent, and no run ends as done, while the code passes by a write that stands.

A recorded write that a new one would go ahead of counts too, since the new one may be the same
write under another name.
"""

from collections.abc import Container, Iterable
from itertools import islice

from ledger import paths
from ledger.common.chunks import chunks
from ledger.common.text import listing
from ledger.models import Adoption, Blocker, Effect
from ledger.models.details import AnyDetail, Fit
from runs.authoring.identity import find_effect
from runs.engine.call import Call
from runs.engine.passes import Pass
from runs.engine.rules import twins
from runs.engine.rules.findings import MAX_LISTED, Withheld, WriteCall
from runs.engine.scope import Scope
from runs.engine.standing_writes import Record
from runs.lifecycle import family
from runs.models.causes import Cause

NAMES = 200
CHANGES = 12


def check(write: WriteCall) -> None:
    """Before each attempt. The stop is left to the outermost scope that has an orphan, so that a
    batch stops once, and not once an item."""
    call, execution = write.call, write.call.execution
    if not execution.journal.writes.any_due():
        return
    if execution.had_orphans or (not execution.met_no_change and execution.is_new_place(call.path)):
        execution.surveys.own()
    holder, groups = ahead_of(call)
    if groups and _was_made_before(call, groups):
        holder, groups = None, []
    if passed := due(execution, execution.passed_by):
        holder, groups = call.scope.chain[0], [*groups, passed[0]]
    if holder:
        found = twins.find(write)
        pair = twins.pair(write, found) or _look_alike(write)
        holder.withheld.append(Withheld(write, groups, found, pair))
        raise call.scope.stop(None)


def ahead_of(call: Call) -> tuple[Scope | None, list[list[Record]]]:
    """The recorded writes that come after a call, and the outermost scope that has any."""
    holder, groups = None, list[list[Record]]()
    for scope in reversed(call.scope.chain):
        if mine := scope.writes_ahead():
            holder, groups = scope, groups + mine
        if scope.added_later:
            break  # A recovery brought the item in, after later writes were made.
    return holder, groups


def due(execution: Pass, groups: list[list[Record]]) -> list[list[Record]]:
    """Those of the groups that have a write which the code still has to reach."""
    writes = execution.journal.writes
    with writes.lock:
        # From the end, and no further than the first that is due: every attempt asks.
        while groups and not (writes.any_due(groups[-1]) and _any_write_in(execution, groups[-1])):
            groups.pop()
        return groups


def _any_write_in(execution: Pass, records: list[Record]) -> bool:
    """A child that has ended with no write in place cannot be repeated, so it is no orphan."""
    writes = execution.journal.writes
    while writes.any_due(records) and records[-1].is_child:
        if execution.writer.unfenced(lambda: family.may_have_written(records[-1].key)):
            break
        records.pop()
    return bool(records)


def _was_made_before(call: Call, groups: list[list[Record]]) -> bool:
    """A write that is made again, after an undo or on purpose, already had its place ahead."""
    ledger_id = call.execution.run.ledger_id
    mine = Effect.objects.of(ledger_id)

    def read() -> bool:
        first = mine.at_path(call.path).happened().order_by("seq").last()
        if first is None:
            shared = Adoption.objects.of(ledger_id).at_path(call.path).shared()
            return shared.undone().exists()
        if first.undone_at is None:
            return True
        keys = [record.key for group in groups for record in group]
        return not any(
            mine.with_keys(s).filter(at__gt=first.undone_at).exists() for s in chunks(keys)
        )

    return call.execution.writer.unfenced(read)


def _look_alike(write: WriteCall) -> tuple[Record, Fit] | None:
    """A write nearby that a person might know to be this call's, though the engine cannot."""
    call, execution = write.call, write.call.execution
    direct = (group[-1] for group in call.scope.writes_ahead() if len(group) == 1)
    passed = (
        execution.passed_by[0]
        if len(execution.passed_by) == 1 and len(execution.passed_by[0]) == 1
        else []
    )
    near = [
        record
        for record in [*islice(direct, NAMES), *passed]
        if not _in_another_outer_item(record, call)
        if write.made(record)
        or (call.means(record.digest) and not record.is_child and not find_effect(record))
    ]
    if near and not execution.dry:
        made = execution.surveys.own().journal.writes
        near = [record for record in near if not made.still_makes(record, exactly=True)]
    return twins.pair(write, near, weak=True)


def _in_another_outer_item(record: Record, call: Call) -> bool:
    """A line of one order is not a renamed line of another."""
    outer = [paths.keys_around(path)[:-1] for path in (record.path, call.path)]
    return paths.place_of(record.path) == paths.place_of(call.path) and outer[0] != outer[1]


def blocker_for(scope: Scope) -> Blocker:
    """Of a scope that has withheld writes."""
    execution, withheld = scope.execution, scope.withheld[:MAX_LISTED]
    groups = {id(group): group for each in withheld for group in each.ahead_of}
    orphans = _listed(execution, [*groups.values(), *([] if scope.parent else execution.passed_by)])
    detail = _detail(
        execution, [*orphans, *(twin for each in withheld for twin in each.twins)], orphans
    )
    detail["calls"] = [each.write.detail(each.pair, repeats=bool(each.twins)) for each in withheld]
    differing = (each for each in withheld if each.pair and each.pair[1] != "arguments")
    detail["changes"] = [
        change | {"where": f"{each.write.call}: {change['where']}"}
        for each in islice(differing, CHANGES)
        if each.pair
        for change in each.write.changes_from(each.pair[0])
    ][:CHANGES]
    first, count = withheld[0].write.call, len(scope.withheld)
    message = (
        f"{listing((each.write.call for each in withheld[:5]), count)} "
        f"{'was' if count == 1 else 'were'} not sent, as the code has not reached what this run "
        f"already wrote: {listing(orphans)}."
    )
    if any(each.pair and each.pair[1] != "effect" for each in withheld):
        message += " It looks like the same write in a new place. If it is, adopt it."
        message += " For all runs at once, give the old name in aliases= or former_key=."
    holder = Call(scope, first.path, first.name, first.kind)
    return holder.blocker(Cause.UNREACHED, message, subject=first.given_name, detail=detail)


def check_end(root: Scope) -> None:
    execution = root.execution
    if due(execution, execution.passed_by):
        orphans = _listed(execution, execution.passed_by)
        message = (
            f"The workflow returned without reaching what this run already wrote: "
            f"{listing(orphans)}. That stays in place, so the run does not count as done."
        )
        detail = _detail(execution, orphans, orphans)
        raise Call(root, "~end", "The workflow", "").stop(Cause.UNREACHED, message, detail=detail)


def check_saga(undo: Call, calls: Container[str]) -> None:
    """Before a saga undoes these calls. A block that ends earlier than it once did cannot tell
    whether the writes beyond that point are its own, and must not leave them as if it were done."""
    execution = undo.execution
    beyond = [group for path, group in list(undo.scope.ahead.items()) if path not in calls]
    listed = _listed(execution, beyond)
    if orphans := listed and execution.writer.unfenced(lambda: _undoable(listed)):
        message = (
            "A saga is to be undone, and has not reached what this run already wrote: "
            f"{listing(orphans)}. It would leave that in place. A rollback undoes all of the run."
        )
        raise undo.stop(Cause.UNREACHED, message, detail=_detail(execution, orphans, orphans))


def _undoable(records: list[Record]) -> list[Record]:
    keys: set[str] = set()
    for some in chunks([each.key for each in records if not each.is_child]):
        rows = Effect.objects.with_keys(some).standing().filter(can_undo=True)
        keys.update(rows.values_list("key", flat=True))
    return [r for r in records if r.key in keys or (r.is_child and family.may_have_written(r.key))]


def _listed(execution: Pass, groups: Iterable[list[Record]]) -> list[Record]:
    is_due = execution.journal.writes.is_due
    return list({e.key: e for group in groups for e in group if is_due(e)}.values())


def _detail(execution: Pass, involved: list[Record], orphans: list[Record]) -> AnyDetail:
    return {
        "orphans": [record.key for record in orphans[:MAX_LISTED]],
        "names": [str(record) for record in orphans[:NAMES]],
        "doubts": list(dict.fromkeys(twins.doubts(execution.run.ledger_id, involved)))[:NAMES],
    }
