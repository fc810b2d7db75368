"""Runs, effects, approvals and audit events in the admin."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html_join

from approvals.models import Approval
from ledger.models import Adoption, AuditEvent, Effect
from runs import descriptions
from runs.admin.base import History, LedgerHistory
from runs.admin.filters import (
    ActionFilter,
    ActorFilter,
    DecisionFilter,
    DecisionTimeFilter,
    KindFilter,
    RequestTimeFilter,
    ReviewerFilter,
    TimeFilter,
    WorkflowFilter,
)
from runs.models import Run

_NAME = get_user_model().USERNAME_FIELD


@admin.register(Run)
class RunAdmin(History):
    list_display = ("__str__", "title", "state", "cause", "started_by", "created_at", "ended_at")
    list_filter = ("state", WorkflowFilter, ("created_at", TimeFilter))
    list_select_related = ("started_by",)
    search_fields = (
        *("title", "workflow", "goal", "start_key", "summary", "input"),
        f"started_by__{_NAME}",
    )
    search_help_text = "A run's id, who started it, or words of its title, goal, key or input."
    ordering = ("-created_at",)
    exported = (
        *("id", "workflow", "title", "goal", "state", "next_action", "cause", "summary"),
        *("start_key", "started_by", "created_at", "ended_at", "input", "result"),
    )
    fields = ("records", *exported, "auto", "owner", "parent", "restart_of", "turn", "continued_as")

    @admin.display(description="Its records")
    def records(self, run: Run) -> str:
        def listed(model: str) -> str:
            return reverse(f"admin:{model}_changelist", current_app=self.admin_site.name)

        kinds = (AuditEvent._meta, Effect._meta, Adoption._meta, Approval._meta)
        links = (
            (listed(f"{kind.app_label}_{kind.model_name}"), run.pk, kind.verbose_name_plural)
            for kind in kinds
        )
        return format_html_join(", ", '<a href="{}?q={}">{}</a>', links)


@admin.register(Effect)
class EffectAdmin(LedgerHistory):
    list_display = ("__str__", "what", "run", "state", "writes", "at")
    list_filter = ("state", WorkflowFilter, ("at", TimeFilter))
    search_fields = ("=key", "item_key", "name", "label", "description", "arguments", "result")
    search_help_text = "A run's id, an idempotency key, or words of a name, argument or result."
    ordering = ("-pk",)
    _own = (
        *("name", "item_key", "label", "key", "state", "writes", "at", "arguments", "result"),
        *("attempts", "undoes", "undone_at", "superseded_at", "description"),
    )
    fields = ("run", *_own)
    exported = ("run_id", "run_workflow", *_own)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        """An idempotency key finds its write, and no other write is read for that word."""
        key = search_term.strip()
        if key and self.get_queryset(request).filter(key=key).exists():
            return queryset.filter(key=key), False
        return super().get_search_results(request, queryset, search_term)

    @admin.display(description="Description")
    def what(self, effect: Effect) -> str:
        return descriptions.of_write(effect)


class _StateFilter(admin.ChoicesFieldListFilter):
    """Its "Approved" is not the decision, but the short time before the approval is used."""

    def choices(self, changelist: Any) -> Iterator[Any]:
        for choice in super().choices(changelist):
            unused = choice["display"] == Approval.State.APPROVED.label
            yield {**choice, "display": "Waiting to be used"} if unused else choice


@admin.register(Approval)
class ApprovalAdmin(LedgerHistory):
    list_display = ("__str__", "run", "state", "requested_by", "decided_by", "decided_at")
    list_filter = (
        *(DecisionFilter, ("decided_at", DecisionTimeFilter), ReviewerFilter, ActionFilter),
        *("kind", WorkflowFilter, ("state", _StateFilter), ("requested_at", RequestTimeFilter)),
    )
    search_fields = (
        *("title", "description", "item_key", "terms", "reason", "decision_note"),
        *(f"requested_by__{_NAME}", f"decided_by__{_NAME}"),
    )
    search_help_text = "A run's id, a person's name, or words of a title, scope, reason or note."
    ordering = ("-requested_at",)
    list_select_related = ()  # A join would be made for every row, before they are sorted.
    _own = (
        *("id", "kind", "action", "title", "item_key", "terms", "digest", "state"),
        *("requested_by", "requested_at", "reason", "expires_at", "decided_by", "decided_at"),
        *("decision_note", "void_reason", "bound_key", "used_at", "description"),
    )
    fields = ("run", *_own)
    exported = ("run_id", "run_workflow", *_own)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("requested_by", "decided_by")


@admin.register(AuditEvent)
class AuditEventAdmin(LedgerHistory):
    list_display = ("at", "run", "actor", "message", "reason")
    list_filter = (ActorFilter, ("kind", KindFilter), WorkflowFilter, ("at", TimeFilter))
    search_fields = ("actor", "message", "reason")
    search_help_text = "A run's id, a person's name, or words of a message or a reason."
    ordering = ("-pk",)
    _own = (
        *("number", "at", "actor", "by_person", "kind", "message", "reason"),
        *("from_state", "to_state", "data", "hash"),
    )
    fields = ("run", *_own)
    exported = ("run_id", "run_workflow", *_own)
