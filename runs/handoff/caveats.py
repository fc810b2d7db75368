"""What no longer holds of a run's work and outputs.

A result or a deliverable says what was true when it was made. Whatever shows one asks here what has
happened since. It is read from the ledger each time, so no action has a mark to keep up to date.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from ledger import paths
from ledger.common.text import NAMED, counted, listing
from ledger.models import Adoption, Artifact, Assumption, Effect, Item, Waiver
from ledger.models.effect import EffectQuerySet
from ledger.models.item import ItemQuerySet
from runs import descriptions
from runs.engine import reliance
from runs.lifecycle import family
from runs.models import Run

Condition = Literal["complete", "partial", "stale"]


@dataclass(frozen=True)
class Caveat:
    word: str
    text: str
    condition: Condition = "stale"
    since: datetime | None = None
    """If it is set, what was made after this time is not affected."""


@dataclass(frozen=True)
class ArtifactCaveats:
    """The caveats of one artifact, the gravest first."""

    caveats: list[Caveat]

    @property
    def word(self) -> str:
        return self.caveats[0].word if self.caveats else "Complete"

    @property
    def condition(self) -> Condition:
        return self.caveats[0].condition if self.caveats else "complete"


DISCARDED = Caveat("Not to be used", "Its run was discarded.")
SUPERSEDED = Caveat("Superseded", "There is a newer version.")
MARKED_PARTIAL = Caveat("Partial", "The workflow says that it is not complete.", "partial")


class Caveats:
    """Of one run. A run that nothing has happened to costs a few indexed queries."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def of_run(self) -> list[Caveat]:
        ended = self.run.ended_at
        later = [each for each in self._reversed if ended and _affects(each, ended)]
        if self.run.cancel_note and not (ended or self.run.rolling_back):
            text = f"{self.run.cancel_note} It ends once its code has cleaned up."
            later.append(Caveat("Cancelling", text))
        return [*self._replaced, *later, *self._frozen, *self._left_out_of_run]

    def of(self, artifact: Artifact) -> ArtifactCaveats:
        found = [DISCARDED] if artifact.fate == Artifact.Fate.DISCARDED else []
        found += self._replaced
        found += [SUPERSEDED] if artifact.fate == Artifact.Fate.SUPERSEDED else []
        if not self.run.rolling_back:
            found += self._undone_since(artifact)
        if artifact.stale:
            found.append(Caveat("Stale", "It rests on an assumption that has changed since."))
            found += self._frozen
        if artifact.kind == Artifact.Kind.DELIVERABLE:
            found += self._left_out(artifact.scope) if artifact.scope else self._left_out_of_run
        return ArtifactCaveats([*found, MARKED_PARTIAL] if artifact.partial else found)

    @cached_property
    def is_restarted(self) -> bool:
        return self.run.ended_at is not None and self.run.restarts.exists()

    @cached_property
    def _replaced(self) -> list[Caveat]:
        found = []
        if self.run.rolling_back:
            verb = "was" if self.run.ended_at else "is being"
            text = f"The run {verb} rolled back, so what it reported before no longer holds."
            found.append(Caveat("Rolled back" if self.run.ended_at else "Rolling back", text))
        if self.is_restarted:
            text = "The run was restarted. The new run has taken over its work and its writes."
            found.append(Caveat("Restarted", text))
        return found

    @cached_property
    def _reversed(self) -> list[Caveat]:
        """Writes that the run counts on, and that another run has undone."""
        run, found = self.run, list[Caveat]()
        if run.rolling_back:
            return found
        rolled_back = Run.objects.filter(family=run.family, rolling_back=True)
        if run.family and (times := dict(rolled_back.values_list("ledger", "changed_at"))):
            below = [times[each] for each in family.ledgers_below(run) if each in times]
            if below:
                text = f"It counts on {counted(len(below), 'child run')}, since rolled back."
                found.append(Caveat("Partly undone", text, since=max(below)))
        shared = Adoption.objects.of(run).current().exclude(made_in=run.ledger_id)
        undone = reliance.among(run, shared.undone().defer("result"))
        if at := max((row.undone_at for row in undone if row.undone_at), default=None):
            text = "It counts on a write that another run made, and has since undone."
            found.append(Caveat("Partly undone", text, since=at))
        return found

    @cached_property
    def _has_undone(self) -> bool:
        return Effect.objects.of(self.run).undone().exists()

    def _undone_since(self, artifact: Artifact) -> list[Caveat]:
        found = [] if artifact.scope else [e for e in self._reversed if _affects(e, artifact.at)]
        if self._has_undone:
            rows = Effect.objects.of(self.run).undone_after(artifact.at).filter(at__lte=artifact.at)
            if names := _named(rows.filter(paths.within(artifact.scope))):
                found.append(Caveat("Partly undone", f"Undone since it was made: {names}."))
        return found

    @cached_property
    def _frozen(self) -> list[Caveat]:
        if not self.run.interventions:
            return []
        rows = Assumption.objects.of(self.run).current().in_state(Assumption.State.FROZEN)
        if not (names := sorted(rows.values_list("name", flat=True).distinct())):
            return []
        text = (
            f"A person chose to keep {listing(names)} as recorded, although "
            f"{'it has' if len(names) == 1 else 'they have'} changed. "
            "What is marked stale does not cover that change."
        )
        return [Caveat("Stale", text)]

    @cached_property
    def _left_out_of_run(self) -> list[Caveat]:
        return self._left_out("")

    def _left_out(self, scope: str) -> list[Caveat]:
        """What people skipped in a scope, and the writes that they left in doubt there."""
        run, said = self.run, []
        if run.has_gaps:
            items = Item.objects.of(run).in_state(Item.State.SKIPPED).exclude(skipped_by="")
            said += _skipped(run, items.filter(paths.within(scope, "path")))
            gaps = Waiver.objects.of(run).gaps().filter(paths.within(scope, "path"))
            if texts := list(gaps.values_list("text", flat=True)[:NAMED]):
                said.append(f"An operator left unmade: {listing(texts, gaps.count())}.")
            if not (said or scope):
                said.append("An operator left out a step, or work of a child run.")
        if (run.has_gaps or run.needs_person_since) and not self.is_restarted:
            doubts = Effect.objects.of(run).open().filter(paths.within(scope))
            if names := _named(doubts if run.ended_at else doubts.filter(waived=True)):
                said.append(f"May have happened, though it is not counted as done: {names}.")
        return [Caveat("Partial", text, "partial") for text in said]


def _skipped(run: Run, items: ItemQuerySet) -> list[str]:
    if not (keys := list(items.order_by("pk").values_list("key", flat=True)[:NAMED])):
        return []
    count = items.count()
    said = [f"An operator skipped {counted(count, 'item')}: {listing(keys, count)}."]
    made = Effect.objects.of(run).standing().happened().filter(item_key__in=items.values("key"))
    if names := _named(made.in_scopes(items.values("path"))):
        said.append(f"Happened, though its item was skipped: {names}.")
    return said


def _affects(caveat: Caveat, made_at: datetime) -> bool:
    return caveat.since is None or caveat.since > made_at


def _named(writes: EffectQuerySet) -> str:
    rows = list(writes.only("label", "description", "arguments").order_by("seq")[:NAMED])
    names = [f"“{descriptions.of_write(row)}”" for row in rows]
    return listing(names, writes.count() if len(rows) == NAMED else 0)
