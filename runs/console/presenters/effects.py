"""A run's writes: those worth a look, and each one's details."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ledger.common import clock
from ledger.models import Effect
from ledger.models.effect import Outcome
from runs.console.presenters import values
from runs.console.presenters.lists import First, first
from runs.console.redirects import action_url
from runs.engine.calls.effect.write import named_arguments
from runs.models import Run
from runs.search import handled

IN_DOUBT, LATEST, ATTEMPTS = 5, 4, 10


def notable(run: Run, states: list[str], *, restarted: bool) -> First:
    """The writes that the run's page lists: those in doubt, and the latest in each of `states`."""
    mine = Effect.objects.of(run).without_earlier_tries()
    limits = {
        Effect.State.UNKNOWN: IN_DOUBT,
        Effect.State.ATTEMPTED: IN_DOUBT,
        Effect.State.NOT_HAPPENED: 2,
        Effect.State.HAPPENED: LATEST,
    }
    groups = [
        first(mine.in_state(state).order_by("-seq"), n)
        for state, n in limits.items()
        if state in states
    ]
    rows = detailed(run, [effect for group in groups for effect in group.rows])
    for row in rows:
        effect = row["effect"]
        if effect.is_open and (run.ended_at or effect.waived) and not restarted:
            row["confirm"] = action_url(run, "confirm_effect", effect.name, effect.item_key)
    return First(rows, any(group.has_more for group in groups))


def detailed(run: Run, writes: Sequence[Effect]) -> list[dict[str, Any]]:
    """A retry after a refusal has a row of its own, and is shown as one more attempt."""
    handled.mark_failures(writes)
    earlier: defaultdict[str, list[Effect]] = defaultdict(list)
    if again := [effect.path for effect in writes if effect.generation]:
        tries = Effect.objects.of(run).earlier_tries().at_paths(again)
        for row in tries.only("path", "generation", "attempts").order_by("generation"):
            earlier[row.path].append(row)
    return [_details(effect, earlier[effect.path]) for effect in writes]


def _details(effect: Effect, earlier: list[Effect]) -> dict[str, Any]:
    tries = [row for row in earlier if row.generation < effect.generation]
    made = [attempt for row in (*tries, effect) for attempt in row.attempts]
    attempts = [
        {
            **each,
            "number": n,
            "at": clock.at(each["started"]),
            "word": Outcome(each["outcome"]).label,
        }
        for n, each in enumerate(made, 1)
    ]
    is_short = len(effect.arguments) <= values.MAX_READ
    return {
        "effect": effect,
        "tries": len(attempts),
        "attempts": attempts[-ATTEMPTS:],
        "arguments": values.fields(
            named_arguments(effect.arguments) if is_short else values.TOO_LONG
        ),
        "result": values.fields_of(effect.result),
    }


def labels_in_doubt(run: Run) -> set[str]:
    rows = Effect.objects.of(run).open().writes()
    return set(rows.values_list("label", flat=True).distinct())
