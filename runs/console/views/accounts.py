"""The pages on which an admin manages accounts and their roles."""

from contextlib import suppress
from typing import Any, TypeVar

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from approvals import roles, second_factor
from approvals.models import Role, RoleGrant
from ledger.common.settings import conf
from ledger.common.text import clean
from ledger.errors import Invalid, NotFound, Refused
from ledger.models import AdminEvent
from runs.access import accounts as service
from runs.access import admins, grants, totp
from runs.console.decorators import PageRequest, page
from runs.console.forms.accounts import AccountForm, GrantForm, NewPasswordForm, RolesForm
from runs.console.presenters.accounts import described, why_not
from runs.console.redirects import refusal_as_message

F = TypeVar("F", bound=RolesForm)
PER_PAGE = 50
EVENTS = 10


@page(Role.ADMIN)
def accounts(request: PageRequest) -> HttpResponse:
    workflows, text = _administered(request), clean(request.GET.get("q", "").strip(), 254)
    users = service.seen_by(workflows)
    users = users.filter(**{f"{users.model.USERNAME_FIELD}__icontains": text})
    listed = Paginator(users, PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": listed,
        "accounts": described(list(listed), workflows),
        "q": text,
        "of_all": workflows is None,
        "standalone": conf.standalone,
        "required": second_factor.is_required(),
        "has_factor": totp.factor_of(request.user) is not None,
    }
    return render(request, "runsconsole/accounts/list.html", context)


@page(Role.ADMIN)
def account(request: PageRequest, user_id: str) -> HttpResponse:
    user, by, workflows = _find(request, user_id), request.user, _administered(request)
    about = AdminEvent.Kind.ACCOUNT, AdminEvent.Kind.ROLE, AdminEvent.Kind.TOKEN
    events = AdminEvent.objects.all().filter(subject=user.get_username(), kind__in=about)
    known: set[str] = set()
    with suppress(Invalid):  # A module that cannot be imported must not keep anyone from here.
        known = grants.known_workflows()
    context = {
        "account": described([user], workflows)[0],
        "known": known,
        "standalone": conf.standalone,
        "why_not": why_not(lambda: admins.require_over(by, user, "change this")),
        "events": roles.within(events, workflows).order_by("-number")[:EVENTS],
    }
    return render(request, "runsconsole/accounts/detail.html", context)


@sensitive_post_parameters()
@page(Role.ADMIN, methods=("GET", "POST"))
def add(request: PageRequest) -> HttpResponse:
    service.require_manager(request.user, "add an account")
    form = _roles_form(request, AccountForm)
    if form.is_valid():
        name, given, password = (form.cleaned_data[key] for key in ("name", "roles", "password"))
        try:
            user = service.add_account(name, given, password, form.workflows, by=request.user)
        except ValidationError as error:
            form.add_error(None, error)
        else:
            messages.success(request, f"Added the account {user.get_username()}.")
            return redirect("runsconsole:account", user.pk)
    return _show_form(request, form, "Add an account", "Add the account")


@page(Role.ADMIN, methods=("GET", "POST"))
def give_role(request: PageRequest) -> HttpResponse:
    form = _roles_form(request, GrantForm)
    form.initial["name"] = clean(request.GET.get("name", ""), 254)
    if form.is_valid():
        user, given = form.cleaned_data["name"], form.cleaned_data["roles"]
        try:
            grants.give(user, given, form.workflows, by=request.user)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            scope = "".join(form.workflows) or "every workflow"
            held = " and ".join(given)
            messages.success(request, f"{user.get_username()} is now {held} of {scope}.")
            return redirect("runsconsole:account", user.pk)
    return _show_form(request, form, "Give roles", "Give the roles")


