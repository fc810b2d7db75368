"""Turns a filter into the runs that a person may see."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Count, Q, QuerySet

from approvals import roles
from approvals.models import Role
from ledger.models import Effect, Item
from runs.authoring.workflows import registry
from runs.lifecycle.finders import BY_KEY, id_span
from runs.metrics import populations
from runs.models import Run
from runs.models.states import State
from runs.search import distinct_values, pagination, stops
from runs.search.filters import ME, NOBODY, RunFilter, moment
from runs.search.findings import Finding, findings
from runs.search.keys import MANY, Hit, Keys, distinct
from runs.search.matches import Match, of_runs
from runs.search.matching import any_of, json_holds
from runs.search.run_text import Holding, within
from runs.search.terms import Query, parts_of

EVERYONE = object()
"""In the place of a user: no limit by role. For commands, which have the database anyway."""
FINDINGS = 10
_FEW = 2000


def visible(user: Any, role: str = Role.VIEWER) -> QuerySet[Run]:
    """The runs of the workflows for which the user holds a role."""
    runs = Run.objects.all()
    return runs if user is EVERYONE else roles.limit(runs, user, role)


def workflow_names(user: Any) -> list[str]:
    """Those whose code this process has, and those of the runs that are kept."""
    grants, known = roles.grants_of(user), {*registry, *distinct_values.workflows()}
    return sorted(name for name in known if roles.covers(grants, Role.VIEWER, name))


class Search:
    """One search by one person. Each part is queried only when it is asked for."""

    def __init__(self, user: Any, wanted: RunFilter | None = None) -> None:
        self.user, self.wanted = user, wanted or RunFilter()
        self._query = Query(self.wanted.q)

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

    @property
    def is_broad(self) -> bool:
        """Whether its text is so common that counting the runs would mean reading them all."""
        texts = (
            self._by_text if self.wanted.q else [],
            self._by_input if self.wanted.input else [],
        )
        return None in texts or bool(self.wanted.q and self.keys.unlisted)

    @cached_property
    def keys(self) -> Keys:
        runs = self._narrowed.filter(self._in_input)
        return Keys(self._query, runs, self._workflows)

    @cached_property
    def hits(self) -> list[Hit]:
        """The items, names and writes that were searched for, whatever the state of their runs."""
        wanted = self.wanted
        found = distinct(self.keys.hits) if wanted.q else []
        if wanted.item:
            items = within(Item.objects.with_key(wanted.item), self._in_any_state).order_by("-pk")
            found = [Hit("item", *row) for row in items.values_list("pk", "ledger", "key")[:MANY]]
        if wanted.key:
            writes = within(Effect.objects.with_key(wanted.key), self._in_any_state)
            found = [Hit("write", *row) for row in writes.values_list("pk", "ledger", "key")]
        return found

    def findings(self, hits: Iterable[Hit] | None = None) -> list[Finding]:
        """What became of some of the hits; by default, of the first."""
        chosen = self.hits[:FINDINGS] if hits is None else list(hits)
        return findings(chosen, roles.within(Run.objects.all(), self._workflows)) if chosen else []

    def matches(self, runs: list[Run]) -> dict[int, list[Match]]:
        """By ledger: what the text matched in each of these runs."""
        if not self.wanted.q:
            return {}
        return of_runs(runs, self._query, self.keys, self._by_text)

    @cached_property
    def _workflows(self) -> set[str] | None:
        return None if self.user is EVERYONE else roles.workflows_for(roles.grants_of(self.user))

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
        runs = roles.within(Run.objects.all(), self._workflows)
        runs = runs.filter(stopped, self._owner(), **given)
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
        runs, text = self._narrowed.filter(self._in_input), self.wanted.q
        if not text:
            return runs
        found = self._text.condition if self._by_text is None else any_of("ledger", self._by_text)
        return runs.filter(found | self.keys.condition() | _called(text))

    @cached_property
    def _text(self) -> Holding:
        return Holding([term.pieces for term in self._query.for_runs], self._narrowed)

    @cached_property
    def _by_text(self) -> list[int] | None:
        """The ledgers of the runs whose own text matches, unless they are many."""
        return self._text.ledgers(_FEW) if self._query.for_runs else []

    @cached_property
    def _by_input(self) -> list[int] | None:
        """Those whose input may hold the text of that filter, unless they are many."""
        return self._input.ledgers(_FEW)

    @cached_property
    def _input(self) -> Holding:
        return Holding(
            [[part] for part in parts_of(self.wanted.input) if part != "0"], self._narrowed
        )

    @cached_property
    def _in_input(self) -> Q:
        if not self.wanted.input:
            return Q()
        known = self._by_input
        sieve = self._input.condition if known is None else any_of("ledger", known)
        return sieve & json_holds("input", self.wanted.input)

    def _owner(self) -> Q:
        owner = self.wanted.owner
        if owner == ME:
            return Q(pk__in=[]) if self.user is EVERYONE else Q(owner=self.user)
        if owner == NOBODY:
            return Q(owner=None)
        return Q(**{f"owner__{get_user_model().USERNAME_FIELD}": owner}) if owner else Q()


def _called(text: str) -> Q:
    """Each part can use an index, so that no search reads every run for them."""
    found = Q(start_key__in={text, text.removeprefix(BY_KEY)}) & ~Q(start_key="")
    if span := id_span(text):
        found |= Q(pk__range=span)
    return found | Q(workflow=text) if _is_workflow(text) else found


def _is_workflow(text: str) -> bool:
    return text in registry or Run.objects.filter(state__in=State, workflow=text).exists()
