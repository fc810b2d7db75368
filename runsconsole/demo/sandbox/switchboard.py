"""Arms a service's faults over HTTP, and plays them around its writes and lookups."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from runsconsole.demo.sandbox.faults import Fault, Switch
from runsconsole.demo.sandbox.records import Record
from runsconsole.demo.sandbox.routing import HangUp, Refusal, Reply, Request, Routes

MAX_SECONDS = 3600

# At most one of these decides a write's fate; the others stay armed for the next.
_FATES = (Fault.REFUSE, Fault.DROP_REQUEST, Fault.COMMIT_LATE, Fault.HOLD, Fault.LOSE_REPLY)


class Switchboard:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._switches: list[Switch] = []
        self._fired: Counter[str] = Counter()
        self._held: dict[threading.Event, str] = {}

    def routes(self) -> Routes:
        return {
            ("POST", "/faults"): self._arm,
            ("DELETE", "/faults"): self._clear,
            ("GET", "/faults/fired"): self._count,
            ("GET", "/faults/held"): self._await_held,
            ("DELETE", "/faults/held"): self._release,
        }

    def write(self, subject: str, commit: Callable[[], Reply]) -> Reply:
        """Make a write, or fail at it in the way that is armed."""
        if slow := self._fire(subject, Fault.LATENCY):
            time.sleep(slow.seconds)
        switch = self._fire(subject, *_FATES)
        if switch is None:
            return commit()
        match switch.fault:
            case Fault.REFUSE:
                raise Refusal(422, f"{subject} was refused.")
            case Fault.HOLD:
                reply = commit()
                self._hold(subject)
                return reply
            case Fault.COMMIT_LATE:
                timer = threading.Timer(switch.seconds, commit)
                timer.daemon = True
                timer.start()
            case Fault.LOSE_REPLY:
                commit()
        raise HangUp

    def before_lookup(self, subject: str) -> None:
        if self._fire(subject, Fault.LOOKUP_DOWN):
            raise Refusal(503, "The lookup is down.")

    def look_up(self, record: Record | None, subject_field: str) -> Reply:
        """Answer a lookup by key with the record, or with null."""
        self.before_lookup(record[subject_field] if record else "")
        return Reply(record)

    def _fire(self, subject: str, *faults: Fault) -> Switch | None:
        with self._changed:
            # A fault aimed at this subject goes before one aimed at any.
            for switch in sorted(self._switches, key=lambda switch: not switch.subjects):
                if switch.fault in faults and switch.fires_for(subject):
                    self._fired[switch.fault] += 1
                    return switch
        return None

    def _hold(self, subject: str) -> None:
        released = threading.Event()
        with self._changed:
            self._held[released] = subject
            self._changed.notify_all()
        released.wait()

    def _arm(self, request: Request) -> Reply:
        switch = Switch(
            Fault(request.field("fault", str)),
            frozenset(map(str, request.field("subjects", list, []))),
            request.field("every", int, 1),
            request.field("once", bool, True),
            request.field("seconds", float, 0.0),
        )
        if switch.every < 1 or not 0 <= switch.seconds <= MAX_SECONDS:
            raise Refusal(400, f"every must be 1 or more, and seconds from 0 to {MAX_SECONDS}.")
        with self._changed:
            self._switches.append(switch)
        return Reply({}, 201)

    def _clear(self, request: Request) -> Reply:
        faults = {Fault(request.query["fault"])} if "fault" in request.query else set(Fault)
        with self._changed:
            self._switches = [switch for switch in self._switches if switch.fault not in faults]
        return self._release(request) if Fault.HOLD in faults else Reply([])

    def _count(self, request: Request) -> Reply:
        with self._changed:
            return Reply(dict(self._fired))

    def _await_held(self, request: Request) -> Reply:
        seconds = min(MAX_SECONDS, float(request.query.get("wait", 0)))
        with self._changed:
            self._changed.wait_for(lambda: self._held, seconds)
            return Reply(list(self._held.values()))

    def _release(self, request: Request) -> Reply:
        with self._changed:
            held, self._held = self._held, {}
        for released in held:
            released.set()
        return Reply(list(held.values()))
