"""The filters beside the admin's lists."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from approvals.models import Approval
from runs.admin.access import administered
from runs.recovery.actions import ACTIONS
from runs.search import distinct_values

_State = Approval.State


class WorkflowFilter(admin.SimpleListFilter):
    title = parameter_name = "workflow"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.narrow = model_admin.of_workflows
        names = administered(request) or distinct_values.workflows()
        return [(name, name) for name in sorted(names)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return self.narrow(queryset, {self.value()}) if self.value() else queryset


class ActorFilter(admin.SimpleListFilter):
    title, parameter_name = "actor", "by"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("person", "A person"), ("engine", "The engine")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(by_person=self.value() == "person") if self.value() else queryset


class KindFilter(admin.AllValuesFieldListFilter):
    """Of audit events. Django would read every event to learn their kinds."""

    lookup_choices: Any

    def __init__(self, field: Any, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().__init__(field, request, *args, **kwargs)
        self.lookup_choices = distinct_values.event_kinds()


class TimeFilter(admin.DateFieldListFilter):
    """Django's recent periods, and any span of days."""

    template = "runsconsole/admin/time_filter.html"
    called = "time"

    def __init__(self, field: Any, request: Any, params: Any, *args: Any, **kwargs: Any) -> None:
        field_path = kwargs["field_path"]
        self.first, self.last = f"{field_path}__date__gte", f"{field_path}__date__lte"
        self.days = {name: request.GET.get(name, "") for name in (self.first, self.last)}
        self.others = [
            (name, value)
            for name, value in request.GET.items()
            if name != "p" and not name.startswith(f"{field_path}__")
        ]
        for name in [name for name, day in self.days.items() if not day]:
            params.pop(name, None)  # An end that was left empty is open.
        super().__init__(field, request, params, *args, **kwargs)
        self.title = self.called

    def expected_parameters(self) -> list[str | None]:
        return [*super().expected_parameters(), self.first, self.last]

    def ends(self) -> Iterator[tuple[str, str, str]]:
        yield "From", self.first, self.days[self.first]
        yield "To", self.last, self.days[self.last]


class RequestTimeFilter(TimeFilter):
    called = "time of the request"


class DecisionTimeFilter(TimeFilter):
    called = "time of the decision"


class DecisionFilter(admin.SimpleListFilter):
    """What a reviewer said. An approval stays one after it is used, expires or is made void."""

    title = parameter_name = "decision"
    _NO = Q(state__in=(_State.REJECTED, _State.SENT_BACK))
    _DECISIONS = {
        "approved": ("Approved", Q(decided_at__isnull=False) & ~_NO),
        "rejected": ("Rejected", Q(state=_State.REJECTED)),
        "sent_back": ("Sent back", Q(state=_State.SENT_BACK)),
        "none": ("Not decided", Q(decided_at=None)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, label) for value, (label, _) in self._DECISIONS.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (value := self.value()):
            return queryset
        found = self._DECISIONS.get(value)
        return queryset.filter(found[1]) if found else queryset.none()


class ActionFilter(admin.SimpleListFilter):
    title, parameter_name = "recovery action", "recovery"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        rows = model_admin.get_queryset(request).order_by()
        asked = set(rows.values_list("action", flat=True).distinct())
        return [(name, each.label) for name, each in ACTIONS.items() if name in asked]

    def has_output(self) -> bool:
        """Django skips a filter that has no choices, and would then list every row."""
        return bool(self.value()) or super().has_output()

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(action=self.value()) if self.value() else queryset


class ReviewerFilter(admin.SimpleListFilter):
    title = parameter_name = "reviewer"
    column = f"decided_by__{get_user_model().USERNAME_FIELD}"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        decided = model_admin.get_queryset(request).exclude(decided_by=None)
        names = decided.values_list(self.column, flat=True).order_by(self.column).distinct()
        return [(name, name) for name in names]

    def has_output(self) -> bool:
        return bool(self.value()) or super().has_output()

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self.column: self.value()}) if self.value() else queryset
