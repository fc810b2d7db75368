"""A run, its parents and its children. They share twins, and roll back together."""

from collections.abc import Iterator, Sequence
from uuid import UUID, uuid5

from ledger.common.chunks import chunks
from ledger.models import Adoption, Effect
from runs.lifecycle import turns
from runs.models import Run


def latest(run_id: UUID | str) -> Run:
    """A run, or the last of its restarts and turns."""
    run = Run.objects.get(pk=run_id)
    while run.ended_at and not run.chain and (successor := run.restarts.first()):
        run = successor
    return (run.chain and turns.in_chain(run).first()) or run


def lineage_of(parent: Run, path: str) -> UUID:
    """Of the child that a call started, and of every restart of that child."""
    return uuid5(parent.lineage, path)


def line_of(child: Run) -> set[str]:
    """The ids under which a child's parent may know it: of its first turn, with its restarts."""
    line = Run.objects.filter(parent=child.parent_id, lineage=child.origin)
    return set(map(str, line.values_list("pk", flat=True)))


def descendants(run: Run) -> list[Run]:
    """All the runs below one, without those that a restart has replaced."""
    found: list[Run] = []
    parents = [run.pk] if run.family else []
    while parents:
        rows = Run.objects.filter(restarts=None).defer("goal", "summary")
        children = [child for some in chunks(parents) for child in rows.filter(parent__in=some)]
        found += children
        parents = [child.pk for child in children]
    return found


def ledgers_below(*runs: Run) -> list[int]:
    """Those of their `descendants`, read without their runs."""
    found: list[int] = []
    parents = [run.pk for run in runs if run.family]
    while parents:
        rows = Run.objects.filter(restarts=None).values_list("pk", "ledger")
        children = [child for some in chunks(parents) for child in rows.filter(parent__in=some)]
        found += [ledger for _, ledger in children]
        parents = [pk for pk, _ in children]
    return found


def open_below(run: Run) -> list[UUID]:
    """The runs that end if this one is stopped: its open children, and theirs."""
    found: list[UUID] = []
    parents = [run.pk] if run.family else []
    while parents:
        rows = Run.objects.filter(ended_at=None).values_list("pk", flat=True)
        parents = [child for some in chunks(parents) for child in rows.filter(parent__in=some)]
        found += parents
    return found


def ledgers_above(run: Run) -> list[int]:
    found = []
    while run.parent:
        run = run.parent
        found.append(run.ledger_id)
    return found


def ledgers_to_roll_back(run: Run) -> list[int]:
    """Its own, and that of each run below which has a write to undo, in it or further down."""
    below = {each.pk: each for each in descendants(run)}
    undoable, found = Effect.objects.standing().filter(can_undo=True), {run.ledger_id}
    for some in chunks([each.ledger_id for each in below.values()]):
        found.update(undoable.of_any(some).values_list("ledger", flat=True).distinct())
    for each in reversed(below.values()):
        if each.ledger_id in found and each.parent_id in below:
            found.add(below[each.parent_id].ledger_id)
    return sorted(found)


def ledger_chunks(run: Run) -> Iterator[Sequence[int]]:
    """The ledgers of a run and of all below it, as many at a time as a query takes."""
    return chunks([run.ledger_id, *ledgers_below(run)])


def has_writes(run: Run, **which: bool) -> bool:
    """Whether a write of this run, or of one below it, stands."""
    writes = Effect.objects.standing().filter(**which)
    return any(writes.of_any(some).exists() for some in ledger_chunks(run))


def shares_writes(run: Run) -> bool:
    """Whether it, or a run below it, took a write for its own by the `once` name."""
    shared = Adoption.objects.current().shared()
    return any(shared.of_any(some).exists() for some in ledger_chunks(run))


def is_settled(run: Run) -> bool:
    """Whether it has ended, with no write or undo in doubt in it or below it."""
    in_doubt = Effect.objects.open()
    return bool(run.ended_at) and not any(in_doubt.of_any(s).exists() for s in ledger_chunks(run))


def may_have_written(child_id: str) -> bool:
    child = latest(child_id)
    return child.ended_at is None or any(map(has_writes, turns.every(child)))


def has_written(child_id: str) -> bool:
    return any(map(has_writes, turns.every(latest(child_id))))
