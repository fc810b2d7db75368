"""A kernel timer that kills this worker if a write overruns while the worker is out of touch.

The kernel ends a frozen process too. So once a write's deadline and the worker's last renewal have
both passed, other hosts know that the write has returned or that its process is gone.
"""

import ctypes
import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

from ledger.common import clock

log = logging.getLogger(__name__)

OVERRUN_SECONDS = 2.0
"""Past its deadline, so that a request that times out then has time to return."""

_CLOCK_BOOTTIME = 7  # It counts the time for which the machine sleeps, too.
_TIMER_ABSTIME = 1


class _SignalEvent(ctypes.Structure):
    _fields_ = (
        ("value", ctypes.c_void_p),
        ("number", ctypes.c_int),
        ("rest", ctypes.c_int * 16),  # All zero: send the signal to the process.
    )


class Exiting(Exception):
    """The worker has reported its own end, so it may begin no write."""


def now() -> float:
    """On the timer's clock."""
    return time.clock_gettime(_CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic()


def _create() -> Callable[[float], None] | None:
    """A function that sets a new timer to a time, or to infinity for never."""
    # The kernel drops a signal that the first process of a container sends to itself.
    if sys.platform != "linux" or os.getpid() == 1:
        return None
    # PyDLL keeps the interpreter's lock, which would cost more to give up than the call takes.
    library, timer = ctypes.PyDLL("librt.so.1", use_errno=True), ctypes.c_void_p()
    event = _SignalEvent(number=signal.SIGKILL)
    if library.timer_create(_CLOCK_BOOTTIME, ctypes.byref(event), ctypes.byref(timer)):
        log.warning("The kernel gives no timer: %s.", os.strerror(ctypes.get_errno()))
        return None
    times = (ctypes.c_long * 4)()  # The interval, then the time, as seconds and nanoseconds.

    def set_to(at: float) -> None:
        times[2], times[3] = (0, 0) if at == math.inf else divmod(max(1, int(at * 1e9)), 10**9)
        if library.timer_settime(timer, _TIMER_ABSTIME, times, None):
            raise OSError(ctypes.get_errno(), "The kernel's timer cannot be set.")

    return set_to


class KillTimer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._set: Callable[[float], None] | None = None
        self._writes: dict[object, float] = {}
        """When each write that is under way has overrun."""
        self._spared_until = self._fires_at = self._exits_by = math.inf
        self._closed = False

    def prepare(self) -> bool:
        """Whether this process can have a timer."""
        with self._lock:
            self._set = self._set or _create()
            return self._set is not None

    def spare_until(self, at: float) -> None:
        with self._lock:
            self._spared_until = at
            self._update()

    def begin(self, write: object, deadline: float) -> bool:
        """Before a write is sent. Returns whether it is still on time, with the timer set."""
        began, left = now(), deadline - clock.seconds()
        if left <= 0:
            return False
        with self._lock:
            if self._closed:
                raise Exiting("Its worker is exiting.")
            self._writes[write] = began + left + OVERRUN_SECONDS
            self._update()
        return clock.seconds() < deadline  # It may have been frozen before the timer was set.

    def end(self, write: object) -> None:
        with self._lock:
            self._writes.pop(write, None)
            self._update()

    def close(self, kill_after: float | None) -> float | None:
        """Let no write begin. Returns the seconds after which surely none is under way."""
        can_kill = bool(self._writes) and kill_after is not None and self.prepare()
        with self._lock:
            self._closed = True
            if not self._writes:
                return 0.0
            if not can_kill or kill_after is None:
                return None
            self._exits_by = now() + kill_after
            self._update()
            return kill_after

    def _update(self) -> None:
        overrun_at = min(self._writes.values(), default=math.inf)
        at = min(max(overrun_at, self._spared_until), self._exits_by)
        if self._set and at != self._fires_at:
            self._set(at)
            self._fires_at = at


timer = KillTimer()
