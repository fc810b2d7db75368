"""The outside world: it takes writes, answers reads and lookups, and logs all of it.

A request is one line of JSON, `[pid, verb, arguments...]`. Its reply also names the windows in
which a fault waits, so that a worker reports passing through those alone.
"""

import json
import socket
import threading
import time
from collections import defaultdict
from functools import partial
from typing import Any

from campaign.checker.log import Log, Probe, Read, Request
from campaign.office import Office
from campaign.server import Listener, hang_up
from campaign.terms import TIMEOUT, Window
from campaign.traps import Traps


class Receiver:
    def __init__(self, log: Log, traps: Traps, office: Office) -> None:
        self.log, self._traps, self._office = log, traps, office
        self._lock = threading.Lock()
        self._held: dict[str, int] = {}
        self._rates = defaultdict[str, int](lambda: 100)
        self._listener = Listener(self._serve)
        self.port = self._listener.port

    @property
    def effects(self) -> int:
        return len(self._held)

    def close(self) -> None:
        self._listener.close()

    def _serve(self, client: socket.socket) -> None:
        with client.makefile("rb") as lines:
            for line in lines:
                pid, verb, *arguments = json.loads(line)
                mine = getattr(self, f"_on_{verb}", None)
                handle = partial(mine, client, pid) if mine else getattr(self._office, f"on_{verb}")
                answer = handle(*arguments)
                client.sendall(json.dumps([answer, self._traps.armed]).encode() + b"\n")

    def _reply_in(self, window: Window, client: socket.socket, pid: int) -> None:
        fault = self._traps.spring(window, pid)
        if fault == "reply lost":
            hang_up(client)
        elif fault == "reply late":
            time.sleep(TIMEOUT + 0.1)

    def _on_write(
        self, client: socket.socket, pid: int, land_by: float, answers: bool, *fields: Any
    ) -> int | None:
        """Returns a receipt, or `None` to refuse an amount below zero."""
        request = Request(time.time(), *fields)
        self.log.requests.append(request)
        fault = self._traps.spring(Window.IN_FLIGHT, pid)
        if fault in ("request lost", "request lands late"):
            hang_up(client)
            if fault == "request lost":
                return None
            time.sleep(max(0, land_by - time.time()) * 0.7)
        if request.value < 0:
            return None
        with self._lock:
            # An effect's timeout is a promise that the attempt lands by then, or never.
            if time.time() > land_by:
                hang_up(client)
                return None
            request.landed = request.kind != "keyed" or request.key not in self._held
            receipt = self._held.setdefault(request.key, len(self._held) + 1)
            if request.landed:
                self.log.landings.append(request)
        self._reply_in(Window.UNDONE if request.kind == "undo" else Window.LANDED, client, pid)
        # A fault that waits for a lookup would otherwise wait for ever, once no other is left.
        needs_lookup = Window.IN_LOOKUP in self._traps.armed and request.kind == "checked"
        if not answers or (needs_lookup and receipt % 40 == 0):
            hang_up(client)
        return receipt

    def _on_lookup(self, client: socket.socket, pid: int, key: str) -> int | None:
        found = self._on_holds(client, pid, key)
        self._reply_in(Window.IN_LOOKUP, client, pid)
        return found

    def _on_read(self, client: socket.socket, pid: int, what: str, fence: int) -> int:
        """No two reads give the same value, so a step that is done again shows."""
        with self._lock:
            value = len(self.log.reads) + 1
            self.log.reads.append(Read(what, fence, value))
        self._reply_in(Window.IN_STEP, client, pid)
        return value

    def _on_rate(self, client: socket.socket, pid: int, name: str, fence: int) -> int:
        rate = self._rates[name]
        self.log.probes.append(Probe(time.time(), name, fence, rate))
        self._reply_in(Window.IN_PROBE, client, pid)
        return rate

    def _on_passing(self, client: socket.socket, pid: int, window: str) -> None:
        self._traps.spring(Window(window), pid)

    # The rest is for the people, and no fault falls on it.

    def _on_holds(self, client: socket.socket, pid: int, key: str) -> int | None:
        with self._lock:
            return self._held.get(key)

    def _on_drift(self, client: socket.socket, pid: int, name: str) -> None:
        self._rates[name] += 1
