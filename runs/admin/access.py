"""Access to the admin follows from the admin role, and not from Django's model permissions."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.text import capfirst

from approvals import roles
from approvals.models import Role
from runs.admin import guards

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


def administered(request: HttpRequest) -> set[str] | None:
    """The workflows of which this person is an admin; `None` stands for all."""
    kept = vars(request)  # Django asks for permissions dozens of times a page.
    if "runsconsole_administered" not in kept:
        grants = roles.grants_of(request.user)
        kept["runsconsole_administered"] = roles.workflows_for(grants, Role.ADMIN)
    workflows: set[str] | None = kept["runsconsole_administered"]
    return workflows


class ForAdmins(ModelAdmin):
    def get_urls(self) -> list[URLPattern]:
        return guards.guarded(super().get_urls(), guards.after_second_factor)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """A change to a row that is not this person's is refused, in every version of Django."""
        found = super().get_object(request, object_id, from_field)
        if found is None and request.method == "POST" and request.path.endswith("/change/"):
            raise PermissionDenied
        return found

    def of_workflows(self, rows: QuerySet[Any], workflows: set[str]) -> QuerySet[Any]:
        return rows.filter(workflow__in=workflows)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows, workflows = super().get_queryset(request), administered(request)
        return rows if workflows is None else self.of_workflows(rows, workflows)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = {"title": capfirst(self.opts.verbose_name_plural)}
        return super().changelist_view(request, title | (extra_context or {}))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return administered(request) != set()

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        # A filter in the address must not reach into a user's row, say for the password's hash.
        field, _, rest = lookup.partition("__")
        relations = {each.name for each in self.opts.get_fields() if each.is_relation}
        if field in relations and rest:
            return False
        return super().lookup_allowed(lookup, value, request)
