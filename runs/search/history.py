"""All that became of one item's key, or of one `once` name, in the runs that a person may see."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, Q, QuerySet

from ledger import paths
from ledger.common.chunks import chunks
from ledger.models import Adoption, Effect, Item, OnceName
from runs.lifecycle import family, once_names, turns
from runs.models import ReconciliationEntry, Run
from runs.search import delegated, findings, holders, verdicts
from runs.search.findings import Finding
from runs.search.run_text import within

MAX_RUNS = 200
"""In more runs than this, a key is most likely a position, and names no one thing."""


@dataclass
class History:
    sentence: str
    word: str
    """The state that gives the sentence its colour."""
    entries: list[Finding]
    """The newest first."""
    total: int
    children: dict[tuple[int, str], list[Run]] = field(default_factory=dict)
    """The runs that items started, by the item's ledger and path."""
    names: list[str] = field(default_factory=list)
    """The `once` names of its writes."""


def of_item(key: str, runs: QuerySet[Run]) -> History | None:
    items = within(Item.objects.with_key(key), runs)
    rows = list(items.order_by("-pk")[: MAX_RUNS + 1])
    run_of = _by_ledger(runs, [item.ledger_id for item in rows])
    found = [Finding(run_of[i.ledger_id], i) for i in rows[:MAX_RUNS] if i.ledger_id in run_of]
    if not found:
        return None
    findings.attach(found)
    findings.mark_delegating(found)
    findings.attach_differences(found)
    children, hidden = _children([each for each in found if each.delegates], runs)
    own = [write for each in found for write in each.writes]
    if len(rows) > MAX_RUNS:
        states = dict(items.values_list("state").annotate(Count("pk")).order_by("state"))
        return History(verdicts.of_many(key, states), "", found, sum(states.values()), children)
    below, hidden_below = _writes_below(found, children, runs)
    adoptions = [adoption for each in found for adoption in each.adoptions]
    writes = [*own, *below]
    told = verdicts.Writes(writes, adoptions, _differences(writes), hidden or hidden_below)
    names = OnceName.objects.with_keys([write.key for write in own]).values_list("name", flat=True)
    named = sorted({*names, *(adoption.once for adoption in adoptions if adoption.once)})
    return History(*verdicts.of_item(key, found, told), found, len(found), children, named)


def of_name(name: str, runs: QuerySet[Run], workflows: set[str] | None) -> History | None:
    holds = once_names.read(name)
    keys = [hold.key for hold in holds]
    writes = list(within(Effect.objects.with_keys(keys), runs).order_by("pk"))
    sharing = within(Adoption.objects.current().with_keys(keys).filter(once=name), runs)
    adoptions = list(sharing.defer("result").order_by("-pk")[:MAX_RUNS])
    stops = list(within(holders.stopped_at([name]), runs).order_by("-pk")[:MAX_RUNS])
    pruned = list(OnceName.objects.named(name).filter(holders.pruned(workflows)))
    records: list[Any] = [*writes, *adoptions, *stops]
    if not records and not pruned:
        return None
    run_of = _by_ledger(runs, [record.ledger_id for record in records])
    entries = [
        *(Finding(run_of.get(stop.ledger_id), blocker=stop) for stop in stops),
        *(Finding(run_of.get(write.ledger_id), writes=[write]) for write in reversed(writes)),
        *(Finding(run_of.get(each.ledger_id), adoptions=[each]) for each in adoptions),
    ]
    entries = [entry for entry in entries if entry.run]
    findings.attach_differences(entries)
    told = verdicts.Writes(writes, adoptions, _differences(writes))
    sharers = sharing.values("ledger").distinct().count()
    is_free = bool(writes or pruned) and once_names.holder_among(holds) is None
    said = verdicts.of_name(name, told, pruned, sharers, len(stops), is_free=is_free)
    return History(*said, entries, len(entries) - len(adoptions) + max(sharers, len(adoptions)))


def _by_ledger(runs: QuerySet[Run], ledgers: list[int]) -> dict[int, Run]:
    return runs.defer("input", "result").in_bulk(ledgers, field_name="ledger_id")


def _differences(writes: list[Effect]) -> list[ReconciliationEntry]:
    standing = ReconciliationEntry.objects.standing()
    return [e for some in chunks([w.key for w in writes]) for e in standing.filter(key__in=some)]


def _inside(found: list[Finding]) -> Q:
    items = [each.item for each in found if each.item and each.delegates]
    parts = [Q(paths.within(item.path), ledger=item.ledger_id) for item in items]
    return Q(*parts, _connector=Q.OR) if parts else Q(pk__in=[])


def _children(
    found: list[Finding], runs: QuerySet[Run]
) -> tuple[dict[tuple[int, str], list[Run]], bool]:
    """Also whether the role hides any."""
    places = delegated.children_started(_inside(found))
    shown = runs.defer("input", "result").in_bulk(list(places))
    children: dict[tuple[int, str], list[Run]] = {}
    for child in shown.values():
        for ledger, scope in places[child.pk]:
            for path in paths.items_around(scope):
                children.setdefault((ledger, path), []).append(child)
    return children, len(shown) < len(places)


def _writes_below(
    found: list[Finding], children: dict[tuple[int, str], list[Run]], runs: QuerySet[Run]
) -> tuple[list[Effect], bool]:
    """Those of its inner items and its child runs, and whether the role hides any such run."""
    latest = {family.latest(child.pk) for some in children.values() for child in some}
    below = [turn for child in latest for turn in turns.every(child)]
    ledgers = {*(run.ledger_id for run in below), *family.ledgers_below(*below)}
    shown = list(runs.filter(ledger__in=ledgers).values_list("ledger", flat=True))
    involved = [*shown, *(each.item.ledger_id for each in found if each.item)]
    writes = Effect.objects.of_any(involved).filter(_inside(found) | Q(ledger__in=shown))
    return list(writes.defer("arguments", "attempts", "result")), len(shown) < len(ledgers)
