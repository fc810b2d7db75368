"""Asks the receiver whether a write happened, and records what that proves."""

import operator
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from typing import Any, Literal

from django.db.models import Q

from ledger import audit
from ledger.common import clock
from ledger.common.text import counted
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs.authoring.effects import ABSENT, EffectDefinition, Operation
from runs.engine import failures
from runs.engine.calls.effect import evidence, resend_rules, restored
from runs.engine.calls.effect.send import storable
from runs.engine.calls.effect.write import arguments_of
from runs.engine.interrupts import Interrupt
from runs.models import Run
from runs.serialization import tagged
from runs.system import liveness

WITNESSES = 3
CANDIDATES = 30
SEARCHED = 1_000_000
"""Only so many of the installation's latest writes are searched, as no index serves this."""


@dataclass(frozen=True)
class Finding:
    answer: Literal["found", "absent", "blind", "cannot tell"]
    asked_at: float
    attempts: int
    result: str | None = None
    detail: str = ""
    error: BaseException | None = None


def ask(
    effect: Effect,
    definition: EffectDefinition[..., Any],
    undoes: Effect | None,
    invoke: Callable[[Callable[[], Any], bool], Any],
    read: Callable[[Callable[[], Any]], Any] = operator.call,
) -> Finding:
    """Call the lookup with the arguments that the write was made with.

    `invoke` calls the user's code, and is told whether that is about another write, as a test of
    the lookup. `read` calls the database.
    """
    asked_at, attempts = clock.seconds(), len(effect.attempts)
    if definition.lookup is None:
        return Finding("cannot tell", asked_at, attempts, detail="It has no lookup.")

    def look(write: Effect, undone: Effect | None, key: str = "") -> Any:
        return answer_of(definition, write, undone, lambda fn: invoke(fn, write is not effect), key)

    try:
        value = look(effect, undoes)
        if value is not ABSENT:
            if _is_empty(value):
                return Finding("cannot tell", asked_at, attempts, detail=cannot_tell(value))
            return Finding("found", asked_at, attempts, *storable(definition.fn, value))
        if asked_at < resend_rules.quiet_at(effect.attempts, definition, {})[0]:
            return Finding("absent", asked_at, attempts)  # It does not count yet.
        for key in read(lambda: restored.later_keys(effect)):
            if look(effect, undoes, key) is not ABSENT:
                detail = f"The lookup does not rule out a later attempt, with the key {key}."
                return Finding("cannot tell", asked_at, attempts, detail=detail)
        known = read(lambda: _witnesses(effect, definition))
        if known and not any(is_a_find(look(*each)) for each in known):
            detail = (
                f"Its lookup does not find it, but neither does it find the latest "
                f"{counted(len(known), 'write')} of this kind that did happen. The lookup is "
                "blind: check where it looks."
            )
            return Finding("blind", asked_at, attempts, detail=detail)
    except BaseException as error:
        if isinstance(error, Interrupt) or failures.is_shutdown(error):
            raise
        detail = f"The lookup failed: {failures.describe(error)}"
        return Finding("cannot tell", asked_at, attempts, detail=detail, error=error)
    return Finding("absent", asked_at, attempts)


def answer_of(
    definition: EffectDefinition[..., Any],
    write: Effect,
    undone: Effect | None,
    invoke: Callable[[Callable[[], Any]], Any],
    key: str = "",
) -> Any:
    """What the lookup returns for a recorded write, not yet weighed."""
    lookup = definition.lookup
    assert lookup is not None
    args, kwargs = arguments_of(write)
    result = tagged.loads(undone.result) if undone and undone.result else None
    deadline, tried = clock.after(definition.timeout), len(write.attempts)
    op = Operation(key or write.key, deadline, tried, write.undoes, result, clock.seconds)
    value = invoke(lambda: lookup(op, *args, **kwargs))
    if isinstance(value, Iterator):
        return iter(found) if (found := list(value)) else []
    return value


def _is_empty(value: Any) -> bool:
    """It most likely means "not found", and to take it for a result would lose the write."""
    return len(value) == 0 if isinstance(value, Sized) else not value


def is_a_find(value: Any) -> bool:
    return value is not ABSENT and not _is_empty(value)


def cannot_tell(value: Any) -> str:
    if value is None:
        return "The lookup cannot tell."
    return f"The lookup cannot tell: it {what_it_returned(value)}"


def what_it_returned(value: Any) -> str:
    """Of an empty answer."""
    is_short = value is None or isinstance(value, int)
    said = repr(value) if is_short else f"an empty {type(value).__name__}"
    return f'returned {said}, and only ABSENT means "not there".'


def record(
    run: Run, key: str, definition: EffectDefinition[..., Any], finding: Finding, actor: str
) -> tuple[Effect, float, bool]:
    """Under the lock. Returns the effect, when "absent" counts, and whether it then is proof."""
    effect = evidence.current(run, key)
    senders = liveness.senders_of(effect.attempts)
    quiet_at, proof = resend_rules.quiet_at(effect.attempts, definition, senders.over_at)
    if not proof:
        quiet_at = max(quiet_at, senders.news_by)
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


def _witnesses(
    effect: Effect, definition: EffectDefinition[..., Any]
) -> list[tuple[Effect, Effect | None]]:
    """The latest of the same effect, each with the write that it undid, if it is an undo."""
    kept = Q(at__gte=clock.after(-definition.lookup_keeps))
    return [(row, undone_by(row)) for row in witnesses(effect, definition, kept)]


def witnesses(effect: Effect, definition: EffectDefinition[..., Any], among: Q) -> list[Effect]:
    """The latest writes of the same effect that a lookup must find, if it can see."""
    _, last = Effect.objects.id_range()
    rows = (
        Effect.objects.happened()
        .not_undone()
        .filter(
            among,
            pk__gt=last - SEARCHED,
            source=effect.source,
            label=effect.label,
            at__lte=clock.after(-definition.settle),
        )
    )
    if definition.belongs_to_a_run:  # It may close over a receiver that is this item's alone.
        rows = rows.of(effect).in_scope(effect.scope)
    found = {
        row.key: row
        for row in rows.order_by("-pk")[:CANDIDATES]
        if definition.made(row) and _is_at_the_receiver(row, definition)
    }
    return list(found.values())[:WITNESSES]


def _is_at_the_receiver(row: Effect, definition: EffectDefinition[..., Any]) -> bool:
    """A write that a person confirmed may have been made by hand, without its key."""
    if confirmed_by(row):
        return False
    try:
        tagged.loads(row.arguments)
        return row.result is None or definition.wrote(row.result)
    except tagged.Unstorable:
        return False


def confirmed_by(row: Effect) -> str:
    """The person who said that it happened, if one did."""
    landed = [each for each in row.attempts if each["outcome"] == Outcome.HAPPENED]
    said = (each.get("settled_by", "lookup") for each in landed)
    return next((by for by in said if by not in ("lookup", "late report")), "")


def undone_by(row: Effect) -> Effect | None:
    if not row.undoes:
        return None
    return Effect.objects.of(row).with_key(row.undoes).first()
