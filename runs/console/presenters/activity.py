"""The calls that a worker is in, with their log lines and their progress."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from ledger.common import clock
from ledger.models import Checkpoint, Effect
from runs.handoff import reports
from runs.models import Run
from runs.models.activity import CallUnderWay, LogLine, RunActivity


@dataclass(frozen=True)
class Line:
    at: datetime
    level: str
    """Empty below a warning."""
    text: str


@dataclass(frozen=True)
class UnderWay:
    name: str
    item: str
    since: datetime
    lines: list[Line]
    progress: str


def under_way(run: Run) -> tuple[list[UnderWay], int]:
    """The calls, and how many more there are. One that ended since the heartbeat is left out."""
    activity = cast(RunActivity, run.activity)
    if not (calls := activity.get("calls")):
        return [], 0
    where = [each["path"] for each in calls]
    steps = Checkpoint.objects.of(run).current().at_paths(where)
    ended = dict(steps.values_list("path", "at"))
    ended |= Effect.objects.of(run).current().happened().at_paths(where).values_list("path", "at")
    shown = [c for c in calls if c["path"] not in ended or _is_newer(c, ended[c["path"]])]
    return [_of_call(run, each) for each in shown], activity["count"] - len(calls)


def _is_newer(call: CallUnderWay, recorded_at: datetime) -> bool:
    """A step that is redone, or a lookup, is under way beside an older record."""
    return recorded_at.timestamp() <= call["since"]


def _of_call(run: Run, call: CallUnderWay) -> UnderWay:
    said = reports.progress(run)
    is_its = (run.progress.get("step"), run.progress.get("item")) == (call["name"], call["item"])
    progress = reports.in_words(said) if said and is_its else ""
    lines = [_of_line(each) for each in call["lines"]]
    return UnderWay(call["name"], call["item"], clock.at(call["since"]), lines, progress)


def _of_line(line: LogLine) -> Line:
    level = "Error" if line["level"] >= logging.ERROR else "Warning"
    return Line(
        clock.at(line["at"]), level if line["level"] >= logging.WARNING else "", line["text"]
    )
