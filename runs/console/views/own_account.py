"""The pages for a person's own password and second factor. They need a login, and no role."""

from contextlib import suppress

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import NoReverseMatch, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from ledger.errors import NotAllowed, Refused
from runs.access import accounts, sessions, totp
from runs.access.sessions import FactorState
from runs.console import logins
from runs.console.decorators import PageRequest, page
from runs.console.forms.accounts import CodeForm, OwnPasswordForm, SetUpForm
from runs.console.presenters.accounts import described
from runs.console.presenters.qr_codes import qr_code

_FORM = ("GET", "POST")


@page(None)
def overview(request: PageRequest) -> HttpResponse:
    context = {"account": described([request.user])[0], "password_page": _password_page(request)}
    return render(request, "runsconsole/accounts/own.html", context)


@sensitive_post_parameters()
@page(None, _FORM)
def password(request: PageRequest) -> HttpResponse:
    if not _has_password_here(request):
        raise NotAllowed("Your password is not this console's. Change it where you log in.")
    form = OwnPasswordForm(request.POST if request.method == "POST" else None, request)
    if form.is_valid():
        accounts.set_password(request.user, form.cleaned_data["password"], by=request.user)
        update_session_auth_hash(request, request.user)  # type: ignore[arg-type]
        messages.success(request, "Changed your password. Your other logins have ended.")
        return redirect("runsconsole:me")
    words = {"heading": "Change your password", "button": "Change the password"}
    return _show(request, "form", {"form": form, "own": True, **words})


@sensitive_post_parameters()
@page(None, _FORM, settles=FactorState.OWES_CODE)
def code(request: PageRequest) -> HttpResponse:
    if request.factor_state != FactorState.OWES_CODE:
        return redirect(_next(request, "runsconsole:inbox"))
    form = CodeForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            sessions.note_passed(request, totp.verify(request.user, form.cleaned_data["code"]))
        except Refused as refusal:
            form.add_error("code", str(refusal))
        else:
            return redirect(_next(request, "runsconsole:inbox"))
    return _show(request, "code", {"form": form})


@sensitive_post_parameters()
@sensitive_variables()
@page(None, _FORM, settles=FactorState.OWES_SETUP)
def set_up(request: PageRequest) -> HttpResponse:
    secret, replacing = sessions.offered_secret(request), request.factor_state == FactorState.PASSED
    form = SetUpForm(request.POST if request.method == "POST" else None, replacing=replacing)
    if form.is_valid():
        try:
            sessions.note_passed(request, totp.set_up(request.user, secret, **form.cleaned_data))
        except Refused as refusal:
            of_old = replacing and isinstance(refusal, NotAllowed)
            form.add_error("old_code" if of_old else "code", str(refusal))
        else:
            messages.success(
                request, "Your second factor is set up. Each login now asks for a code."
            )
            return redirect(_next(request, "runsconsole:me"))
    context = {
        "form": form,
        "replacing": replacing,
        "owed": request.factor_state == FactorState.OWES_SETUP,
        "qr_code": qr_code(totp.setup_uri(request.user, secret)),
        "secret": " ".join(secret[n : n + 4] for n in range(0, len(secret), 4)),
    }
    return _show(request, "set_up", context)


@sensitive_post_parameters()
@page(None, _FORM)
def remove(request: PageRequest) -> HttpResponse:
    if request.factor_state != FactorState.PASSED:
        return redirect("runsconsole:me")
    form = CodeForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            totp.remove(request.user, form.cleaned_data["code"], grants=request.visitor.grants)
        except Refused as refusal:
            form.add_error("code", str(refusal))
        else:
            sessions.note_removed(request)
            messages.success(request, "Removed your second factor.")
            return redirect("runsconsole:me")
    words = {"heading": "Remove your second factor", "button": "Remove it"}
    about = "Logging in will no longer ask for a code, and your other logins will end."
    return _show(request, "form", {"form": form, "own": True, "about": about, **words})


def _has_password_here(request: PageRequest) -> bool:
    """Where a host project has its own login, a form of ours would get round that one's rules."""
    return logins.is_ours() and request.user.has_usable_password()  # type: ignore[union-attr]


def _password_page(request: PageRequest) -> str:
    if _has_password_here(request):
        return reverse("runsconsole:password")
    if not logins.is_ours():
        with suppress(NoReverseMatch):
            return reverse("password_change")
    return ""


def _next(request: PageRequest, otherwise: str) -> str:
    given = request.GET.get("next", "")
    is_path = given.startswith("/") and given.isprintable()
    return given if is_path and url_has_allowed_host_and_scheme(given, None) else reverse(otherwise)


def _show(request: PageRequest, template: str, context: dict[str, object]) -> HttpResponse:
    status = 400 if request.method == "POST" else 200
    return render(request, f"runsconsole/accounts/{template}.html", context, status=status)
