"""What a person looks for, as it is written in a URL or on a command line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime, time
from typing import Any, Self
from urllib.parse import urlencode

from django.utils import timezone
from django.utils.dateparse import parse_date, parse_datetime

from ledger.common import clock
from ledger.errors import Invalid
from runs.metrics import populations
from runs.models.causes import Cause
from runs.models.states import State

MAX_TEXT = 500
ME, NOBODY = "@me", "@nobody"
NEEDS = {"person": "a person", "operator": "an operator", "reviewer": "a reviewer"}
_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_PHRASES = {
    "q": "matching “{}”",
    "state": "state: {}",
    "workflow": "workflow: {}",
    "cause": "cause: {}",
    "subject": "about “{}”",
    "needs": "in need of {}",
    "owner": "owner: {}",
    "since": "started since {}",
    "until": "started until {}",
    "input": "input holds “{}”",
    "item": "with the item “{}”",
    "key": "with the key “{}”",
    "metric": "{}",
}
_VALUES = {
    "state": {state.value: state.label.lower() for state in State},
    "cause": {cause.value: cause.label.lower() for cause in Cause},
    "needs": NEEDS,
    "owner": {ME: "me", NOBODY: "nobody"},
}


@dataclass(frozen=True)
class RunFilter:
    """Every part that is given must hold."""

    q: str = ""
    """An id, a key of any kind, a `once` name, or text in a title, goal or input."""
    state: str = ""
    workflow: str = ""
    cause: str = ""
    subject: str | None = None
    """What the cause is about, such as a credential's name. It can be empty, so None means any."""
    needs: str = ""
    owner: str = ""
    """A user's name, `@me` or `@nobody`."""
    since: str = ""
    until: str = ""
    input: str = ""
    item: str = ""
    key: str = ""
    """The idempotency key of a write, or the key that the run was started with."""
    metric: str = ""
    """The runs behind a figure of the metrics page, such as `resumed:7d`."""

    def __post_init__(self) -> None:
        for name, value in self.params().items():
            check_text(name, value)
        check_choice("state", self.state, State.values)
        check_choice("cause", self.cause, Cause.values)
        check_choice("needs", self.needs, list(NEEDS))
        moment(self.since)
        moment(self.until)
        populations.matching(self.metric)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """From a query string or a command's options. Other names in it are ignored."""
        found = {each.name: given.get(each.name) for each in fields(cls)}
        return cls(
            **{
                name: str(value) if name in ("subject", "item") else str(value).strip()
                for name, value in found.items()
                if value is not None
            }
        )

    def params(self) -> dict[str, str]:
        given = {each.name: (getattr(self, each.name), each.default) for each in fields(self)}
        return {name: value for name, (value, default) in given.items() if value != default}

    def without(self, name: str) -> Self:
        """A subject means nothing without its cause."""
        gone = (name, "subject") if name == "cause" else (name,)
        return self.parse({key: value for key, value in self.params().items() if key not in gone})

    def query_string(self) -> str:
        return urlencode(self.params())


def check_text(name: str, value: str) -> None:
    if len(value) > MAX_TEXT:
        raise Invalid(f"The filter {name} has at most {MAX_TEXT} characters.")
    if _UNSTORABLE.search(value):
        raise Invalid(f"The filter {name} holds a character that no record can hold.")


def check_choice(name: str, value: str, choices: list[str]) -> None:
    if value and value not in choices:
        raise Invalid(f"{value[:80]!r} is no value for {name}. There are: {', '.join(choices)}.")


def moment(text: str, *, end: bool = False) -> datetime | None:
    """A time, or an age such as 24h. A bare date is the start of that day, or its `end`."""
    if not text:
        return None
    if age := re.fullmatch(r"([0-9]{1,4})([mhdw])", text):
        return clock.after(-int(age[1]) * _UNITS[age[2]])
    try:
        day = parse_date(text)
        when = datetime.combine(day, time.max if end else time.min) if day else parse_datetime(text)
        if when:
            return (when if when.tzinfo else timezone.make_aware(when)).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Invalid(f"{text[:80]!r} is no time. Give 2026-03-01, 2026-03-01 14:30, or an age: 24h.")


def phrases(wanted: RunFilter) -> dict[str, str]:
    """One for each part that is given, by its name."""
    given = wanted.params() | (
        {"metric": populations.in_words(wanted.metric)} if wanted.metric else {}
    )
    return {
        name: _PHRASES[name].format(_VALUES.get(name, {}).get(value, value))
        for name, value in given.items()
    }


def in_words(wanted: RunFilter) -> str:
    said = [phrase for name, phrase in phrases(wanted).items() if getattr(wanted, name)]
    return "; ".join(["All runs", *said])
