"""The account, and the roles, that a provider's claims stand for."""

import json
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError

from approvals.models import Role, RoleGrant
from approvals.roles import ROLES, grant
from ledger import transactions
from ledger.common import clock, encryption
from ledger.common.settings import conf
from ledger.errors import Refused
from runs.access.accounts import check_new_name
from runs.authoring.workflows import MAX_NAME
from runs.models import Identity
from runsconsole.logins.provider import Answer


def account_for(answer: Answer) -> Any:
    """The provider has the last word on roles: those that it no longer names are taken away."""
    claims = answer.claims
    roles = roles_in(claims)
    who = {"issuer": claims["iss"], "subject": str(claims["sub"])}
    with transactions.atomic():
        identity = Identity.objects.select_for_update().filter(**who).first()
        if roles and not identity:
            identity = Identity.objects.create(**who, user=_new_account(claims))
        if identity:
            _set_roles(identity.user, roles)
            identity.confirmed_at = clock.now() if roles else None
            identity.tokens = _sealed(answer.tokens if roles else {})
            identity.save(update_fields=["confirmed_at", "tokens"])
    if not (identity and roles):
        raise Refused("Your provider gives you no role in this console. Ask an admin for one.")
    return identity.user


def tokens_of(identity: Identity) -> dict[str, str]:
    try:
        return dict(json.loads(encryption.unseal(identity.tokens)))
    except encryption.Unopenable:
        return {}


@transactions.atomic()
def keep_tokens(identity: Identity, tokens: dict[str, str]) -> None:
    """Unless a login has brought newer ones since the identity was read."""
    unchanged = Identity.objects.filter(pk=identity.pk, tokens=identity.tokens)
    identity.tokens = _sealed(tokens)
    unchanged.update(tokens=identity.tokens)


def roles_claim(claims: dict[str, Any]) -> Any:
    name = conf.oidc_roles_claim
    found: Any = claims
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return found


def roles_in(claims: dict[str, Any]) -> set[tuple[str, str]]:
    """(role, workflow) for each value such as `operator` or `reviewer:payments`."""
    found, prefix = roles_claim(claims), conf.oidc_role_prefix
    roles = set()
    for value in found if isinstance(found, list) else [found]:
        if isinstance(value, str) and value.startswith(prefix):
            role, colon, workflow = value.removeprefix(prefix).partition(":")
            if role in ROLES and (not colon or 0 < len(workflow) <= MAX_NAME):
                roles.add((role, workflow))
    return roles


def _sealed(tokens: dict[str, str]) -> str:
    return encryption.seal(json.dumps(tokens)) if tokens else ""


def _new_account(claims: dict[str, Any]) -> Any:
    """An existing name is refused, since at some providers people choose their own names."""
    name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    try:
        check_new_name(name)
    except ValidationError as error:
        raise Refused(f"No account can be made for {name[:150]}: {error.messages[0]}") from None
    return get_user_model()._default_manager.create_user(name, str(claims.get("email", ""))[:254])


def _set_roles(user: Any, roles: set[tuple[str, str]]) -> None:
    for held in RoleGrant.objects.filter(user=user):
        if (held.role, held.workflow) not in roles:
            held.delete()
    for role, workflow in roles:
        grant(user, role, workflows=(workflow,))
    user.is_staff = any(role == Role.ADMIN for role, _ in roles)
    user.save(update_fields=["is_staff"])