@page(Role.ADMIN, methods=("POST",))
def take_role(request: PageRequest, grant_id: int) -> HttpResponse:
    if (grant := RoleGrant.objects.filter(pk=grant_id).first()) is None:
        messages.info(request, "That role has been taken already.")
        return redirect("runsconsole:accounts")
    with refusal_as_message(request):
        grants.take(grant, by=request.user)
        scope, name = grant.workflow or "every workflow", grant.user.get_username()
        messages.success(request, f"Took the {grant.role} role for {scope} from {name}.")
    workflows = roles.workflows_for(roles.grants_of(request.user), Role.ADMIN)
    if workflows == set():
        return redirect("runsconsole:me")
    if service.seen_by(workflows).filter(pk=grant.user_id).exists():
        return redirect("runsconsole:account", grant.user_id)
    return redirect("runsconsole:accounts")


@page(Role.ADMIN, methods=("POST",))
def set_active(request: PageRequest, user_id: str) -> HttpResponse:
    user, active = _find(request, user_id), _switch(request, "active")
    with refusal_as_message(request):
        service.set_active(user, active=active, by=request.user)
        verb = "Activated" if active else "Deactivated"
        messages.success(request, f"{verb} the account {user.get_username()}.")
    return redirect("runsconsole:account", user.pk)


@sensitive_post_parameters()
@page(Role.ADMIN, methods=("GET", "POST"))
def set_password(request: PageRequest, user_id: str) -> HttpResponse:
    user = _find(request, user_id)
    service.check_may_set_password(user, by=request.user)
    form = NewPasswordForm(request.POST if request.method == "POST" else None, user)
    if form.is_valid():
        service.set_password(user, form.cleaned_data["password"], by=request.user)
        messages.success(request, f"Set the password of {user.get_username()}.")
        return redirect("runsconsole:account", user.pk)
    heading = f"Set the password of {user.get_username()}"
    return _show_form(request, form, heading, "Set the password", "It logs them out everywhere.")


@page(Role.ADMIN, methods=("GET", "POST"))
def reset_factor(request: PageRequest, user_id: str) -> HttpResponse:
    user = _find(request, user_id)
    admins.require_over(request.user, user, "reset a second factor")
    if request.method != "POST":
        context = {"account": described([user])[0]}
        return render(request, "runsconsole/accounts/reset.html", context)
    with refusal_as_message(request):
        totp.reset(user, by=request.user)
        messages.success(request, f"Reset the second factor of {user.get_username()}.")
    return redirect("runsconsole:account", user.pk)


@page(Role.ADMIN, methods=("POST",))
def set_policy(request: PageRequest) -> HttpResponse:
    required = _switch(request, "required")
    with refusal_as_message(request):
        totp.set_required(required=required, by=request.user)
        now = "now need" if required else "no longer need"
        messages.success(request, f"Reviewers and admins {now} a second factor.")
    return redirect("runsconsole:accounts")


def _administered(request: PageRequest) -> set[str] | None:
    return roles.workflows_for(request.visitor.grants, Role.ADMIN)


def _find(request: PageRequest, user_id: str) -> Any:
    with suppress(ValidationError, ValueError):  # The id does not fit the user model's key.
        if user := service.seen_by(_administered(request)).filter(pk=clean(user_id)).first():
            return user
    raise NotFound("There is no such account among those that you manage.")


def _switch(request: PageRequest, name: str) -> bool:
    """The wanted state, and not a toggle, so that a form which is sent twice does no harm."""
    if (value := request.POST.get(name)) not in ("yes", "no"):
        raise Invalid("Use one of the page's buttons.")
    return value == "yes"


def _roles_form(request: PageRequest, kind: type[F]) -> F:
    own, data = _administered(request), request.POST if request.method == "POST" else None
    return kind(data, own or grants.known_workflows(), every=own is None)


def _show_form(
    request: PageRequest, form: Any, heading: str, button: str, about: str = ""
) -> HttpResponse:
    context = {"form": form, "heading": heading, "button": button, "about": about}
    status = 400 if form.is_bound else 200
    return render(request, "runsconsole/accounts/form.html", context, status=status)
