"""Takes a renewed credential from an operator, and resumes the runs that wait on it."""

from typing import Any

from django.db import transaction
from django.utils.module_loading import import_string
from django.views.decorators.debug import sensitive_variables

from approvals import roles
from approvals.models import Role
from ledger.common import clock
from ledger.common.settings import conf
from ledger.errors import NotAllowed, Refused
from ledger.models import Blocker
from runs.authoring import credentials
from runs.bulk import selections
from runs.models import Bulk, BulkEntry, Run
from runs.models.causes import Cause
from runs.search.filters import check_text


@sensitive_variables()
def renew(user: Any, name: str, value: str, back: str = "") -> Bulk:
    """The bulk action and each run's trail record who renewed which name, never the value."""
    check_text("credential", name)
    blocked = Blocker.objects.caused_by(Cause.CREDENTIAL).stuck().filter(subject=name)
    runs = Run.objects.filter(ledger__in=blocked.values("ledger"))
    _check_role(user, set(runs.values_list("workflow", flat=True).distinct()))
    if not runs.exists():
        raise Refused(f"No run waits on the credential {name} any more. Nothing was changed.")
    if (reader := conf.credential_reader) and import_string(reader)(name):
        raise Refused(f"{name} comes from RUNSCONSOLE_CREDENTIAL_READER. Renew it at its source.")
    first = Run.objects.filter(pk__in=runs.values("pk")[: selections.MAX_RUNS])
    with transaction.atomic():
        selection = f"The runs that wait on the credential {name}"
        about: dict[str, Any] = {"credential": name, "back": back, "confirmed_at": clock.now()}
        about |= {"cause": Cause.CREDENTIAL, "subject": name}
        bulk = selections.of_runs(user, "resume", first, selection, **about)
        bulk.entries.update(state=BulkEntry.State.QUEUED, tier=1)
        credentials.put(name, value.strip())
    return bulk


def _check_role(user: Any, workflows: set[str]) -> None:
    """A credential is shared by name, so its new value reaches every workflow that reads it."""
    grants = roles.grants_of(user)
    if not all(roles.covers(grants, Role.OPERATOR, each) for each in (None, *workflows)):
        raise NotAllowed(
            f"{user} may not renew this credential: that takes the operator role for every "
            "workflow that waits on it."
        )
