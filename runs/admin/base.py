"""What the admin pages of history share: they search, filter and export, and change nothing."""

import json
from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import PAGE_VAR
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, StreamingHttpResponse
from django.urls import reverse
from django.utils.html import format_html

from ledger.common import spreadsheet
from ledger.errors import NotFound
from runs.admin import search
from runs.admin.access import ForAdmins
from runs.admin.pagination import OpenEndedPaginator
from runs.lifecycle.finders import find_run
from runs.models import Run
from runs.search.csv_export import value_of


class Listing(ForAdmins):
    actions: Any = ("export",)
    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    exported: tuple[str, ...] = ()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_actions(self, request: HttpRequest, action_location: Any = None) -> dict[str, Any]:
        """A host project's site-wide actions could change rows."""
        where = [] if action_location is None else [action_location]  # new in Django 6.1
        actions = super().get_actions(request, *where)
        return {name: it for name, it in actions.items() if name in self.actions}

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        return queryset.filter(search.matching(self.search_fields, search_term)), False

    def cell(self, row: Any, name: str) -> object:
        """What the export has for one of `exported`."""
        value = getattr(row, name)
        if name == "result" and spreadsheet.is_number(number := value_of(value)):
            return number  # An amount is stored with a tag, which no spreadsheet could add up.
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value

    @admin.action(description="Export as CSV", permissions=["view"])
    def export(self, request: HttpRequest, queryset: QuerySet[Any]) -> StreamingHttpResponse:
        def rows() -> Iterator[list[object]]:
            for row in queryset.iterator(1000):
                yield [self.cell(row, name) for name in self.exported]

        return spreadsheet.download(f"{self.opts.model_name}s.csv", self.exported, rows())


class History(Listing):
    """For rows that belong to a run. There may be millions."""

    change_list_template = "runsconsole/admin/change_list.html"

    def get_paginator(
        self, request: HttpRequest, queryset: Any, per_page: int, *args: Any, **kwargs: Any
    ) -> OpenEndedPaginator:
        return OpenEndedPaginator(queryset, per_page, request.GET.get(PAGE_VAR, ""))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        """A run's id finds what belongs to that run."""
        try:
            return queryset.filter(ledger_id=find_run(search_term).ledger_id), False
        except NotFound:
            return super().get_search_results(request, queryset, search_term)


class LedgerHistory(History):
    """For rows that know their ledger, but not its run."""

    def of_workflows(self, rows: QuerySet[Any], workflows: set[str]) -> QuerySet[Any]:
        return rows.filter(
            ledger_id__in=Run.objects.filter(workflow__in=workflows).values("ledger")
        )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        run = Run.objects.filter(ledger=OuterRef("ledger_id"))
        rows: QuerySet[Any] = super().get_queryset(request)
        return rows.annotate(  # type: ignore[no-any-return]
            run_id=Subquery(run.values("pk")), run_workflow=Subquery(run.values("workflow"))
        )

    @admin.display(description="Run")
    def run(self, row: Any) -> str:
        if row.run_id is None:
            return "None"
        site, page = self.admin_site.name, "admin:runsconsole_runs_run_change"
        address = reverse(page, args=[row.run_id], current_app=site)
        return format_html('<a href="{}">{} {}</a>', address, row.run_workflow, row.run_id.hex[:8])
