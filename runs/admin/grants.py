"""Role grants in the admin. An admin of some workflows gives and takes roles for those alone."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern

from approvals.models import Role, RoleGrant
from ledger.admin_events import acting_as
from ledger.errors import Invalid
from runs.access.grants import check_workflows
from runs.admin import guards
from runs.admin.access import ForAdmins, administered


class _LimitFilter(admin.AllValuesFieldListFilter):
    def choices(self, changelist: Any) -> Iterator[Any]:
        for choice in super().choices(changelist):
            yield {**choice, "display": choice["display"] or "Every workflow"}


class _WorkflowField(forms.CharField):
    def validate(self, value: str) -> None:
        try:
            check_workflows([value] if value else [])
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


@admin.register(RoleGrant)
class RoleGrantAdmin(ForAdmins):
    list_display = ("user", "role", "limited_to")
    list_filter = ("role", ("workflow", _LimitFilter))
    search_fields = (f"user__{get_user_model().USERNAME_FIELD}", "workflow")
    ordering = (f"user__{get_user_model().USERNAME_FIELD}", "role", "workflow")

    def get_urls(self) -> list[URLPattern]:
        return guards.guarded(super().get_urls(), guards.keeping_an_admin)

    @admin.display(description="Workflow", ordering="workflow")
    def limited_to(self, grant: RoleGrant) -> str:
        return grant.workflow or "Every workflow"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A grant is given or taken whole, so that the trail names each one."""
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        workflows = administered(request)
        if obj is None or workflows is None:
            return self.has_module_permission(request)
        return obj.workflow in workflows

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "workflow" and (workflows := administered(request)) is not None:
            return forms.ChoiceField(choices=[(name, name) for name in sorted(workflows)])
        if db_field.name == "workflow":
            kwargs["form_class"] = _WorkflowField
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: Any, obj: RoleGrant, form: Any, change: bool) -> None:
        user = obj.user
        with acting_as(request.user):
            # Django's admin site lets nobody else in.
            if obj.role == Role.ADMIN and vars(user).get("is_staff") is False:
                user.is_staff = True
                user.save(update_fields=["is_staff"])
            super().save_model(request, obj, form, change)

    def delete_model(self, request: Any, obj: RoleGrant) -> None:
        with acting_as(request.user):
            super().delete_model(request, obj)

    def delete_queryset(self, request: Any, queryset: QuerySet[RoleGrant]) -> None:
        with acting_as(request.user):
            super().delete_queryset(request, queryset)
