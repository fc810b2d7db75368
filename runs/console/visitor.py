"""The person behind a request, and what they may see."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from approvals import roles
from approvals.models import Role
from approvals.roles import Rows
from ledger.errors import NotAllowed, NotFound
from runs.models import Run
from runs.system import disk
from runs.system.coverage import Coverage
from runs.system.liveness import living


class Visitor:
    """Lives for one request, so that roles and workers are each read once."""

    def __init__(self, user: Any) -> None:
        self.user = user
        self.grants = roles.grants_of(user)

    @property
    def roles(self) -> list[str]:
        return sorted({role for role, _ in self.grants})

    @cached_property
    def workers(self) -> set[str]:
        """The names of the workers that are alive."""
        return living()

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.workers)

    @cached_property
    def disk_is_full(self) -> bool:
        return disk.is_full()

    def may(self, role: str, workflow: str | None = None) -> bool:
        return roles.covers(self.grants, role, workflow)

    def require(self, role: str, workflow: str | None = None) -> None:
        if not self.may(role, workflow):
            scope = f" for the workflow {workflow}" if workflow else ""
            raise NotAllowed(
                f"This takes the {role} role{scope}, which {self.user} does not have. "
                "An admin can grant it."
            )

    def limit(self, rows: Rows, role: str = Role.VIEWER, by: str = "workflow") -> Rows:
        """Only the rows of workflows for which this person holds the role."""
        return roles.within(rows, roles.workflows_for(self.grants, role), by)

    def runs(self, role: str = Role.VIEWER) -> QuerySet[Run]:
        return self.limit(Run.objects.all(), role)

    def hidden_among(self, run_ids: Iterable[UUID | str | None]) -> set[str]:
        """The ids of those runs that this person may not open."""
        shown, given = roles.workflows_for(self.grants), [each for each in run_ids if each]
        if shown is None or not given:
            return set()
        hidden = Run.objects.filter(pk__in=given).exclude(workflow__in=shown)
        return {str(pk) for pk in hidden.values_list("pk", flat=True)}

    def run(self, run_id: UUID, role: str = Role.VIEWER) -> Run:
        run = Run.objects.select_related("started_by", "owner").filter(pk=run_id).first()
        if run is None:
            raise NotFound(f"There is no run with the id {run_id}.")
        self.require(role, run.workflow)
        return run
