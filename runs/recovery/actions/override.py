"""Goes round the guard that stopped a run, on a reviewer's word."""

import json

from ledger.common.chunks import chunks
from ledger.common.redaction import HIDDEN
from ledger.common.text import listing
from ledger.errors import Invalid
from ledger.models import Adoption, Assumption, Checkpoint, Effect, Waiver
from ledger.models.details import TwinDetail
from ledger.models.effect import Outcome
from runs.engine.rules.findings import title_of
from runs.models.causes import HOLDING_BACK, Cause
from runs.recovery.actions.adopt import record_adoption
from runs.recovery.actions.base import Action
from runs.recovery.actions.repeat_effect import is_repeatable
from runs.recovery.changes import DENIED, STAYS, Reach, in_chunks
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts, Stopped, Written, calls_of
from runs.recovery.options import (
    Option,
    Request,
    Unavailable,
    all_that_is_done,
    choices_among,
    in_doubt,
    is_idle,
)
from runs.registry import inputs
from runs.serialization.plain import digest


class Override(Action):
    name, label, tier = "override", "Override", 3
    on_runs = on_items = True

    def plan(self, facts: Facts, request: Request) -> Option:
        if together := _going_ahead(facts):
            return together
        found: list[tuple[Stopped | Written, Option]] = []
        for stopped in facts.stopped:
            if stopped.is_stuck and (option := _overriding(facts, stopped, request)):
                option.stopped = stopped
                found.append((stopped, option))
        for write in in_doubt(facts):
            if is_idle(facts, write) and not is_repeatable(facts, write):
                option = Option(
                    f"Records, on your evidence, that {write} did not happen.",
                    lost=["If it did happen, the ledger is wrong and it may be made again."],
                    terms=[*write.terms, ("Key", write.key)],
                    write=write,
                )
                found.append((write, option))
        if not found:
            raise Unavailable("Nothing here can be overridden.")
        if len(found) > 1:
            return Option("Overrides one stop.", choices=choices_among([each for each, _ in found]))
        found[0][1].kept = all_that_is_done(facts)
        return found[0][1]

    def reach(self, context: ActionContext) -> Reach:
        if context.option.write:
            return context.reach_of_news(DENIED)
        stopped, standing = context.option.stopped, Effect.objects.of(context.run).standing()
        keys = _orphans(context.option)
        if stopped and stopped.path.startswith("~undo/"):
            keys = [stopped.path.split("/")[1]]
        reach = super().reach(context).add(STAYS, *in_chunks(standing.with_keys, keys))
        return reach.leaving_gaps(*_gaps(context))

    def apply(self, context: ActionContext) -> None:
        stopped, ledger = context.option.stopped, context.run.ledger
        if context.option.stops:
            _go_ahead(context)
        elif stopped is None:
            _deny_effect(context)
        elif "result" in context.option.needs:
            if context.request.result is None:
                raise Invalid(f"Give the result to put in the place of {stopped}, in JSON.")
            inputs.parse_json(context.request.result, "The result")
            context.supply(context.request.result)
        elif stopped.cause == Cause.CHILD_ROLLED_BACK:
            child = stopped.detail["child"]
            what = f"The writes of the child run {child}, which was rolled back"
            context.waive(Waiver.Kind.CHILD, [("", child, what)])
            context.run.has_gaps = True
            context.release(context.target)
        elif stopped.detail.get("is_child") and stopped.calls:
            own = TwinDetail(
                key=stopped.detail["child"], ledger=ledger.pk, name=str(stopped), fit="item"
            )
            record_adoption(context, stopped.calls[0] | {"twin": own})
            context.release(context.target)
        elif "now" in stopped.detail:
            now = stopped.detail["now"]
            Effect.objects.of(ledger).current().at_path(stopped.path).update(accepted_digest=now)
            for model in (Checkpoint, Assumption):
                model.objects.of(ledger).current().at_path(stopped.path).update(digest=now)
            if stopped.cause == Cause.CHANGED_EFFECT:
                terms = ", ".join(f"{name} {value}" for name, value in stopped.detail["terms"])
                context.waive(Waiver.Kind.GAP, [(stopped.path, now, f"{stopped} with {terms}")])
                context.run.has_gaps = True
            context.release(context.target)
        else:
            context.supply(None)


