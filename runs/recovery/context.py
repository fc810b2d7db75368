"""One action being carried out, and the steps that several actions share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from approvals.models import Approval
from ledger.common import clock
from ledger.common.text import clean
from ledger.models import Batch, Blocker, Effect, Waiver
from ledger.models.blocker import BlockerQuerySet
from runs.engine.calls.effect import evidence
from runs.lifecycle import release
from runs.models import Run
from runs.recovery import selection
from runs.recovery.changes import MAY_VOID, VOIDED, Kind, Reach
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request
from runs.serialization.marked import stash


@dataclass
class ActionContext:
    run: Run
    request: Request
    option: Option
    facts: Facts
    user: Any
    """Who takes the action or, at tier 3, who asked for it."""
    new_run: Run | None = None

    @property
    def by(self) -> str:
        return str(self.user.get_username())

    @property
    def selected(self) -> BlockerQuerySet:
        return selection.blockers(self.run, self.request)

    @property
    def stuck(self) -> BlockerQuerySet:
        return Blocker.objects.of(self.run).stuck()

    @property
    def target(self) -> BlockerQuerySet:
        """The one blocker that the option is about."""
        assert self.option.stopped is not None
        return Blocker.objects.of(self.run).in_scope(self.option.stopped.scope)

    @property
    def blockers_of_stops(self) -> BlockerQuerySet:
        """Those that the option covers together."""
        return self.stuck.in_scopes([each.scope for each in self.option.stops])

    def leaving_requests(self, blockers: BlockerQuerySet) -> BlockerQuerySet:
        """Stops that wait for a reviewer are taken from them only if there are no others."""
        free = blockers.filter(request=None)
        return free if free.exists() else blockers

    def reach_of_entering_again(self) -> Reach:
        reach, about_writes = Reach(), self.stuck.caused_by(*release.ABOUT_A_WRITE)
        reach.add(MAY_VOID, Approval.objects.in_force(self.run.ledger_id))
        reach.releasing(self.stuck.exclude(cause__in=release.ABOUT_A_WRITE))
        return reach.releasing(about_writes, voiding=False)

    def reach_of_news(self, kind: Kind) -> Reach:
        """Of `record_news`."""
        effect = self.effect()
        reach = Reach().add(kind, Effect.objects.with_ids([effect.pk]))
        repeats = Approval.objects.of(self.run).live().at_path(effect.path)
        reach.add(VOIDED, repeats.filter(action__in=evidence.RESTING_ON_DOUBT))
        reach.releasing(Blocker.objects.of(self.run).at_path(effect.path))
        return reach.releasing(evidence.stops_that_doubt(self.run, effect))

    def release_stops(self) -> None:
        # This allows no new attempt at a write: a refused or unknown one stops the run again.
        self.release(self.blockers_of_stops, "verify", voiding=True)

    def release(self, blockers: BlockerQuerySet, by: str = "", *, voiding: bool = False) -> None:
        """Let a worker enter these scopes again."""
        release.release(self.run, blockers, by or self.option.name, voiding=voiding)

    def supply(self, value: str | None) -> None:
        """Hand the blocked call a value. The worker, which has its type, records it."""
        assert self.option.stopped is not None
        kept = stash(value, secret=bool(self.option.stopped.detail.get("marked")))
        supplied = {"supplied": kept, "supplied_by": self.by}
        self.target.update(detail=self.option.stopped.detail | supplied)
        self.release(self.target)

    def enter_everything_again(self) -> None:
        release.enter_everything_again(self.run, self.option.name)

    def recount(self) -> None:
        Batch.objects.of(self.run).recount()

    def waive(self, kind: Waiver.Kind, calls: Iterable[tuple[str, str, str]]) -> None:
        """Each call is its path, what the waiver holds for, and its name in words."""
        who = {"ledger": self.run.ledger, "kind": kind, "by": self.by, "at": clock.now()}
        rows = [
            Waiver(path=path, about=about, text=clean(text), **who) for path, about, text in calls
        ]
        Waiver.objects.bulk_create(rows, batch_size=500)

    def look_up_if_allowed(self, **which: bool) -> None:
        if "verify" in self.run.auto:
            Effect.objects.of(self.run).filter(**which).schedule_lookup()

    def effect(self) -> Effect:
        assert self.option.write is not None
        return evidence.current(self.run, self.option.write.key)

    def record_news(self, effect: Effect) -> None:
        effect.at, effect.lookup_due_at = clock.now(), None
        evidence.save(effect)
        evidence.void_repeats(self.run, effect)
        self.release(Blocker.objects.of(self.run).at_path(effect.path))
        self.release(evidence.stops_that_doubt(self.run, effect), "verify", voiding=True)
