"""Leaves an item, a step or a missing call undone, as a gap."""

from uuid import UUID

from approvals import lifecycle
from approvals.models import Approval
from ledger.common import clock
from ledger.common.chunks import chunks
from ledger.common.text import clean, counted, listing
from ledger.models import Batch, Blocker, Effect, Item, Waiver
from ledger.models.blocker import BlockerQuerySet
from runs.engine.calls.child_terms import children_of, close_children_of
from runs.engine.rules.findings import title_of
from runs.lifecycle import family
from runs.models.causes import GAPS, Cause
from runs.recovery.actions.base import Action
from runs.recovery.actions.terminate import add_closed
from runs.recovery.changes import LEFT_IN_DOUBT, SKIPPED, VOIDED, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts, calls_of
from runs.recovery.options import (
    Option,
    Request,
    Unavailable,
    all_that_is_done,
    doubts,
    first_lines,
    need_open,
    need_still,
)

A_GAP = "The run ends as partly complete."


class Skip(Action):
    name, label, tier = "skip", "Skip", 2
    on_runs = on_items = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        if facts.rolling_back:
            raise Unavailable("The run is being rolled back.")
        if gaps := _leaving_gaps(facts):
            return gaps
        stuck = [each for each in facts.stopped if each.is_stuck]
        kept = all_that_is_done(facts) + doubts(facts)
        if (
            len(stuck) == 1
            and stuck[0].detail.get("has_default")
            and (request.step or not request.items)
        ):
            summary = f"Skips {stuck[0]}, and goes on with its declared default."
            return Option(
                summary, kept=kept, lost=["The step's own result.", A_GAP], stopped=stuck[0]
            )
        if request.items:
            if missing := set(request.items).difference(key for _, key in facts.unfinished):
                raise Unavailable(f"There is no unfinished item with the key {min(missing)!r}.")
            if facts.running and facts.in_state("blocked", "failed") < len(facts.unfinished):
                need_still(facts)
            keys = [key for _, key in facts.unfinished]
        else:
            items = [each for each in stuck if each.scope]
            if not items:
                raise Unavailable("No item is stuck, and no stuck step declares a default.")
            if len(items) > 1:
                return Option("Skips one item.", choices=[("", each.item_key) for each in items])
            keys = [items[0].item_key]
        what = f"the item {keys[0]}" if len(keys) == 1 else counted(len(keys), "item")
        return Option(
            f"Skips {what}, and the rest goes on. What was already written for it stays.",
            kept=kept,
            lost=[f"The remaining work of {what}.", A_GAP],
            covers=tuple(sorted(keys)),
        )

    def reach(self, context: ActionContext) -> Reach:
        if context.option.stops or context.option.stopped:
            unmade = [call["path"] for call in context.option.calls]
            return super().reach(context).leaving_gaps("", *unmade)
        return reach_of_skipping(context, _named_items(context))

    def apply(self, context: ActionContext) -> None:
        context.run.has_gaps = True
        if context.option.stops:
            _leave_gaps(context)
        elif context.option.stopped:
            context.supply(None)
        else:
            skip_items(context, _named_items(context))


def _leaving_gaps(facts: Facts) -> Option | None:
    """What `skip` does where the run lacks calls."""
    stops = facts.stops_on(GAPS)
    if not (calls := calls_of(stops)):
        return None
    return Option(
        f"Leaves {listing(map(title_of, calls))} unmade, as a named gap.",
        kept=all_that_is_done(facts),
        lost=[
            *first_lines([f"{title_of(call)}." for call in calls]),
            "The run ends as partly complete.",
        ],
        stops=stops,
        calls=calls,
    )


def _leave_gaps(context: ActionContext) -> None:
    calls = context.option.calls
    context.waive(Waiver.Kind.GAP, [(c["path"], c["digest"], title_of(c)) for c in calls])
    context.release_stops()


def _named_items(context: ActionContext) -> list[str]:
    if context.request.items:
        return _with_inner_items(context, [path for path, _ in context.facts.unfinished])
    return stuck_items(context)


def stuck_items(context: ActionContext) -> list[str]:
    stuck = context.selected.stuck().of_items().order_by("pk")
    return _with_inner_items(context, list(stuck.values_list("scope", flat=True)))


def _with_inner_items(context: ActionContext, paths: list[str]) -> list[str]:
    """These paths, and those of the unfinished items in their own batches."""
    unfinished, found = Item.objects.of(context.run).unfinished(), list[str]()
    while paths:
        found += paths
        inner: list[str] = []
        for some in chunks(paths):
            batches = Batch.objects.of(context.run).in_scopes(some).values("path")
            inner += unfinished.filter(batch__in=batches).values_list("path", flat=True)
        paths = inner
    return list(dict.fromkeys(found))


def _stopped_over_items(context: ActionContext) -> BlockerQuerySet:
    """The run as a whole may have stopped over the items that are skipped."""
    return context.stuck.top_level().caused_by(Cause.UNREACHED, *GAPS)


def reach_of_skipping(context: ActionContext, paths: list[str]) -> Reach:
    run, reach, live = context.run, Reach(), Approval.objects.live()
    closing: list[UUID] = []
    for some in chunks(paths):
        reach.add(SKIPPED, Item.objects.of(run).unfinished().at_paths(some).defer("result"))
        reach.add(VOIDED, live.of(run).in_scopes(some))
        reach.add(LEFT_IN_DOUBT, Effect.objects.of(run).in_scopes(some).open().filter(waived=False))
        for children in children_of(run, some):
            closing += [pk for child in children for pk in (child.pk, *family.open_below(child))]
    add_closed(reach, closing)
    return reach.releasing(_stopped_over_items(context))


def skip_items(context: ActionContext, paths: list[str]) -> None:
    ledger = context.run.ledger
    context.run.has_gaps = True
    for some in chunks(paths):
        Item.objects.of(ledger).unfinished().at_paths(some).update(
            state=Item.State.SKIPPED,
            skipped_by=context.by,
            reason=clean(context.request.reason),
            at=clock.now(),
        )
        lifecycle.void_all(ledger, "Its item was skipped.", scope__in=some)
        Blocker.objects.of(ledger).in_scopes(some).delete()
        close_children_of(context.run, some, context.user, "skipped its item")
        Effect.objects.of(ledger).in_scopes(some).open().update(waived=True)
    context.recount()
    context.release(_stopped_over_items(context), "verify", voiding=True)
    context.look_up_if_allowed(waived=True)
