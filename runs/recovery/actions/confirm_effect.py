"""Records, on a person's evidence, that a write happened."""

from ledger.errors import Invalid
from ledger.models.effect import Outcome
from runs.authoring.identity import find_effect
from runs.models.causes import Cause
from runs.recovery.actions.base import Action
from runs.recovery.changes import CONFIRMED, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, all_that_is_done, choose, in_doubt
from runs.registry import inputs
from runs.serialization.codec import UNTYPED, codec_of
from runs.serialization.errors import Unstorable


class ConfirmEffect(Action):
    name, label, tier = "confirm_effect", "Confirm that it happened", 2

    def plan(self, facts: Facts, request: Request) -> Option:
        lost = {each.path for each in facts.stopped if each.cause == Cause.LOST_RESULT}
        writes = in_doubt(facts) + [write for write in facts.writes if write.path in lost]
        if not writes:
            raise Unavailable("No write is in doubt.")
        if len(writes) > 1:
            return choose("Records that one write happened.", writes)
        return Option(
            f"Records, on your evidence, that {writes[0]} happened. It is never sent again.",
            kept=all_that_is_done(facts),
            lost=["If it did not happen, nothing will make up for it."]
            if writes[0].is_open
            else [],
            needs=("result",),
            terms=list(writes[0].terms),
            write=writes[0],
        )

    def reach(self, context: ActionContext) -> Reach:
        return context.reach_of_news(CONFIRMED)

    def apply(self, context: ActionContext) -> None:
        effect = context.effect()
        definition, given = find_effect(effect), context.request.result
        codec = codec_of(definition.fn) if definition else UNTYPED
        if given is not None:
            inputs.parse_json(given, "The result")
        try:
            effect.result = codec.dumps(codec.from_json("null" if given is None else given))
        except Unstorable as error:
            what = "A result is needed" if given is None else "The result does not fit"
            raise Invalid(f"{what} for {effect.label}: {error}.") from None
        if effect.is_open:
            effect.settle(effect.open_attempts[-1], Outcome.HAPPENED, context.by)
        context.record_news(effect)
