"""An outside system for effects to write to. It keeps repeats, so a duplicate always shows.

    POST /any/path, with an Idempotency-Key header  201 and the receipt {"id", "key", "body"}
    GET /any/path?key=KEY                           200 and that key's first receipt, or 404

A fault applies to the next `times` writes (None: all of them) for which `when(write)` is true.
"""

import json
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Write:
    key: str | None
    body: object
    path: str
    headers: dict
    id: int | None = None  # Its place among the committed writes, from 1.

    @property
    def receipt(self):
        return {"id": self.id, "key": self.key, "body": self.body}


@dataclass
class Fault:
    times: int | None = 1
    when: Callable | None = None
    status: int | None = None
    before: Callable | None = None
    after: Callable | None = None
    drop_reply: bool = False


class Gate:
    """Holds requests until `release()`."""

    def __init__(self):
        self.write = None
        self._reached, self._released = threading.Event(), threading.Event()

    def __call__(self, write):
        self.write = write
        self._reached.set()
        self._released.wait()

    def wait(self, timeout=60):
        """Return the write, once one is being held."""
        assert self._reached.wait(timeout), f"No request reached the gate in {timeout} s."
        return self.write

    def release(self):
        self._released.set()


class Receiver:
    def __init__(self):
        self.requests = []  # Every write that arrived, committed or not.
        self.writes = []
        self.lookups = []
        self.lookup_down = False
        # Called with each write, in the request's thread: the sender is waiting for its reply.
        self.before_commit = self.after_commit = None
        self.port = 0
        self._faults, self._gates = [], []
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self._closed.set()
        self.heal()
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.receiver, self.port = self, self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        """Refuse connections until `start()`."""
        self._server.shutdown()
        self._server.server_close()

    def count(self, key):
        return sum(write.key == key for write in self.writes)

    def duplicates(self, by=lambda write: write.key):
        """What was written more than once. Go `by` the body to catch a repeat under a new key."""
        return {value: n for value, n in Counter(map(by, self.writes)).items() if n > 1}

    def drop_reply(self, **which):
        """Commit, then close the connection without a word."""
        self._faults.append(Fault(drop_reply=True, **which))

    def commit_late(self, seconds, **which):
        """Commit after a delay, whether or not the sender is still there."""
        self._faults.append(Fault(before=lambda _: self._closed.wait(seconds), **which))

    def refuse(self, status=422, **which):
        """Answer with an error and commit nothing."""
        self._faults.append(Fault(status=status, **which))

    def hold_before_commit(self, **which):
        return self._hold("before", which)

    def hold_after_commit(self, **which):
        return self._hold("after", which)

    def heal(self):
        """Drop the remaining faults, release held requests and bring the lookup back."""
        with self._lock:
            self._faults.clear()
        self.lookup_down = False
        for gate in self._gates:
            gate.release()

    def _hold(self, moment, which):
        self._gates.append(gate := Gate())
        self._faults.append(Fault(**{moment: gate}, **which))
        return gate

    def _take_fault(self, write):
        with self._lock:
            self.requests.append(write)
            for fault in self._faults:
                if fault.times != 0 and (fault.when is None or fault.when(write)):
                    if fault.times is not None:
                        fault.times -= 1
                    return fault
        return Fault()

    def _write(self, write):
        fault = self._take_fault(write)
        if fault.status:
            return fault.status, {"error": "refused"}
        for hook in filter(None, [self.before_commit, fault.before]):
            hook(write)
        with self._lock:
            write.id = len(self.writes) + 1
            self.writes.append(write)
        for hook in filter(None, [self.after_commit, fault.after]):
            hook(write)
        return None if fault.drop_reply else (201, write.receipt)

    def _look_up(self, key):
        self.lookups.append(key)
        if self.lookup_down:
            return 503, {"error": "the lookup is down"}
        found = next((write for write in self.writes if write.key == key), None)
        return (200, found.receipt) if found else (404, {"error": "absent"})


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:  # The sender died in mid-request.
            return
        try:
            body = json.loads(raw)
        except ValueError:
            body = raw.decode(errors="replace")
        write = Write(self.headers["Idempotency-Key"], body, self.path, dict(self.headers))
        if reply := self.server.receiver._write(write):
            self._reply(*reply)

    def do_GET(self):
        key = parse_qs(urlsplit(self.path).query).get("key", [""])[0]
        self._reply(*self.server.receiver._look_up(key))

    def handle(self):
        with suppress(ConnectionError):  # Tests kill senders on purpose.
            super().handle()

    def log_message(self, *args):
        pass

    def _reply(self, status, content):
        payload = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)
