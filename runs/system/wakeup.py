"""Tells a worker that something is due. The sweep finds whatever a lost message was for."""

import atexit
import logging
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import Full, Queue
from typing import Any

from celery import current_app

from ledger.common.settings import conf

log = logging.getLogger(__name__)

TASK = "runsconsole.advance"
# After a failure, a broker that is down is left alone for a while.
_QUIET_SECONDS = 5.0
# A worker that answers goes on until nothing is queued, so a burst needs only its first messages.
_BURST, _BURST_SECONDS = 8, 0.1
# While a burst goes on the workers are awake, and a message costs nearly as much as a short run.
_IN_A_BURST_SECONDS = 0.05
_AT_EXIT_SECONDS = 0.5


class _State:
    quiet_until = 0.0
    sent_at = deque([-math.inf] * _BURST, _BURST)
    asked_at = deque([-math.inf] * _BURST, _BURST)
    heard_here = False
    answer: Callable[[], None] | None = None


def listen() -> None:
    """This process is a worker, so the in-process transport has someone to deliver to."""
    _State.heard_here = True


def deliver_to(answer: Callable[[], None]) -> None:
    """This process is a worker without Celery: it is woken by a call of `answer`."""
    _State.answer = answer


def notify() -> None:
    if _State.answer:
        _State.answer()
    elif (now := time.monotonic()) >= _State.quiet_until and _is_worth_sending(now):
        _send(now)


def _send(now: float) -> None:
    broker = str(current_app.conf.broker_url or "") if conf.use_celery else ""
    if broker and (_State.heard_here or not broker.startswith("memory:")):
        _State.sent_at.append(now)
        with suppress(Full):
            _outbox(os.getpid()).put_nowait(current_app.send_task)


def _is_worth_sending(now: float) -> bool:
    """A worker's own messages are not thinned out in a burst: each may bring only one pass."""
    in_a_burst = now - _State.asked_at[0] < _BURST_SECONDS and not _State.heard_here
    _State.asked_at.append(now)
    if in_a_burst and now - _State.sent_at[-1] < _IN_A_BURST_SECONDS:
        return False
    return now - _State.sent_at[0] >= _BURST_SECONDS


@cache
def _outbox(pid: int) -> "Queue[Callable[..., Any]]":
    """A thread sends the messages, so a broker that hangs holds up no start and no sweep. A
    project's Celery app need have no time limit on its sockets."""
    outbox: Queue[Callable[..., Any]] = Queue(_BURST)

    def send_forever() -> None:
        while True:
            send = outbox.get()
            try:
                if time.monotonic() >= _State.quiet_until:
                    send(TASK, retry=False, ignore_result=True)
            except Exception as error:
                _State.quiet_until = time.monotonic() + _QUIET_SECONDS
                log.warning("The broker cannot be reached (%s); the sweep finds the runs.", error)
            outbox.task_done()

    @atexit.register
    def finish() -> None:
        limit = time.monotonic() + _AT_EXIT_SECONDS
        while os.getpid() == pid and outbox.unfinished_tasks and time.monotonic() < limit:
            time.sleep(0.005)

    threading.Thread(target=send_forever, name="runsconsole-wakeup", daemon=True).start()
    return outbox
