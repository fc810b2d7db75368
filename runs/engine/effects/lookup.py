"""Asks the receiver whether a write happened, and records what that proves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ledger import audit, clock
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs.authoring.effects import ABSENT, EffectDefinition, Operation
from runs.engine import failures, presence
from runs.engine.effects import evidence, rules
from runs.engine.effects.sending import storable
from runs.engine.effects.write import arguments_of
from runs.engine.stops import Pause
from runs.models import Run
from runs.values import tagged


@dataclass(frozen=True)
class Finding:
    answer: Literal["found", "absent", "cannot tell"]
    asked_at: float
    attempts: int
    result: str | None = None
    detail: str = ""
    error: BaseException | None = None


def ask(
    effect: Effect,
    definition: EffectDefinition[..., Any],
    undoes: Effect | None,
    invoke: Callable[[Callable[[], Any]], Any],
) -> Finding:
    """Call the lookup with the arguments that the write was made with."""
    asked_at, attempts, lookup = clock.seconds(), len(effect.attempts), definition.lookup
    if lookup is None:
        return Finding("cannot tell", asked_at, attempts, detail="It has no lookup.")
    try:
        args, kwargs = arguments_of(effect)
        result = tagged.loads(undoes.result) if undoes and undoes.result else None
        deadline = clock.after(definition.timeout)
        op = Operation(effect.key, deadline, attempts, effect.undoes, result, clock.seconds)
        value = invoke(lambda: lookup(op, *args, **kwargs))
    except BaseException as error:
        if isinstance(error, Pause) or failures.is_shutdown(error):
            raise
        detail = f"The lookup failed: {failures.describe(error)}"
        return Finding("cannot tell", asked_at, attempts, detail=detail, error=error)
    if value is ABSENT:
        return Finding("absent", asked_at, attempts)
    # False most likely means "not found". Taking it for a result would lose the write.
    if value is False:
        detail = 'The lookup cannot tell: it returned False, and only ABSENT means "not there".'
        return Finding("cannot tell", asked_at, attempts, detail=detail)
    if value is None:
        return Finding("cannot tell", asked_at, attempts, detail="The lookup cannot tell.")
    return Finding("found", asked_at, attempts, *storable(definition.fn, value))


def record(
    run: Run, key: str, definition: EffectDefinition[..., Any], finding: Finding, actor: str
) -> tuple[Effect, float, bool]:
    """Under the lock. Returns the effect, when "absent" counts, and whether it then is proof."""
    effect = evidence.current(run, key)
    workers = {effect.attempts[n - 1]["worker"] for n in effect.open_attempts}
    quiet_at, proof = rules.quiet_at(effect.attempts, definition, presence.deaths(workers))
    if not effect.is_open or len(effect.attempts) != finding.attempts:
        return effect, quiet_at, proof
    if finding.answer == "found":
        effect.result = finding.result
        if finding.detail:
            effect.attempts[-1]["detail"] = f"the lookup found it, but {finding.detail}"
        effect.settle(effect.open_attempts[-1], Outcome.HAPPENED, "lookup")
        message = f"The lookup found {effect}: it happened, and is not sent again."
    elif finding.answer == "absent" and proof and finding.asked_at >= quiet_at:
        for number in effect.open_attempts:
            effect.settle(number, Outcome.ABSENT, "lookup")
        message = f"The lookup shows that {effect} did not happen."
    else:
        effect.state = Effect.State.UNKNOWN
        effect.save()
        return effect, quiet_at, proof
    effect.at = clock.now()
    evidence.save(effect)
    audit.record(run.ledger, actor, "lookup", message, data={"key": key})
    evidence.void_repeats(run, effect)
    return effect, quiet_at, proof
