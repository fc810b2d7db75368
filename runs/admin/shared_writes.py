"""`once` names, and the calls that took another call's write for their own, in the admin."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest

from approvals import roles
from ledger.models import Adoption, OnceName
from runs.admin.access import administered
from runs.admin.base import LedgerHistory
from runs.admin.filters import TimeFilter, WorkflowFilter
from runs.lifecycle.once_names import in_true_state
from runs.models import Run
from runs.search.csv_export import adopted_result


@admin.register(OnceName)
class OnceNameAdmin(LedgerHistory):
    """A name's stored state can lag behind its write, so no list is filtered or sorted by it."""

    list_display = ("name", "generation", "label", "run", "standing", "taken_at", "free_at")
    list_filter = (WorkflowFilter, ("taken_at", TimeFilter))
    search_fields = ("name", "=key", "label")
    search_help_text = "A run's id, an idempotency key, or words of a name or of an effect's label."
    ordering = ("-pk",)
    _own = ("name", "generation", "workflow", "label", "key", "replaced", "taken_at", "free_at")
    fields = ("run", "standing", *_own)
    exported = ("run_id", "state", *_own)

    def of_workflows(self, rows: QuerySet[Any], workflows: set[str]) -> QuerySet[Any]:
        """By its own column, as a name outlives its run."""
        return rows.filter(workflow__in=workflows)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        in_true_state(list(changelist.result_list))
        return changelist

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        found = super().get_object(request, object_id, from_field)
        return found and in_true_state([found])[0]

    def cell(self, row: Any, name: str) -> object:
        return in_true_state([row])[0].state if name == "state" else super().cell(row, name)

    @admin.display(description="State")
    def standing(self, row: OnceName) -> str:
        return row.get_state_display()


@admin.register(Adoption)
class AdoptionAdmin(LedgerHistory):
    list_display = ("__str__", "label", "run", "once", "by", "at", "undone_at")
    list_filter = (WorkflowFilter, ("at", TimeFilter))
    search_fields = ("=key", "item_key", "name", "label", "once", "by")
    search_help_text = "A run's id, an idempotency key, a person's name, or words of a name."
    ordering = ("-pk",)
    _own = (
        *("name", "item_key", "label", "key", "made_as", "once", "by", "at"),
        *("waived", "undone_at", "superseded_at"),
    )
    fields = ("run", "made_by", *_own, "shown_result")
    exported = ("run_id", "run_workflow", "made_by_run", *_own, "result")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        maker = roles.within(Run.objects.filter(ledger=OuterRef("made_in")), administered(request))
        rows: QuerySet[Any] = super().get_queryset(request)
        return rows.annotate(made_by_run=Subquery(maker.values("pk")))  # type: ignore[no-any-return]

    def cell(self, row: Any, name: str) -> object:
        return adopted_result(row) if name == "result" else super().cell(row, name)

    @admin.display(description="Made by the run")
    def made_by(self, row: Any) -> str:
        return str(row.made_by_run or "One that was deleted, or is not yours to see")

    @admin.display(description="Result")
    def shown_result(self, row: Adoption) -> str:
        return adopted_result(row)
