"""Admin events, API tokens and schedules in the admin."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import HttpRequest

from ledger.admin_events import acting_as
from ledger.common.text import counted
from ledger.models import AdminEvent
from runs.access import tokens
from runs.admin.access import administered
from runs.admin.base import Listing
from runs.admin.filters import TimeFilter
from runs.models import ApiToken, Schedule


@admin.register(AdminEvent)
class AdminEventAdmin(Listing):
    list_display = ("at", "actor", "kind", "message")
    list_filter = ("kind", ("at", TimeFilter))
    search_fields = ("actor", "subject", "workflow", "message")
    search_help_text = "A person's name, a workflow, or words of a message."
    ordering = ("-number",)
    fields = exported = (
        *("number", "at", "actor", "by_person", "kind", "subject", "workflow", "message"),
        *("data", "hash"),
    )


@admin.register(Schedule)
class ScheduleAdmin(Listing):
    list_display = ("name", "workflow", "cron", "zone", "run_as", "next_at")
    list_select_related = ("run_as",)
    search_fields = ("name", "workflow")
    ordering = ("name",)
    fields = exported = (*list_display, "input", "goal", "auto", "catch_up")


@admin.register(ApiToken)
class ApiTokenAdmin(Listing):
    """A token has all the roles of its user, so only an admin of every workflow sees it."""

    actions = ("export", "revoke")
    list_display = ("id", "name", "user", "state", "created_at", "expires_at", "last_used_at")
    search_fields = ("id", "name", f"user__{get_user_model().USERNAME_FIELD}")
    ordering = ("-created_at",)
    fields = exported = (*list_display, "revoked_at")

    def of_workflows(self, rows: QuerySet[Any], workflows: set[str]) -> QuerySet[Any]:
        return rows.none()

    def has_module_permission(self, request: HttpRequest) -> bool:
        return administered(request) is None

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Tokens go with their account, which Django deletes only if this allows it."""
        page = request.resolver_match
        own = f"{self.opts.app_label}_{self.opts.model_name}_"
        elsewhere = bool(page and not str(page.url_name).startswith(own))
        return elsewhere and self.has_module_permission(request)

    @admin.action(description="Revoke", permissions=["view"])
    def revoke(self, request: HttpRequest, queryset: QuerySet[ApiToken]) -> None:
        chosen = list(queryset.filter(revoked_at=None))
        with acting_as(request.user):  # type: ignore[arg-type]
            for token in chosen:
                tokens.revoke(token.pk)
        self.message_user(request, f"Revoked {counted(len(chosen), 'token')}.")
