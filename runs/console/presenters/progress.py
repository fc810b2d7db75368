"""What a run has done and has yet to do: batches, steps and items."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from ledger import paths
from ledger.models import Adoption, Batch, Blocker, Checkpoint, Effect, Item
from ledger.models.root import Call
from runs.agents import directions, names
from runs.console.presenters.activity import UnderWay
from runs.console.presenters.badges import tone
from runs.console.presenters.contents import Contents
from runs.console.presenters.lists import First, first
from runs.models import Run
from runs.models.causes import Cause
from runs.search import handled
from runs.search.progress import was_done

BATCHES, STEPS, ITEMS, AGENTS = 8, 12, 4, 50
_CALL = ("name", "item_key", "at", "seq")
# A signal and an assumption are named by a bare word, such as "paid" or "price".
_LEADS: dict[str, str] = {Cause.SIGNAL: "Wait for the signal", Cause.DRIFT: "Check the assumption"}


@dataclass(frozen=True)
class Step:
    name: str
    word: str
    tone: str
    at: datetime | None = None
    note: str = ""
    lead: str = ""
    """The words that go before the name."""
    under_way: UnderWay | None = None


def batches(run: Run) -> First:
    rows = Batch.objects.of(run).without_left_out()
    shown = first(rows.order_by("pk"), BATCHES)
    undone = handled.undone_among(run, [batch.path for batch in shown.rows])
    for batch in shown.rows:
        batch.undone = batch.path in undone
    return shown


def taken_back(run: Run, its_batches: list[Batch], counts: dict[str, int]) -> str:
    """What to call the completed items, if the work of some has been undone since."""
    undone = sum(batch.completed for batch in its_batches if batch.undone)
    return was_done(run, undone, counts.get(Item.State.COMPLETED, 0))


def last_checkpoint(run: Run, has: Contents) -> Call | None:
    kinds: list[QuerySet[Any]] = [Checkpoint.objects.of(run).current().finished_calls()]
    if Effect.State.HAPPENED in has.write_states:
        kinds.append(Effect.objects.of(run).current().happened())
    if has.adoptions:
        kinds.append(Adoption.objects.of(run).current())
    latest: list[Call | None] = [rows.only(*_CALL).order_by("-seq").first() for rows in kinds]
    return max(filter(None, latest), key=lambda call: call.seq, default=None)


def ledger(run: Run, counts: dict[str, int]) -> list[tuple[str, int, list[Item]]]:
    """Each state with its count and first items."""
    items = Item.objects.of(run).defer("result").order_by("pk")
    return [
        (state, counts[state], list(items.in_state(state)[:ITEMS]) if counts[state] else [])
        for state in Item.COUNTED
    ]


def steps(
    run: Run,
    has: Contents,
    its_batches: list[Batch],
    running: list[UnderWay],
    *,
    has_stale: bool,
    stalled: bool,
) -> First:
    """The run's latest calls, then those it is in or stands at, then the rest of its outline."""
    calls = Checkpoint.objects.of(run).top_level().current().exclude(path__endswith="/~timeout")
    writes = Effect.objects.of(run).top_level().current().happened().filter(item_key="")
    stop = Blocker.objects.of(run).top_level().unreleased()
    standing_at = next(iter(stop.only("path", "step", "state", "cause", "detail")), None)
    # A timer or a child is recorded when it begins, so it is not done while the run waits for it.
    calls = calls.exclude(path=standing_at.path if standing_at else "").exclude(kind="child")
    if standing_at:  # A failure that has left the workflow was not handled.
        calls = calls.exclude(path=standing_at.path + paths.FAILED)
    calls = calls.exclude(kind=Checkpoint.Kind.SPEND)  # The budgets have their own panel.
    agents = _agents(run) if has.assumptions else []
    listed = calls.exclude(name__regex=names.bookkeeping(agents)) if agents else calls
    # A review's record is JSON that begins with its verdict.
    refused = Q(kind=Checkpoint.Kind.REVIEW, value__startswith='{"approved": false')
    listed = listed.annotate(sent_back=ExpressionWrapper(refused, BooleanField()))
    recent = first(
        listed.only(*_CALL, "path", "kind", "stale", "supplied_by").order_by("-seq"), STEPS
    )
    written = first(
        writes.only(*_CALL, "label", "description", "undone_at").order_by("-seq"), STEPS
    )
    children = {paths.call_of(r.path): r for r in recent.rows if r.kind == Checkpoint.Kind.RESULT}
    undone = [children[call] for call in handled.undone_among(run, children)]
    done = [Step(row.name, "Undone", "idle", row.at) for row in undone]
    done += [_of_checkpoint(run, r, sent_back=r.sent_back) for r in recent.rows if r not in undone]
    done += [_of_write(row, agents) for row in written.rows]
    if has.adoptions:
        adopted = Adoption.objects.of(run).top_level().current().only(*_CALL, "undone_at")
        done += [_of_adoption(row) for row in adopted.order_by("-pk")[:STEPS]]
    done += _of_batches(run, [batch for batch in its_batches if not batch.scope], has_stale)
    done.sort(key=lambda step: step.at or run.created_at)
    shown = done[-STEPS:]
    word, colour = ("Interrupted", "warn") if stalled else ("Running", "busy")
    shown += [Step(each.name, word, colour, each.since, under_way=each) for each in running]
    if standing_at and standing_at.step and all(standing_at.step != c.name for c in running):
        word = Blocker.State(standing_at.state).label.capitalize()
        # The name of a `wait_any` is no signal's.
        lead = "" if "signals" in standing_at.detail else _LEADS.get(standing_at.cause, "")
        shown.append(Step(standing_at.step, word, tone(standing_at.state), lead=lead))
    reached = {step.name for step in done + shown}
    for rows in (calls, writes) if set(run.outline) - reached else ():
        reached.update(rows.filter(name__in=run.outline).values_list("name", flat=True).distinct())
    word = "Not reached" if run.ended_at else "Pending"
    shown += [Step(name, word, "idle") for name in run.outline if name not in reached]
    shown = [replace(step, name=names.in_words(step.name, agents)) for step in shown]
    return First(shown, recent.has_more or written.has_more or len(done) > STEPS)


