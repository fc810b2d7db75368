"""What a pass needs of the ledger, read in a fixed number of queries, but for large values."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import (
    BooleanField,
    Case,
    ExpressionWrapper,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    When,
)
from django.db.models.functions import Coalesce

from approvals.models import Approval
from ledger import paths
from ledger.models import (
    Adoption,
    Artifact,
    Assumption,
    Batch,
    Blocker,
    Checkpoint,
    Effect,
    Item,
    Waiver,
)
from ledger.models.adoption import CHILD
from ledger.models.querysets import with_rows_of
from runs.engine.handled import Handled
from runs.engine.large_values import LARGE, LargeValues, Read, Size
from runs.engine.standing_writes import Record, StandingWrites, records_of
from runs.models import Run

Kind = Checkpoint.Kind
_RESULTS = (Kind.STEP, Kind.ASK, Kind.SIGNAL, Kind.ANY_SIGNAL, Kind.RESULT)


class Saved(NamedTuple):
    """A checkpoint, lighter than a model: a journal can hold a hundred thousand."""

    pk: int
    kind: str
    digest: str
    value: str
    """For a kind that holds a result of the user's, ask `Journal.result_of`."""
    basis: str
    epoch: int
    stale: bool
    captured: str


class SavedItem(NamedTuple):
    key: str
    state: str
    digest: str = ""
    result: str = ""
    reason: str = ""
    skipped_by: str = ""
    epoch: int = 0
    added_later: bool = False
    after_restore: bool = False
    passed_by: bool = False

    def is_finished(self, epoch: int) -> bool:
        """After a refresh, only an operator's skip still stands without being entered again."""
        return self.state in (Item.State.COMPLETED, Item.State.SKIPPED) and (
            bool(self.skipped_by) or self.epoch >= epoch
        )

    def is_excused(self, epoch: int) -> bool:
        """Whether the code need not reach its writes: it was skipped, or has left the input."""
        skipped = self.state == Item.State.SKIPPED and self.is_finished(epoch)
        return skipped or self.state == Item.State.REMOVED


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
        self.adoptions: dict[str, Adoption] = {}
        self.lent: dict[str, datetime] = {}
        """By the key of a write that it made or adopted, when a parent or child last adopted it."""
        self.waivers: set[tuple[str, str, str]] = set()
        self.children: dict[str, str] = {}
        """The workflow of each child run, by its id."""
        self.writes = StandingWrites()
        self.handled = Handled()
        self._whole = False
        self._large: dict[type[Any], LargeValues] = {}
        self._large_items: dict[str, QuerySet[Any]] = {}
        self._calls: dict[str, set[str]] | None = None

    def load(self, run: Run, *, whole: bool = False) -> None:
        self._whole = whole
        # Blockers first. An operator may act on a stuck item at any time, and a pass that sees
        # the blocker gone must also see all else that the action changed.
        self.blockers = {row.scope: row for row in Blocker.objects.of(run).defer("traceback")}
        has = with_rows_of(run, (Batch, Effect, Assumption, Approval, Adoption))
        if Batch in has:
            self.batches = {row.path: row for row in Batch.objects.of(run)}
            self._load_items(run)
        self._load_checkpoints(run)
        if Effect in has:
            self._load_effects(run)
        if Assumption in has:
            assumptions = self._unfinished(run, Assumption.objects.of(run).current())
            self.assumptions = {row.path: row for row in assumptions}
        kinds = {saved.kind for saved in self.checkpoints.values()}
        if not kinds.isdisjoint(Checkpoint.HANDLED):
            self.handled = Handled(self.checkpoints)
        if Kind.ARTIFACT in kinds:
            artifacts = self._unfinished(run, Artifact.objects.of(run).defer("content"))
            self.artifacts = {row.path: row for row in artifacts.order_by("version")}
        if self.blockers and Approval in has:
            live = Approval.objects.of(run).live().filter(action="")
            self.live_approvals = {row.path: row for row in live.defer("terms")}
        if run.interventions:
            given = (Approval.State.APPROVED, Approval.State.USED)
            repeats = Approval.objects.of(run).in_state(*given).filter(action="repeat_effect")
            self.repeats = set(repeats.values_list("path", flat=True))
            self.waivers = set(Waiver.objects.of(run).values_list("kind", "path", "about"))
        if not run.rolling_back:
            if Adoption in has:
                self.adoptions = {row.path: row for row in Adoption.objects.of(run).current()}
            self._load_writes(run)

    def _load_items(self, run: Run) -> None:
        rows = Item.objects.of(run).alias(size=Size("result"))
        small = Case(When(size__lte=LARGE, then="result"))
        columns = [small if name == "result" else name for name in SavedItem._fields]
        for batch, path, *rest in rows.values_list("batch", "path", *columns):
            item = self.items[batch][path] = SavedItem(*rest)
            if item.result is None and batch not in self._large_items:
                self._large_items[batch] = rows.filter(batch=batch)

    def items_of(self, batch: str, read: Read) -> dict[str, SavedItem]:
        """With all their results."""
        items = self.items[batch]
        if (large := self._large_items.pop(batch, None)) is not None:
            for path, result in read(lambda: list(large.values_list("path", "result"))):
                if path in items and items[path].result is None:
                    items[path] = items[path]._replace(result=result)
        return items

    def _load_checkpoints(self, run: Run) -> None:
        rows = self._unfinished(run, Checkpoint.objects.of(run).current())
        small = Case(When(Q(size__lte=LARGE) | ~Q(kind__in=_RESULTS), then="value"))
        columns = [small if name == "value" else name for name in Saved._fields]
        rows, sizes = rows.annotate(size=Size("value")), dict[int, int]()
        for path, size, *rest in rows.values_list("path", "size", *columns):
            saved = self.checkpoints[path] = Saved._make(rest)
            if saved.value is None:
                sizes[saved.pk] = size
        self._large[Checkpoint] = LargeValues(Checkpoint.objects.all(), ("value",), sizes)

    def result_of(self, saved: Saved, read: Read) -> str:
        large = self._large[Checkpoint]
        return str(large.take(saved.pk, read)[0]) if saved.pk in large else saved.value

    def _load_effects(self, run: Run) -> None:
        """A write that may still change is read whole, so that its columns agree."""
        rows = self._unfinished(run, Effect.objects.of(run).current()).defer("arguments", "result")
        small = Q(size__lte=LARGE) | ~Q(state=Effect.State.HAPPENED)
        rows = rows.annotate(size=Size("arguments") + Coalesce(Size("result"), 0)).annotate(
            small_arguments=Case(When(small, then="arguments")),
            small_result=Case(When(small, then="result")),
        )
        sizes = {}
        for row in rows:
            self.effects[row.path] = row
            if row.small_arguments is None:
                sizes[row.pk] = row.size
            else:
                row.arguments, row.result = row.small_arguments, row.small_result
        self._large[Effect] = LargeValues(Effect.objects.all(), ("arguments", "result"), sizes)

    def take_effect(self, path: str, read: Read) -> Effect | None:
        """With its arguments and its result, which the journal then no longer holds."""
        effect = self.effects.pop(path, None)
        if effect and effect.pk in self._large.get(Effect, ()):
            effect.arguments, effect.result = self._large[Effect].take(effect.pk, read)
        return effect

    def _load_writes(self, run: Run) -> None:
        records: list[Record] = []
        if self.effects or self.batches:
            records += records_of(Effect.objects.of(run).standing().order_by("seq"))
        if run.family and (records or self.adoptions):
            keys = [model.objects.of(run).values("key") for model in (Effect, Adoption)]
            lent = Adoption.objects.current().with_keys(keys[0].union(keys[1])).filter(once="")
            lent = lent.exclude(ledger=run.ledger_id)
            self.lent = dict(lent.order_by("at").values_list("key", "at"))
        if run.family:
            records += self._children(run)
        self.writes = StandingWrites(records, self.adoptions)
        self.writes.excused = {
            path
            for items in self.items.values()
            for path, item in items.items()
            if item.state != Item.State.COMPLETED and item.is_excused(run.epoch)
        }
        self.handled.unfinished = {
            path
            for path in self.handled.unfinished
            if self.writes.excused.isdisjoint(paths.items_around(path))
        }

    def _children(self, run: Run) -> Iterator[Record]:
        started = Run.objects.filter(parent=run.pk).values_list("pk", "workflow")
        self.children = {str(pk): workflow for pk, workflow in started}
        calls = Checkpoint.objects.of(run).current().children()
        columns = ("value", "supplied_by", "path", "name", "item_key", "digest")
        for value, left_by, *call in calls.values_list(*columns) if self.children else ():
            child = json.loads(value)
            effect = (self.children.get(child, ""), CHILD, "")
            yield Record._make([child, *call, *effect, run.ledger_id, True, bool(left_by)])

    @cached_property
    def adopting_places(self) -> set[str]:
        """The places in the code where a person has adopted a write, in any item."""
        return {paths.place_of(path) for path, row in self.adoptions.items() if not row.once}

    def is_waived(self, kind: str, path: str, about: str) -> bool:
        return (kind, path, about) in self.waivers

    def _unfinished(self, run: Run, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Leave out the records of items that this pass will not enter."""
        if self._whole or not self.batches:
            return rows
        done = Q(state__in=(Item.State.COMPLETED, Item.State.SKIPPED), epoch__gte=run.epoch)
        # A scalar subquery always uses the unique index. A join is planned from statistics,
        # which are at their worst just after a large batch was inserted.
        item = Item.objects.of(run).filter(path=OuterRef("scope"))
        is_open = Subquery(item.values_list(ExpressionWrapper(~done, BooleanField())))
        rows = rows.alias(is_open=is_open)
        return rows.filter(Q(scope="") | Q(is_open=True))

    def calls_in(self, scope: str) -> set[str]:
        """The paths of a scope's own calls that have a record, or had one when first asked."""
        if self._calls is None:
            found: defaultdict[str, set[str]] = defaultdict(set)
            kinds = self.checkpoints, self.effects, self.assumptions, self.adoptions, self.batches
            # Copied first, as parallel items take their records out.
            for path in [path for rows in kinds for path in list(rows)]:
                found[paths.scope_of(path)].add(paths.call_of(path))
            self._calls = found
        return self._calls.get(scope, set())

    def kind_at(self, path: str) -> str:
        """What was recorded under a path, if anything."""
        if saved := self.checkpoints.get(path):
            return saved.kind
        if path in self.effects:
            return "effect"
        if path in self.assumptions:
            return "assumption"
        if adoption := self.adoptions.get(path):
            return Kind.CHILD if adoption.source == CHILD else "effect"
        return "batch" if path in self.batches else ""
