"""The form for a schedule's name and times."""

from django import forms
from django.utils import timezone

from ledger.common import clock
from ledger.errors import Invalid
from runs.models import Schedule
from runs.schedules import service
from runs.schedules.timetable import MAX_CRON, Timetable, zones


class TimesForm(forms.Form):
    name = forms.CharField(max_length=service.MAX_NAME)
    cron = forms.CharField(
        label="Cron expression",
        max_length=MAX_CRON,
        widget=forms.TextInput({"class": "mono", "spellcheck": "false"}),
        help_text="Minute, hour, day of the month, month, day of the week: 30 6 * * MON-FRI.",
    )
    zone = forms.ChoiceField(
        label="Time zone",
        choices=lambda: [(zone, zone) for zone in zones()],
        initial=timezone.get_current_timezone_name,
    )
    catch_up = forms.ChoiceField(
        label="If times pass before it can fire",
        choices=Schedule.CatchUp.choices,
        initial=Schedule.CatchUp.LATEST,
    )
    overlap = forms.BooleanField(
        label="Fire even while its last run is open",
        required=False,
        help_text="Otherwise it waits for that run to end.",
    )
    table: Timetable | None = None

    def clean(self) -> None:
        if {"cron", "zone"} <= (given := self.cleaned_data).keys():
            try:
                self.table = Timetable.checked(given["cron"], given["zone"], clock.now())
            except Invalid as error:
                self.add_error("cron", str(error))
