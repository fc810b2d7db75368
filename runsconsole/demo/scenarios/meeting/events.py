"""Creates an event over CalDAV, as a hand-written effect with a lookup and an undo."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx

from runsconsole import ABSENT, Absent, Operation, effect
from runsconsole.demo.scenarios import services
from runsconsole.effects.http import fetch, send

OWNER = "office"
# The sandbox's Radicale takes any password. For a real server, pass a `Secret` to the effect.
LOGIN = {"Authorization": "Basic b2ZmaWNlOg=="}
_ALREADY_THERE = 412
_FOLD = 18  # characters, which at four bytes each stay within iCalendar's 75


@dataclass(frozen=True)
class Event:
    title: str
    starts: datetime
    minutes: int


# The event's address is its key, and If-None-Match makes the server refuse a second one there.
# So even a request that arrives late cannot double it, and "absent" can be trusted.
@effect(
    "Create calendar event",
    describe="Put {event.title} in the {calendar} calendar",
    trust_absent=True,
)
def create_event(op: Operation, calendar: str, event: Event) -> str:
    """Returns the event's UID."""
    headers = {"Content-Type": "text/calendar; charset=utf-8", "If-None-Match": "*"}
    request = _request("PUT", calendar, op.key, headers, content=_icalendar(op.key, event))
    send(op, services.client, request, key_header=None, accept={_ALREADY_THERE})
    return op.key


@create_event.verify
def find_event(op: Operation, calendar: str, event: Event) -> str | Absent:
    reply = fetch(op, services.client, _request("GET", calendar, op.key, {}))
    return ABSENT if reply.status == 404 else op.key


@create_event.undo("Delete calendar event", idempotent_for=86_400)
def delete_event(op: Operation, calendar: str, event: Event) -> None:
    request = _request("DELETE", calendar, op.undoes, {})
    send(op, services.client, request, key_header=None, accept={404})


def _request(
    method: str, calendar: str, uid: str, headers: dict[str, str], **body: Any
) -> httpx.Request:
    url = f"http://127.0.0.1:{services.port_of('caldav')}/{OWNER}/{calendar}/{uid}.ics"
    return services.client.build_request(method, url, headers=LOGIN | headers, **body)


def _icalendar(uid: str, event: Event) -> str:
    starts = event.starts.astimezone(UTC)
    times = {
        "DTSTAMP": datetime.now(UTC),
        "DTSTART": starts,
        "DTEND": starts + timedelta(minutes=event.minutes),
    }
    title = "\\n".join(re.sub(r"[\\;,]", r"\\\g<0>", event.title).splitlines())
    lines = [
        *("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Runs Console//Example//EN", "BEGIN:VEVENT"),
        f"UID:{uid}",
        *(f"{name}:{moment:%Y%m%dT%H%M%SZ}" for name, moment in times.items()),
        "SUMMARY:",
        *(f" {title[start : start + _FOLD]}" for start in range(0, len(title), _FOLD)),
        *("END:VEVENT", "END:VCALENDAR", ""),
    ]
    return "\r\n".join(lines)
