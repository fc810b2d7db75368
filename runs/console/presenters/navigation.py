"""The entries of the main navigation. One shows once its route exists and the role fits."""

from dataclasses import dataclass

from django.urls import NoReverseMatch, reverse

from approvals.models import Role
from runs.console.visitor import Visitor

ENTRIES = (
    ("Inbox", "runsconsole:inbox", Role.VIEWER),
    ("Runs", "runsconsole:runs", Role.VIEWER),
    ("Reviews", "runsconsole:reviews", Role.VIEWER),
    ("Start", "runsconsole:start", Role.OPERATOR),
    ("Schedules", "runsconsole:schedules", Role.VIEWER),
    ("Workers", "runsconsole:workers", Role.VIEWER),
    ("Metrics", "runsconsole:metrics", Role.VIEWER),
    ("Drills", "runsconsole:drills", Role.VIEWER),
    ("Accounts", "runsconsole:accounts", Role.ADMIN),
    ("Admin", "admin:index", Role.ADMIN),
)
_UNDER_RUNS = ("runsconsole:item", "runsconsole:reconciliations")


@dataclass
class Entry:
    label: str
    url: str
    current: bool = False


def entries(visitor: Visitor, path: str) -> list[Entry]:
    found = []
    for label, name, role in ENTRIES:
        try:
            if visitor.may(role):
                found.append(Entry(label, reverse(name)))
        except NoReverseMatch:
            continue
    if path.startswith(tuple(map(reverse, _UNDER_RUNS))):
        path = reverse("runsconsole:runs")
    inside = [entry for entry in found if path.startswith(entry.url)]
    if inside and not path.startswith(reverse("runsconsole:me")):  # That is no part of the inbox.
        max(inside, key=lambda entry: len(entry.url)).current = True
    return found
