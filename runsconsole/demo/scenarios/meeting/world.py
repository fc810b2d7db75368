"""A calendar on the sandbox's Radicale."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx

from runsconsole.demo.sandbox.client import ServiceClient
from runsconsole.demo.scenarios.meeting.events import LOGIN, OWNER

CALENDAR = "team"
GUESTS = ["finance@example.org", "legal@example.org"]


def set_up(sandbox: str, folder: Path) -> dict[str, Any]:
    if _ask_calendar(sandbox, "GET").status_code == 404:
        _ask_calendar(sandbox, "MKCALENDAR").raise_for_status()
    starts = datetime.now(UTC).replace(hour=10, minute=0, second=0, microsecond=0)
    starts += timedelta(days=7)
    return {"title": "Quarterly review", "starts": starts.isoformat(), "guests": GUESTS}


def calendar_text(sandbox: str) -> str:
    """The whole calendar, as the server exports it."""
    return _ask_calendar(sandbox, "GET").raise_for_status().text


def _ask_calendar(sandbox: str, method: str) -> httpx.Response:
    with ServiceClient(sandbox, "caldav") as caldav:
        port = caldav.http.get("/port").raise_for_status().json()
        url = f"http://127.0.0.1:{port}/{OWNER}/{CALENDAR}/"
        return caldav.http.request(method, url, headers=LOGIN)
