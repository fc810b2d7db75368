"""A job that is too slow for the sweep, and so runs in a thread of its own."""

import logging
import threading
from collections.abc import Callable

from django.db import Error, connection

log = logging.getLogger(__name__)


class Background:
    """A process does it once at a time. After a failure, the next sweep begins it again."""

    def __init__(self, name: str, is_due: Callable[[], bool], work: Callable[[], None]) -> None:
        self._name, self._is_due, self._work = name, is_due, work
        self._busy = threading.Lock()

    def start_if_due(self) -> None:
        if not self._busy.locked() and self._is_due() and self._busy.acquire(blocking=False):
            threading.Thread(
                target=self._run, name=f"runsconsole-{self._name}", daemon=True
            ).start()

    def wait(self) -> None:
        with self._busy:
            pass

    def _run(self) -> None:
        try:
            self._work()
        except Error as error:
            log.warning("The database failed; %s goes on when it is back: %s", self._name, error)
        except Exception:
            log.exception("The background job for %s failed.", self._name)
        finally:
            connection.close()
            self._busy.release()
