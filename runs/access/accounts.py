"""Adds accounts and switches them off, whichever user model the project has."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import QuerySet
from django.views.decorators.debug import sensitive_variables

from approvals import roles
from approvals.models import Role, RoleGrant
from ledger import transactions
from ledger.admin_events import acting_as
from ledger.common.settings import conf
from ledger.errors import NotAllowed
from runs.access import admins, grants

_TAKEN = "An account of that name exists already. Its roles can be changed under Accounts."


def check_new_name(name: str) -> None:
    model = get_user_model()
    name = model.normalize_username(name)
    model._meta.get_field(model.USERNAME_FIELD).clean(name, None)  # type: ignore[union-attr]
    # Names that differ only in case would read as one person in the audit trail.
    if model._default_manager.filter(**{f"{model.USERNAME_FIELD}__iexact": name}).exists():
        raise ValidationError(_TAKEN)


def seen_by(workflows: set[str] | None) -> QuerySet[Any]:
    """The accounts that an admin of these workflows sees. A host's other users are not ours."""
    model = get_user_model()
    if workflows is None and conf.standalone:
        users: QuerySet[Any] = model._default_manager.all()
    else:
        held = roles.within(RoleGrant.objects.all(), workflows)
        users = admins.holding(held, superusers=workflows is None)
    return users.order_by(model.USERNAME_FIELD)


def require_manager(by: Any, to: str) -> None:
    admins.require_of_all(by, to)
    if not conf.standalone:
        raise NotAllowed(f"Accounts belong to the project around this console: {to} there.")


@sensitive_variables()
def add_account(
    name: str,
    given: Collection[str],
    password: str | None,
    workflows: Collection[str] = (),
    *,
    by: Any = None,
) -> Any:
    """Without a password, the account can be named in commands but cannot log in."""
    if by is not None:
        require_manager(by, "add an account")
    check_new_name(name)
    grants.check_workflows(workflows)
    model = get_user_model()
    user = model(**{model.USERNAME_FIELD: model.normalize_username(name)})
    if password == "":
        raise ValidationError("The password is empty.")
    if password is not None:
        validate_password(password, user)
    user.set_password(password)
    if Role.ADMIN in given and hasattr(user, "is_staff"):
        user.is_staff = True  # Django's admin site lets nobody else in.
    with transactions.atomic(), acting_as(by):
        try:
            user.save()
        except IntegrityError as error:
            raise ValidationError(f"The database refused the account: {error}") from error
        roles.grant(user, *given, workflows=tuple(workflows) or ("",))
    return user


def set_active(user: Any, *, active: bool, by: Any) -> None:
    to = "activate an account" if active else "deactivate an account"
    require_manager(by, to)
    admins.require_over(by, user, to)
    with admins.keeping_an_admin(), acting_as(by):
        user.is_active = active
        user.save(update_fields=["is_active"])


def check_may_set_password(user: Any, *, by: Any) -> None:
    require_manager(by, "set a password")
    admins.require_over(by, user, "set a password")
    grants.check_is_local(user)  # A password would get round the provider's rules.


@sensitive_variables()
def set_password(user: Any, password: str, *, by: Any) -> None:
    """It ends that person's other logins. Whoever changes their own has given the old one."""
    if by.pk != user.pk:
        check_may_set_password(user, by=by)
    user.set_password(password)
    with transactions.atomic(), acting_as(by):
        user.save(update_fields=["password"])
