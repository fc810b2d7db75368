"""Whether the writes that were made for an item, by its inner items and child runs, still stand."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from uuid import UUID

from django.db.models import BooleanField, ExpressionWrapper, Q

from ledger import paths
from ledger.common.chunks import chunks
from ledger.models import Batch, Checkpoint, Effect, Item
from runs.models import Run

Place = tuple[int, str]
"""A ledger, and a scope in it."""
_IS_UNDONE = ExpressionWrapper(Q(undone_at__isnull=False), BooleanField())
_AT_ONCE = 200


def undone(items: Iterable[tuple[Run, Item]]) -> dict[Place, set[bool]]:
    """By completed item: true if some such write was undone, and false if some other stands."""
    done = {(i.ledger_id, i.path): run for run, i in items if i.state == Item.State.COMPLETED}
    nesting = _having_batches(list(done))
    parents = [place for place, run in done.items() if run.family]
    started = children_started(*_at(parents), *_inside([p for p in nesting if done[p].family]))
    below = _runs_below(list(started))
    made = Effect.objects.current().writes().possible().order_by()
    facts: list[tuple[Place, bool]] = []
    for some in chunks(list(below)):
        rows = made.of_any(some).values_list("ledger", _IS_UNDONE).distinct()
        facts += [(place, is_undone) for n, is_undone in rows for place in started[below[n]]]
    if nesting and (any(fact for _, fact in facts) or _has_undone(nesting)):
        for inside in _inside(nesting):
            inner = made.filter(inside).values_list("ledger", "scope", _IS_UNDONE).distinct()
            facts += [((ledger, scope), is_undone) for ledger, scope, is_undone in inner]
    found: defaultdict[Place, set[bool]] = defaultdict(set)
    for (ledger, scope), is_undone in facts:
        for path in paths.items_around(scope):
            found[ledger, path].add(is_undone)
    return {place: found[place] for place in found.keys() & done.keys()}


def children_started(*where: Q) -> dict[UUID, set[Place]]:
    """A child has a place in its parent, and one in each restart of that."""
    starts = Checkpoint.objects.current().children().values_list("ledger", "scope", "value")
    found: defaultdict[UUID, set[Place]] = defaultdict(set)
    for which in where:
        for ledger, scope, child in starts.filter(which):
            found[UUID(json.loads(child))].add((ledger, scope))
    return found


def _has_undone(places: list[Place]) -> bool:
    return Effect.objects.of_any({ledger for ledger, _ in places}).undone().exists()


def _at(places: list[Place]) -> Iterator[Q]:
    for some in chunks(places):
        yield Q(ledger__in={n for n, _ in some}, scope__in={scope for _, scope in some})


def _inside(places: list[Place]) -> Iterator[Q]:
    for some in chunks(places, _AT_ONCE):
        yield Q(*(Q(paths.within(scope), ledger=n) for n, scope in some), _connector=Q.OR)


def _having_batches(places: list[Place]) -> list[Place]:
    batches = Batch.objects.values_list("ledger", "scope")
    return sorted({row for at in _at(places) for row in batches.filter(at)}.intersection(places))


def _runs_below(children: list[UUID]) -> dict[int, UUID]:
    """By ledger, the child that a run goes with: as its restart, its turn or a run below it.

    A run that was restarted is left out. Its restart has its writes, and may have made anew
    those that were undone.
    """
    found: dict[UUID, tuple[int, UUID]] = {}
    replaced: set[UUID] = set()
    runs = Run.objects.values_list("ledger", "pk", "chain", "parent", "restart_of")
    known, newest = {child: child for child in children}, children
    while newest:
        asked, newest = newest, []
        for some in chunks(asked, _AT_ONCE):
            related = Q(pk__in=some) | Q(chain__in=some) | Q(parent__in=some)
            for ledger, pk, chain, parent, earlier in runs.filter(related | Q(restart_of__in=some)):
                links = (pk, chain, parent, earlier)
                child = next(known[link] for link in links if link in known)
                found[pk] = ledger, child
                replaced.add(earlier)
                fresh = [each for each in (pk, chain) if each and each not in known]
                known.update(dict.fromkeys(fresh, child))
                newest += fresh
    return dict(found[pk] for pk in found.keys() - replaced)
