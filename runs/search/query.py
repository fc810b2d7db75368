"""Turns a filter into the runs that a person may see."""

from functools import cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Case, Count, Q, QuerySet, When

from approvals import roles
from approvals.models import Role
from ledger.models import Effect, Item
from ledger.models.effect import EffectQuerySet
from ledger.models.item import ItemQuerySet
from runs.authoring.workflows import registry
from runs.lifecycle.finders import BY_KEY, id_span
from runs.metrics import populations
from runs.models import Run
from runs.search import keys, pagination, stops
from runs.search.filters import ME, NOBODY, RunFilter, moment
from runs.search.matching import holds, json_holds

EVERYONE = object()
"""In the place of a user: no limit by role. For commands, which have the database anyway."""
_FEW = 500
_LATEST = 1000


def visible(user: Any, role: str = Role.VIEWER) -> QuerySet[Run]:
    """The runs of the workflows for which the user holds a role."""
    runs = Run.objects.all()
    return runs if user is EVERYONE else roles.limit(runs, user, role)


def workflow_names(user: Any) -> list[str]:
    """Those whose code this process has, and those of the latest runs."""
    grants = roles.grants_of(user)
    latest = Run.objects.order_by("-created_at").values("pk")[:_LATEST]
    recent = Run.objects.filter(pk__in=latest).values_list("workflow", flat=True).distinct()
    return sorted(name for name in {*registry, *recent} if roles.covers(grants, Role.VIEWER, name))


class Search:
    """One search by one person. Each part is queried only when it is asked for."""

    def __init__(self, user: Any, wanted: RunFilter | None = None) -> None:
        self.user, self.wanted = user, wanted or RunFilter()

    @property
    def runs(self) -> QuerySet[Run]:
        """All that match, in no order."""
        state = self.wanted.state
        return self._in_any_state.filter(state=state) if state else self._in_any_state

    def page(
        self, after: str = "", before: str = "", size: int = pagination.SIZE
    ) -> pagination.Page[Run]:
        """The newest first."""
        rows = self.runs.defer("input", "result").prefetch_related("owner")
        return pagination.page_of(rows, "-created_at", after=after, before=before, size=size)

    @cached_property
    def counts(self) -> dict[str, int]:
        """By state, whichever state the filter names."""
        return dict(self._in_any_state.values_list("state").annotate(total=Count("*")))

    @property
    def total(self) -> int:
        state = self.wanted.state
        return self.counts.get(state, 0) if state else sum(self.counts.values())

    def findings(self) -> list[keys.Finding]:
        """The items and writes whose keys were searched for."""
        wanted = self.wanted
        items = Item.objects.with_key(wanted.item) if wanted.item else self._items
        writes = Effect.objects.with_key(wanted.key) if wanted.key else self._writes
        return keys.findings(self.runs, items, writes)

    @cached_property
    def _narrowed(self) -> QuerySet[Run]:
        """By all that needs no reading of text."""
        wanted = self.wanted
        columns = {
            "workflow": wanted.workflow or None,
            "created_at__gte": moment(wanted.since),
            "created_at__lte": moment(wanted.until, end=True),
        }
        given = {name: value for name, value in columns.items() if value is not None}
        stopped = stops.matching(wanted.cause, wanted.subject, wanted.needs)
        runs = visible(self.user).filter(stopped, self._owner(), **given)
        runs = runs.filter(populations.matching(wanted.metric))
        if wanted.item:
            runs = runs.filter(ledger__in=Item.objects.with_key(wanted.item).values("ledger"))
        if wanted.key:
            wrote = Effect.objects.with_key(wanted.key).values_list("ledger")
            started = Run.objects.exclude(start_key="").filter(start_key=wanted.key)
            runs = runs.filter(ledger__in=wrote.union(started.values_list("ledger")))
        return runs

    @cached_property
    def _in_any_state(self) -> QuerySet[Run]:
        runs, wanted = self._narrowed, self.wanted
        if not (wanted.q or wanted.input):
            return runs
        text, few = self._by_text
        if not wanted.q:
            return runs.filter(text if few is None else Q(ledger__in=few))
        keyed = self._items.values_list("ledger").union(self._writes.values_list("ledger"))
        some = [ledger for (ledger,) in keyed[: _FEW + 1]]
        found = text if few is None else Q(ledger__in=few)
        found |= Q(ledger__in=keyed if len(some) > _FEW else some)
        return runs.filter(found, self._in_input)

    @cached_property
    def _by_text(self) -> tuple[Q, list[int] | None]:
        """The condition on a run's own text and, unless they are many, the ledgers that meet it.

        Text is found by reading every run. With the ledgers at hand, that is done only once.
        """
        text = _mentions(self.wanted.q) if self.wanted.q else self._in_input
        if self._writes.exists():  # an idempotency key, which nobody looks for in an input
            return text, []
        few = list(self._narrowed.filter(text).values_list("ledger", flat=True)[: _FEW + 1])
        if len(few) <= _FEW:
            return text, few
        # PostgreSQL takes a match of text to be rare, and would sort them all to show fifty.
        # Most such matches are of the text as typed, which is found without folding.
        as_typed = Q(input__contains=self.wanted.q or self.wanted.input)
        return Q(Case(When(as_typed | text, then=True), default=False)), None

    @property
    def _in_input(self) -> Q:
        return json_holds("input", self.wanted.input) if self.wanted.input else Q()

    @cached_property
    def _items(self) -> ItemQuerySet:
        if not self.wanted.q:
            return Item.objects.none()
        # A word that is in hundreds of inputs was not meant as a part of one key.
        return keys.items_meant(self.wanted.q, self._narrowed, partly=self._by_text[1] is not None)

    @property
    def _writes(self) -> EffectQuerySet:
        text = self.wanted.q
        return Effect.objects.with_keys(keys.candidates(text) if text else [])

    def _owner(self) -> Q:
        owner = self.wanted.owner
        if owner == ME:
            return Q(pk__in=[]) if self.user is EVERYONE else Q(owner=self.user)
        if owner == NOBODY:
            return Q(owner=None)
        return Q(**{f"owner__{get_user_model().USERNAME_FIELD}": owner}) if owner else Q()


def _mentions(text: str) -> Q:
    keys_meant = {text, text.removeprefix(BY_KEY) or text}
    found = (
        json_holds("input", text)
        | holds("goal", text)
        | Q(start_key__in=keys_meant)
        | Q(workflow=text)
    )
    if span := id_span(text):
        found |= Q(pk__range=span)
    return found
