"""What a pass needs of the ledger, read in a fixed number of queries."""

from collections import defaultdict
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, OuterRef, Q, QuerySet, Subquery

from approvals.models import Approval
from ledger.models import Artifact, Assumption, Batch, Blocker, Checkpoint, Effect, Item
from ledger.models.item import LEFT_OUT
from ledger.models.root import CURRENT
from runs.engine import paths
from runs.models import Run

UNFINISHED = (Item.State.PENDING, Item.State.FAILED)


class Saved(NamedTuple):
    """A checkpoint, lighter than a model: a journal can hold a hundred thousand."""

    pk: int
    kind: str
    digest: str
    value: str
    basis: str
    epoch: int
    stale: bool


class SavedItem(NamedTuple):
    key: str
    state: str
    digest: str = ""
    result: str = ""
    reason: str = ""
    skipped_by: str = ""
    epoch: int = 0
    added_later: bool = False

    def is_finished(self, epoch: int) -> bool:
        """After a refresh, only an operator's skip still stands without being entered again."""
        return self.state in (Item.State.COMPLETED, Item.State.SKIPPED) and (
            bool(self.skipped_by) or self.epoch >= epoch
        )


class Journal:
    def __init__(self) -> None:
        self.blockers: dict[str, Blocker] = {}
        self.checkpoints: dict[str, Saved] = {}
        self.effects: dict[str, Effect] = {}
        self.assumptions: dict[str, Assumption] = {}
        self.artifacts: dict[str, Artifact] = {}
        self.batches: dict[str, Batch] = {}
        self.items: defaultdict[str, dict[str, SavedItem]] = defaultdict(dict)
        self.live_approvals: dict[str, Approval] = {}
        self.repeats: set[str] = set()
        """The paths of the effects for which a repeat was approved."""
        self.guarded: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By scope and path, the names of the records that a new write must not pass unreached."""
        self.rewritten: set[str] = set()
        """The scopes in which an effect has been given other arguments, or may be."""
        self._whole = False

    def load(self, run: Run, *, whole: bool = False) -> None:
        self._whole = whole
        mine = Q(ledger_id=run.ledger_id)
        # Blockers first. An operator may act on a stuck item at any time, and a pass that sees
        # the blocker gone must also see all else that the action changed.
        self.blockers = {row.scope: row for row in Blocker.objects.filter(mine).defer("traceback")}
        self.batches = {row.path: row for row in Batch.objects.filter(mine)}
        if self.batches:
            items = Item.objects.filter(mine).values_list("batch", "path", *SavedItem._fields)
            for batch, path, *rest in items:
                self.items[batch][path] = SavedItem(*rest)
        checkpoints = self._unfinished(run, Checkpoint.objects.filter(mine, CURRENT))
        self.checkpoints = {
            row[0]: Saved._make(row[1:]) for row in checkpoints.values_list("path", *Saved._fields)
        }
        effects = self._unfinished(run, Effect.objects.filter(mine, CURRENT))
        self.effects = {row.path: row for row in effects}
        assumptions = self._unfinished(run, Assumption.objects.filter(mine, CURRENT))
        self.assumptions = {row.path: row for row in assumptions}
        kinds = {saved.kind for saved in self.checkpoints.values()}
        if Checkpoint.Kind.ARTIFACT in kinds:
            artifacts = self._unfinished(run, Artifact.objects.filter(mine).defer("content"))
            self.artifacts = {row.path: row for row in artifacts.order_by("version")}
        if self.blockers:
            live = Approval.objects.filter(mine, state__in=Approval.LIVE, action="")
            self.live_approvals = {row.path: row for row in live.defer("terms", "details")}
        if run.interventions:
            given = (Approval.State.APPROVED, Approval.State.USED)
            repeats = Approval.objects.filter(mine, action="repeat_effect", state__in=given)
            self.repeats = set(repeats.values_list("path", flat=True))
        self._find_guarded(checkpoints if Checkpoint.Kind.CHILD in kinds else checkpoints.none())

    def _unfinished(self, run: Run, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Leave out the records of items that this pass will not enter."""
        if self._whole or not self.batches:
            return rows
        done = Q(state__in=(Item.State.COMPLETED, Item.State.SKIPPED), epoch__gte=run.epoch)
        # A scalar subquery always uses the unique index. A join is planned from statistics,
        # which are at their worst just after a large batch was inserted.
        item = Item.objects.filter(ledger_id=run.ledger_id, path=OuterRef("scope"))
        is_open = Subquery(item.values_list(ExpressionWrapper(~done, BooleanField())))
        rows = rows.alias(is_open=is_open)
        return rows.filter(Q(scope="") | Q(is_open=True))

    def _find_guarded(self, checkpoints: QuerySet[Any]) -> None:
        for effect in self.effects.values():
            if effect.accepted_digest or effect.generation or effect.path in self.repeats:
                self.rewritten.add(effect.scope)
            counts = not (effect.waived or effect.undone_at or effect.undoes)
            if counts and effect.state != Effect.State.NOT_HAPPENED:
                self.guarded[effect.scope][effect.path] = effect.name
        barren = self._barren_batches()
        for batch in self.batches.values():
            if not (batch.waived or batch.path == LEFT_OUT or batch.path in barren):
                self.guarded[batch.scope][batch.path] = batch.name
        children = checkpoints.filter(kind=Checkpoint.Kind.CHILD, supplied_by="")  # else waived
        for scope, path, name in children.values_list("scope", "path", "name"):
            self.guarded[scope][path] = name

    def _barren_batches(self) -> set[str]:
        """Those with no finished item and no write. Under a new name, they repeat nothing."""
        barren = self.batches.keys() - {LEFT_OUT}
        if not barren:
            return barren
        done = chain(
            self.effects,
            (path for path, row in self.checkpoints.items() if row.kind == Checkpoint.Kind.CHILD),
            (
                f"{batch}["
                for batch, items in self.items.items()
                if any(item.state not in UNFINISHED for item in items.values())
            ),
        )
        return barren - {batch for path in done for batch in paths.batches_around(path)}

    def kind_at(self, path: str) -> str:
        """What was recorded under a path, if anything."""
        if saved := self.checkpoints.get(path):
            return saved.kind
        if path in self.effects:
            return "effect"
        if path in self.assumptions:
            return "assumption"
        return "batch" if path in self.batches else ""