def _agents(run: Run) -> list[str]:
    markers = directions.agents_of(run).filter(scope="").values_list("name", flat=True)
    return [name.removeprefix(names.TOOLS) for name in markers[:AGENTS]]


def _of_checkpoint(run: Run, row: Checkpoint, *, sent_back: bool) -> Step:
    note = f"by {row.supplied_by}" if row.supplied_by else ""
    if row.kind in Checkpoint.HANDLED:
        return Step(row.name, row.get_kind_display(), "idle", row.at)
    if sent_back:
        return Step(row.name, "Sent back", "warn", row.at, note)
    if run.rolling_back and row.kind in (Checkpoint.Kind.ARTIFACT, Checkpoint.Kind.RESULT):
        return Step(row.name, "Was done", "idle", row.at, "before the rollback")
    lead = _LEADS[Cause.SIGNAL] if row.kind == Checkpoint.Kind.SIGNAL else ""
    return Step(
        row.name, *(("Stale", "warn") if row.stale else ("Done", "good")), row.at, note, lead
    )


def _of_write(row: Effect, agents: list[str]) -> Step:
    by_agent = names.in_words(row.name, agents) != row.name
    name = row.label if by_agent else row.name
    word, colour = ("Undone", "idle") if row.undone_at else ("Written", "good")
    return Step(name, word, colour, row.at, row.description)


def _of_adoption(row: Adoption) -> Step:
    return Step(
        row.name, *(("Undone", "idle") if row.undone_at else ("Already made", "good")), row.at
    )


def _of_batches(run: Run, rows: list[Batch], has_stale: bool) -> list[Step]:
    """A batch has no time of its own, so it is placed by its first item's."""
    if not rows:
        return []
    items = Item.objects.of(run).filter(batch=OuterRef("path"))
    firsts = [
        Subquery(items.in_state(state).order_by("pk").values("at")[:1]) for state in Item.COUNTED
    ]
    found = Batch.objects.with_ids([batch.pk for batch in rows])
    times = dict(found.values_list("pk", Coalesce(*firsts)))
    stale = Checkpoint.objects.of(run).current().filter(stale=True)

    def is_stale(batch: Batch) -> bool:
        return has_stale and stale.filter(paths.within(f"{batch.path}[")).exists()

    return [_of_batch(run, batch, times[batch.pk], is_stale=is_stale(batch)) for batch in rows]


def _of_batch(run: Run, batch: Batch, at: datetime | None, *, is_stale: bool) -> Step:
    note = f"{batch.completed:,} of {batch.total:,}"
    if run.rolling_back and batch.completed:
        word = "Was done" if batch.completed == batch.total else "Was begun"
        return Step(batch.name, word, "idle", at, f"{note}, before the rollback")
    if batch.undone:
        return Step(batch.name, "Undone", "idle", at, f"{note}, before a saga undid them")
    if is_stale and not (batch.pending or batch.failed):
        return Step(batch.name, "Partly stale", "warn", at, note)
    if batch.pending or batch.failed:
        return Step(batch.name, "Unfinished", "idle" if run.ended_at else "busy", at, note)
    return Step(
        batch.name, *(("Partly done", "part") if batch.skipped else ("Done", "good")), at, note
    )
