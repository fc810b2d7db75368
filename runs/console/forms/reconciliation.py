"""Which writes to reconcile: those of a run, or of an effect in a span of time."""

from datetime import datetime

from django import forms

from ledger.errors import Invalid
from runs.search.filters import moment


class SpanForm(forms.Form):
    effect = forms.CharField(
        required=False,
        max_length=300,
        help_text="Its label, such as “Post invoice”. Leave it empty for every effect.",
        widget=forms.TextInput({"list": "effects", "autocomplete": "off"}),
    )
    since = forms.CharField(
        initial="24h", max_length=50, help_text="An age such as 24h or 7d, a date, or a time."
    )
    until = forms.CharField(required=False, max_length=50, help_text="By default, now.")

    def clean_since(self) -> datetime | None:
        return _moment(self.cleaned_data["since"], end=False)

    def clean_until(self) -> datetime | None:
        return _moment(self.cleaned_data["until"], end=True)


def _moment(text: str, *, end: bool) -> datetime | None:
    try:
        return moment(text, end=end)
    except Invalid as problem:
        raise forms.ValidationError(str(problem)) from None
