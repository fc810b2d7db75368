"""The shape of `Run.activity`. Times are seconds since the epoch."""

from typing import TypedDict


class LogLine(TypedDict):
    at: float
    level: int
    text: str


class CallUnderWay(TypedDict):
    path: str
    name: str
    item: str
    since: float
    lines: list[LogLine]


class RunActivity(TypedDict, total=False):
    calls: list[CallUnderWay]
    """Those that began first."""
    count: int
