"""Finds a write's twins in the other runs of its family: parents, children and siblings."""

import json
from collections import defaultdict

from django.db.models import Q

from ledger import paths
from ledger.models import Adoption, Checkpoint, Effect, Item
from ledger.models.adoption import CHILD
from runs.engine.call import Call
from runs.engine.passes import DryPass, Pass
from runs.engine.rules.findings import WriteCall
from runs.engine.standing_writes import Record, StandingWrites, records_of
from runs.lifecycle import family
from runs.models import Run

SIBLINGS = 3
"""Children of one workflow often make equal writes on purpose. So many of them are replayed."""
ADOPTED = 500
"""Of so many twins it is asked who has adopted them. Any more count as twins."""


def twins(write: WriteCall) -> list[Record]:
    if write.source == CHILD:
        return []
    execution = write.call.execution
    alike, others = execution.writer.unfenced(lambda: _read(write))
    found = []
    for relative, records in alike:
        writes = execution.surveys.of(relative).journal.writes
        gone = [e for e in records if not writes.still_makes(e, exactly=write.call.means(e.digest))]
        found += gone if gone == records or _starts_both(execution, relative) else records
    for relative in others:
        survey = execution.surveys.of(relative)
        writes, passed = survey.journal.writes, [e for group in survey.passed_by for e in group]
        # A run that has ended reaches nothing more, also where a new call cut its replay short.
        lost = writes.records if relative.result else passed
        found += [each for each in lost if write.made(each) and writes.is_due(each)]
    found = not_adopted(
        write, [e for e in found if not _answers(execution.journal.writes, e, write)]
    )
    found = list({record.key: record for record in found}.values())
    if not found:
        execution.surveys.places_checked.add(paths.place_of(write.call.path))
    return found


def _starts_both(execution: Pass, relative: Run) -> bool:
    """A workflow that has a write proves nothing, if this worker's code would not start its run."""
    run = execution.run
    is_sibling = (relative.parent_id, relative.workflow) == (run.parent_id, run.workflow)
    # Or each child of a large batch would replay the whole batch. One with the same input was a
    # twin of this run's own start, which the parent has settled.
    if run.parent_id and is_sibling:
        same_input = relative.input == run.input
        if same_input or not execution.writer.unfenced(lambda: _is_left(relative)):
            return True
    return execution.surveys.is_started(run) and execution.surveys.is_started(relative)


def _is_left(child: Run) -> bool:
    """Whether a person has left it standing, or a recovery has taken its item out."""
    parent = Run.objects.only("ledger", "epoch", "interventions").get(children=child)
    if not (parent.epoch or parent.interventions):
        return False
    taken_out = Item.objects.of(parent).in_state(Item.State.REMOVED).values("path")
    starts = Checkpoint.objects.of(parent).children()
    left = starts.filter(~Q(supplied_by="") | Q(scope__in=taken_out))
    return left.filter(value__in=[json.dumps(each) for each in family.line_of(child)]).exists()


def not_adopted(write: WriteCall, records: list[Record]) -> list[Record]:
    """Without those that a relative has adopted for a call that its code still makes."""
    for writes in _of_adopters(write.call.execution, [record.key for record in records[:ADOPTED]]):
        records = [record for record in records if not _answers(writes, record, write)]
    return records


def has_adopted(write: WriteCall, key: str) -> bool:
    """Whether the write that would answer this call now answers an equal call of a relative."""
    execution = write.call.execution
    # Two runs that have adopted each other's writes would otherwise replay each other for ever.
    for_a_relative = isinstance(execution, DryPass) and not (
        execution.holds_lease or execution.strict
    )
    if for_a_relative or key not in execution.journal.lent:
        return False
    return any(each.has_answered(key, write.call.digest) for each in _of_adopters(execution, [key]))


def _of_adopters(execution: Pass, keys: list[str]) -> list[StandingWrites]:
    if not keys:
        return []
    adopted = Adoption.objects.current().with_keys(keys).filter(once="").values("ledger")
    runs = Run.objects.filter(ledger__in=adopted, restarts=None, rolling_back=False)
    others = execution.writer.unfenced(lambda: list(runs.exclude(pk=execution.run.pk)))
    return [execution.surveys.of(each).journal.writes for each in others]


def _answers(writes: StandingWrites, record: Record, write: WriteCall) -> bool:
    """Adopted for a call with other arguments, a write is still the twin of one with its own."""
    if record.digest == write.call.digest:
        return writes.has_answered(record.key, record.digest)
    return record.key in writes.answers


def _may_have_moved_here(call: Call) -> bool:
    """Whether its place in the code is new, or one that writes are known to have moved to."""
    execution, place = call.execution, paths.place_of(call.path)
    if place in execution.surveys.places_checked:
        return False
    return execution.is_new_place(call.path) or place in execution.journal.adopting_places


def _read(write: WriteCall) -> tuple[list[tuple[Run, list[Record]]], list[Run]]:
    """The relatives that have a write like this one, and those that may have lost one to it."""
    call, run = write.call, write.call.execution.run
    theirs = Effect.objects.standing().filter(family=run.family).exclude(ledger_id=run.ledger_id)
    if run.chain:  # Its earlier turns made the same writes on purpose.
        theirs = theirs.exclude(ledger__in=Run.objects.filter(chain=run.chain).values("ledger"))
    siblings = Run.objects.filter(parent=run.parent_id, workflow=run.workflow).values("ledger")
    is_sibling = Q(ledger__in=siblings) if run.parent_id else Q(pk=None)
    key = call.scope.named_key
    by_ledger: defaultdict[int, list[Record]] = defaultdict(list)
    same = theirs.filter(digest__in={call.digest, *call.other_digests})
    rows = [same.exclude(is_sibling), same.filter(is_sibling)[:SIBLINGS]]
    for some in [*rows, *([theirs.filter(item_key=key).exclude(is_sibling)] if key else [])]:
        for record in filter(write.made, records_of(some)):
            by_ledger[record.ledger_id].append(record)
    others: list[int] = []
    if _may_have_moved_here(call) and not theirs.at_path(call.path).filter(is_sibling).exists():
        effect = Q(label=write.label) | Q(source=write.source)
        others = list(theirs.filter(effect, waived=False).values_list("ledger", flat=True))
    runs = call.execution.surveys.relatives({*by_ledger, *others})
    changed = [
        runs[each] for each in set(others) if not call.execution.surveys.met_no_change(runs[each])
    ]
    return [(runs[ledger], records) for ledger, records in by_ledger.items()], changed