def _overriding(facts: Facts, stopped: Stopped, request: Request) -> Option | None:
    detail = stopped.detail
    changes = [
        (change["where"], f"recorded {change['old']}, now {change['new']}")
        for change in detail.get("changes", ())
    ]
    if stopped.path.startswith("~undo/") and "key" not in detail:
        return Option(f"Gives up on {stopped}, and undoes the rest.", lost=["The write stays."])
    if stopped.cause in (Cause.CHANGED_EFFECT, Cause.CHANGED_CALL) and "now" in detail:
        summary = f"Keeps the recorded result of {stopped}, though its arguments have changed."
        lost = ["The new arguments have no effect."]
        if stopped.cause == Cause.CHANGED_EFFECT:
            lost = [
                "The write with the new arguments is not made. The run ends as partly complete.",
                "If the code makes the first write elsewhere with other arguments, that is sent.",
            ]
        return Option(summary, lost=lost, terms=changes)
    if stopped.cause == Cause.CHILD_ROLLED_BACK and "child" in detail:
        return Option(
            "Goes on with the child's old result, although that child was rolled back.",
            lost=["What the child had written. The run ends as partly complete."],
            terms=[("Child", detail["child"])],
        )
    if detail.get("is_step"):
        summary = f"Puts a result that you give in the place of {stopped}, which is not run."
        result = HIDDEN if stopped.detail.get("marked") else request.result or ""
        return Option(summary, needs=("result",), terms=[("Result", result)])
    return None


def _going_ahead(facts: Facts) -> Option | None:
    """What `override` does where a recorded write holds back new ones."""
    stops = tuple(
        each
        for each in facts.stops_on(HOLDING_BACK)
        if each.cause == Cause.UNREACHED or any(call.get("repeats") for call in each.calls)
    )
    if not stops:
        return None
    left = [
        name for each in stops if each.cause == Cause.UNREACHED for name in each.detail["names"]
    ]
    second = [call for call in calls_of(stops) if call.get("repeats")]
    terms = [("No longer reached", ", ".join(left))] if left else []
    count = sum(len(each.detail.get("orphans", ())) for each in stops)
    if count > len(left) and calls_of(stops):
        terms.append(("Writes left standing", f"{count:,}"))
    if second:
        terms.append(("Sent although one like it stands", listing(map(title_of, second))))
        terms += [(name, value) for name, value in stops[0].detail.get("terms", ())]
        terms.append(("Fingerprint", digest([[c["path"], c["digest"]] for c in second])[:12]))
    said = [f"Leaves {listing(left, count)} standing, and goes on without it."] if left else []
    if second:
        said.append(f"Sends {listing(map(title_of, second))} as a second write.")
    risk = "The receiver gets both." if second else "If it was only renamed, it is made twice."
    return Option(
        " ".join(said),
        kept=all_that_is_done(facts),
        lost=[risk],
        terms=terms,
        stopped=stops[0] if len(stops) == 1 else None,
        stops=stops,
        calls=second,
    )


def _gaps(context: ActionContext) -> list[str]:
    stopped = context.option.stopped
    if stopped is None or context.option.stops or context.run.rolling_back:
        return []
    if stopped.cause == Cause.CHILD_ROLLED_BACK or stopped.path.startswith("~undo/"):
        return [""]
    is_gap = stopped.cause == Cause.CHANGED_EFFECT and not stopped.detail.get("is_child")
    return [stopped.path] if is_gap else []


def _orphans(option: Option) -> list[str]:
    keys = (key for each in option.stops for key in each.detail.get("orphans", ()))
    return list(dict.fromkeys(keys))


def _go_ahead(context: ActionContext) -> None:
    ledger, stops = context.run.ledger, context.option.stops
    for some in chunks(_orphans(context.option)):
        Effect.objects.of(ledger).with_keys(some).update(waived=True)
        Adoption.objects.of(ledger).with_keys(some).update(waived=True)
        children = Checkpoint.objects.of(ledger).children()
        children.filter(value__in=[json.dumps(key) for key in some]).update(supplied_by=context.by)
    second = [(call["path"], call["digest"], title_of(call)) for call in context.option.calls]
    taken = [call for each in stops if each.cause == Cause.NAME_TAKEN for call in each.calls]
    second += [(call["path"], call["twin"]["key"], title_of(call)) for call in taken]
    context.waive(Waiver.Kind.SECOND, second)
    context.release_stops()


def _deny_effect(context: ActionContext) -> None:
    """An override: the write did not happen."""
    effect = context.effect()
    for number in effect.open_attempts:
        effect.settle(number, Outcome.ABSENT, context.by)
    context.record_news(effect)
