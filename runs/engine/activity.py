"""What a pass is doing now: its calls under way, each with the last lines that it logged.

The heartbeat saves this with the lease, so it costs a call no query. The lines go when it ends.
"""

from __future__ import annotations

import logging
import threading
from collections import deque
from contextlib import suppress
from contextvars import ContextVar, Token
from functools import cache
from typing import TYPE_CHECKING, Any

from ledger.common import clock, redaction
from ledger.common.text import clean, scrub
from runs.models.activity import CallUnderWay, LogLine, RunActivity
from runs.serialization.codec import codec_of

if TYPE_CHECKING:
    from runs.engine.call import Call

CALLS, LINES, LINE_LENGTH = 4, 10, 300
MIN_SECONDS = 1
"""A shorter call would be over before anybody saw it."""


class UnderWay:
    __slots__ = ("call", "lines", "name", "since", "token")
    token: Token[UnderWay | None]

    def __init__(self, call: Call, name: str) -> None:
        self.call, self.name, self.since = call, name, clock.seconds()
        self.lines: deque[LogLine] = deque(maxlen=LINES)

    @property
    def returns_marked(self) -> bool:
        """Its result is not known until it returns, so until then no text of it can be mended."""
        return codec_of(getattr(self.call.target, "fn", self.call.target)).holds_marks

    def as_stored(self) -> CallUnderWay:
        return {
            "path": self.call.path,
            "name": clean(self.name, 200),
            "item": self.call.scope.key,
            "since": self.since,
            "lines": list(self.lines.copy()),
        }


# It follows a call onto the event loop, where the thread is another.
_current: ContextVar[UnderWay | None] = ContextVar("runsconsole_under_way", default=None)


class Activity:
    def __init__(self) -> None:
        self.saved: RunActivity = {}
        self._calls: dict[int, UnderWay] = {}

    def enter(self, call: Call, name: str) -> UnderWay:
        entered = self._calls[threading.get_ident()] = UnderWay(call, name)
        entered.token = _current.set(entered)
        return entered

    def leave(self, entered: UnderWay) -> None:
        _current.reset(entered.token)
        self._calls.pop(threading.get_ident(), None)

    def now(self) -> RunActivity:
        began_by = clock.seconds() - MIN_SECONDS
        calls = [each for each in self._calls.copy().values() if each.since <= began_by]
        calls.sort(key=lambda each: each.since)
        return (
            {"calls": [c.as_stored() for c in calls[:CALLS]], "count": len(calls)} if calls else {}
        )


def for_people(text: object, limit: int) -> str:
    """What a call says of itself, without a credential or a marked value, however short."""
    if (under_way := _current.get()) and under_way.returns_marked:
        return redaction.HIDDEN
    return clean(redaction.mend_short(scrub(str(text))[: limit + redaction.MIN_LENGTH]), limit)


@cache
def collect_log_lines() -> None:
    """Not with a handler: Celery removes the root's, and `basicConfig` gives way to one."""
    make = logging.getLogRecordFactory()

    def make_and_collect(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if under_way := _current.get():
            with suppress(Exception):  # Logging reports a message that does not fit its arguments.
                _collect(under_way, record)
        return record

    logging.setLogRecordFactory(make_and_collect)


def _collect(under_way: UnderWay, record: logging.LogRecord) -> None:
    if record.levelno >= logging.INFO and not under_way.returns_marked:
        text = for_people(record.getMessage(), LINE_LENGTH)
        under_way.lines.append({"at": clock.seconds(), "level": record.levelno, "text": text})
