"""The calls that took another call's write for their own, and the calls that were left unmade."""

from dataclasses import dataclass
from typing import Any

from ledger.models import Adoption, Blocker, Effect
from ledger.models.adoption import AdoptionQuerySet
from runs.console.presenters.lists import First, first
from runs.console.visitor import Visitor
from runs.engine.calls.effect.write import argument_terms
from runs.models import Run
from runs.models.causes import Cause


@dataclass(frozen=True)
class OtherWrite:
    """One that holds a `once` name. `run` is `None` if this visitor may not see it."""

    run: Run | None
    label: str = ""
    terms: Any = ()


def listed(rows: AdoptionQuerySet, visitor: Visitor, count: int) -> First:
    """Each adoption with the run that made its write, if this visitor may see that run."""
    some = first(rows.defer("result").order_by("-pk"), count)
    ledgers = {row.made_in for row in some.rows}
    makers = {
        run.ledger_id: run
        for run in visitor.runs().filter(ledger__in=ledgers).defer("input", "result")
    }
    return First([(row, makers.get(row.made_in)) for row in some.rows], some.has_more)


def made_elsewhere(run: Run) -> int:
    """How many writes of other runs stand, and answer its calls by their `once` names."""
    shared = Adoption.objects.of(run).current().shared().not_undone()
    return shared.exclude(made_in=run.ledger_id).values("key").distinct().count()


def holder_of(blocker: Blocker, visitor: Visitor) -> OtherWrite | None:
    if blocker.cause != Cause.NAME_TAKEN or blocker.detail["asks_result"]:
        return None
    twin = blocker.detail["calls"][0]["twin"]
    run = visitor.runs().filter(ledger=twin["ledger"]).first()
    write = run and Effect.objects.of(twin["ledger"]).with_key(twin["key"]).first()
    return (
        OtherWrite(run, write.description or write.label, argument_terms(write.arguments))
        if write
        else OtherWrite(None)
    )
