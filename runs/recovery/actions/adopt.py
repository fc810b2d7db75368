"""Says that a stopped call is a write that was already made."""

import json

from ledger.common import clock
from ledger.common.text import listing
from ledger.errors import Invalid, Refused
from ledger.models import Adoption, Effect
from ledger.models.adoption import CHILD
from ledger.models.details import CallDetail
from runs.engine.rules.findings import title_of
from runs.lifecycle import once_names
from runs.recovery.actions.base import Action
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts, calls_of, sure_pairs
from runs.recovery.options import (
    Option,
    Request,
    Unavailable,
    all_that_is_done,
    choices_among,
    first_lines,
    need_forward,
)
from runs.registry import inputs
from runs.serialization.marked import stash


class Adopt(Action):
    name, label, tier = "adopt", "Adopt the recorded write", 2
    on_runs = on_items = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        calls = sure_pairs(facts.misfits) or [c for c in calls_of(facts.misfits) if "twin" in c]
        if not calls:
            raise Unavailable("No stopped call looks like a write that was already made.")
        paths = {call["path"] for call in calls}
        stops = tuple(s for s in facts.misfits if any(call["path"] in paths for call in s.calls))
        asking = any(each.detail.get("asks_result") for each in stops)
        if asking and len(stops) > 1:
            return Option("Adopts one write.", choices=choices_among(stops))
        pairs = list(map(_paired, calls))
        differing = [title_of(call) for call in calls if call["twin"]["fit"] != "arguments"]
        lost = (
            f"What differs in {listing(differing)} has no effect: the write stays as it was made."
        )
        many = f"Each of {len(calls):,} calls is a write that was already made."
        return Option(
            f"{pairs[0] if len(calls) == 1 else many} Nothing is sent, and the call gets that "
            "write's result.",
            kept=[*first_lines(pairs), *all_that_is_done(facts)],
            lost=[lost] if differing else [],
            needs=("result",) if asking else (),
            stops=stops,
            calls=calls,
        )

    def apply(self, context: ActionContext) -> None:
        typed = None
        if "result" in context.option.needs:
            given = context.request.result or "null"
            inputs.parse_json(given, "The result")
            typed = json.dumps(stash(given, secret=True))
        named = {c["path"]: s.detail.get("name", "") for s in context.option.stops for c in s.calls}
        for call in context.option.calls:
            record_adoption(context, call, typed, named[call["path"]])
        context.release_stops()


def _paired(call: CallDetail) -> str:
    title, twin = title_of(call), call["twin"]["name"]
    write = "the recorded write of the same name" if twin == title else f"the write {twin}"
    return f"{title} is {write}."


def record_adoption(
    context: ActionContext, call: CallDetail, typed: str | None = None, name: str = ""
) -> None:
    twin, ledger = call["twin"], context.run.ledger
    earlier = Adoption.objects.of(ledger).current().at_path(call["path"])
    name = name or earlier.with_key(twin["key"]).values_list("once", flat=True).first() or ""
    if name and (
        (holder := once_names.holder_among(once_names.lock(name))) is None or holder.state != "made"
    ):
        raise Refused(f"The write of {name} is being undone, or has been. Resume the run instead.")
    writes = Effect.objects.of(twin["ledger"]).with_key(twin["key"])
    write = writes.first()
    if write and not write.is_in_place:
        raise Refused(f"{twin['name']} has been undone since. Resume the run instead.")
    if write is None and typed is None and call["source"] != CHILD:
        # The record is itself an adoption, of a write in another run.
        write = Effect.objects.with_key(twin["key"]).not_undone().order_by("-pk").first()
        if write is None:
            raise Invalid(f"The run that made {twin['name']} is gone. Resume the run instead.")
    earlier.supersede()
    Adoption.objects.create(
        ledger=ledger,
        **{part: call[part] for part in ("scope", "path", "name", "item_key", "digest")},
        label=call["label"],
        source=call["source"],
        variant=call["variant"],
        seq=(context.run.fence + 1) << 32,
        at=clock.now(),
        key=twin["key"],
        made_in=twin["ledger"],
        made_as=twin["name"],
        once=name,
        by=context.by,
        result=typed or (write.result if write else None),
        typed=typed is not None,
    )
