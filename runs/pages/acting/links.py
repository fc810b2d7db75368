"""The address of an action's preview."""

from urllib.parse import urlencode

from django.urls import reverse

from runs.models import Run


def action_url(run: Run, name: str, step: str = "", item: str = "") -> str:
    url = reverse("runsconsole:action", args=[run.pk, name])
    query = urlencode({key: value for key, value in (("step", step), ("item", item)) if value})
    return f"{url}?{query}" if query else url
