"""Goes back to finished work, to make the calls that it lacks."""

from ledger import paths
from ledger.common.chunks import chunks
from ledger.common.text import counted
from ledger.models import Adoption, Effect, Item
from runs.engine.rules.findings import title_of
from runs.models.causes import LACKING
from runs.recovery.actions.base import Action
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts, calls_of
from runs.recovery.options import (
    Option,
    Request,
    Unavailable,
    all_that_is_done,
    first_lines,
    need_forward,
)


class CatchUp(Action):
    name, label, tier = "catch_up", "Make what is missing", 2
    on_runs = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        stops = facts.stops_on(LACKING)
        if not (calls := [call for call in calls_of(stops) if call.get("can_make")]):
            raise Unavailable("No finished work lacks a call that can still be made.")
        return Option(
            f"Goes back to finished work, and makes {counted(len(calls), 'call')} that it lacks. "
            "Approvals are asked for as usual.",
            kept=all_that_is_done(facts),
            redone=first_lines([f"{title_of(call)}." for call in calls]),
            stops=stops,
            calls=calls,
        )

    def apply(self, context: ActionContext) -> None:
        ledger, calls = context.run.ledger, context.option.calls
        items = Item.objects.of(ledger).filter(skipped_by="").in_input()
        around = {item for call in calls for item in paths.items_around(call["scope"])}
        # A call can lack its write because another has adopted it, so a pass must meet both.
        for some in chunks([call["path"] for call in calls]):
            made = Effect.objects.of(ledger).at_paths(some).values("key")
            adopters = Adoption.objects.of(ledger).current().with_keys(made)
            for scope in adopters.values_list("scope", flat=True):
                around.update(paths.items_around(scope))
        for some in chunks(sorted(around)):
            items.at_paths(some).reopen()
        for some in chunks(sorted({call["scope"] for call in calls})):
            items.at_paths(some).update(added_later=True)
        # What these calls had adopted has been undone, or answers the call that made it.
        digests = {call["path"]: call["digest"] for call in calls}
        spent = [
            row.pk
            for row in Adoption.objects.of(ledger).current().defer("result")
            if row.path in digests
            and (row.undone_at or (not row.once and row.digest == digests[row.path]))
        ]
        for ids in chunks(spent):
            Adoption.objects.with_ids(ids).supersede()
        context.recount()
        context.release_stops()
