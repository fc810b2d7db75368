"""The forms for accounts, roles, passwords and second factors."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib.auth import authenticate, get_user_model, password_validation
from django.http import HttpRequest

from approvals import roles
from approvals.models import Role
from ledger.errors import NotFound
from runs.access import accounts

ROLE_MEANINGS = {
    Role.VIEWER: "Looks at runs, schedules and metrics",
    Role.OPERATOR: "Starts and recovers runs",
    Role.REVIEWER: "Decides what others have asked for",
    Role.ADMIN: "Manages accounts and reads the history",
}


class Password(forms.CharField):
    def __init__(self, label: str, autocomplete: str = "new-password", **options: Any) -> None:
        widget = forms.PasswordInput({"autocomplete": autocomplete})
        super().__init__(label=label, strip=False, widget=widget, max_length=1000, **options)


class Code(forms.CharField):
    def __init__(self, label: str, *, autofocus: bool = False) -> None:
        looks = {"inputmode": "numeric", "autocomplete": "one-time-code", "class": "mono"}
        widget = forms.TextInput(looks | {"autofocus": autofocus})
        super().__init__(label=label, max_length=20, widget=widget)

    def bound_data(self, data: Any, initial: Any) -> str:
        """A code is never sent back, as it may be valid still."""
        return ""


class CodeForm(forms.Form):
    code = Code("Code", autofocus=True)


class SetUpForm(forms.Form):
    code = Code("Code from the app")
    old_code = Code("Code from the app that you are replacing")

    def __init__(self, data: Any, *, replacing: bool) -> None:
        super().__init__(data)
        if not replacing:
            del self.fields["old_code"]


class NewPasswordForm(forms.Form):
    password = Password("New password")
    repeated = Password("The same again")

    def __init__(self, data: Any, user: Any = None) -> None:
        super().__init__(data)
        self.user = user
        rules = password_validation.password_validators_help_texts()
        self.fields["password"].help_text = " ".join(map(str, rules))

    def clean_password(self) -> str:
        password: str = self.cleaned_data["password"]
        password_validation.validate_password(password, self.user)
        return password

    def clean_repeated(self) -> None:
        if self.cleaned_data["repeated"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")


class OwnPasswordForm(NewPasswordForm):
    current = Password("Current password", "current-password")
    field_order = ("current",)

    def __init__(self, data: Any, request: HttpRequest) -> None:
        super().__init__(data, request.user)
        self.request = request

    def clean_current(self) -> None:
        """Checked by the login's backends, so that guesses here are throttled too."""
        name, password = self.user.get_username(), self.cleaned_data["current"]
        if authenticate(self.request, username=name, password=password) != self.user:
            raise forms.ValidationError("That is not your current password.")


class RolesForm(forms.Form):
    name = forms.CharField(max_length=254, help_text="The name that they log in with.")
    roles = forms.MultipleChoiceField(
        choices=[
            (role.value, f"{role.label}: {does.lower()}") for role, does in ROLE_MEANINGS.items()
        ],
        widget=forms.CheckboxSelectMultiple,
    )
    workflow = forms.ChoiceField(label="For")

    EVERY = "*"

    def __init__(self, data: Any, workflows: Collection[str], *, every: bool, **more: Any) -> None:
        super().__init__(data, **more)
        field: Any = self.fields["workflow"]
        # Prefixed, so that no workflow's name can be taken for "every workflow".
        named = [(f":{name}", name) for name in sorted(workflows)]
        field.choices = [(self.EVERY, "Every workflow"), *named] if every else named
        field.error_messages["invalid_choice"] = "There is no such workflow for you to choose."

    @property
    def workflows(self) -> list[str]:
        chosen = self.cleaned_data["workflow"]
        return [] if chosen == self.EVERY else [chosen[1:]]


class GrantForm(RolesForm):
    def clean_name(self) -> Any:
        try:
            return roles.user_named(self.cleaned_data["name"])
        except NotFound:
            raise forms.ValidationError("There is no account of that name.") from None


class AccountForm(RolesForm, NewPasswordForm):
    field_order = ("name", "roles", "workflow")

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        accounts.check_new_name(name)
        model = get_user_model()
        self.user = model(**{model.USERNAME_FIELD: name})  # A password must not resemble it.
        return name
