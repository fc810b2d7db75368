"""Sits between the engine and the user's code for one trial: records it, and injects its fault."""

import inspect
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ledger import paths
from ledger.common.text import clean
from runs.agents.names import did_nothing
from runs.authoring.effects import ABSENT, EffectDefinition
from runs.authoring.place import here
from runs.authoring.transactions import Transaction
from runs.drills import mutations
from runs.drills.faults import Fault, shape_of
from runs.drills.observed_io import Sighting
from runs.engine.call import Call
from runs.engine.calls.effect.send import storable
from runs.engine.interrupts import LeaseLost
from runs.engine.passes import Pass, Purpose
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization.codec import codec_of
from runs.serialization.tagged import Unstorable

WITHHELD = "The drill holds this write back."
_POOLS = ("runsconsole-async", "ThreadPoolExecutor", "AnyIO", "asyncio_")
_inside: ContextVar[list[Sighting | None] | None] = ContextVar("drill_inside", default=None)


@dataclass
class Record:
    """All that one call did, in every pass of a trial."""

    shape: str
    call: Call
    arguments: dict[int, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By the run's epoch, each digest that it was called with, and its text."""
    sightings: list[Sighting] = field(default_factory=list)
    landed: list[float] = field(default_factory=list)
    """When each attempt at a write returned, in real time."""
    lied: str = ""
    in_saga: bool = False

    @property
    def effect(self) -> EffectDefinition[..., Any] | None:
        """A transaction is watched as a step is, since it reaches only the drill's database."""
        target = self.call.target
        return target if isinstance(target, EffectDefinition) and not self.is_transaction else None

    @property
    def is_transaction(self) -> bool:
        return isinstance(self.call.target, Transaction)

    @property
    def where(self) -> str:
        if self.effect:
            return "{} ({}:{})".format(self.shape, *self.effect.made_at)
        target = self.call.target.body if self.is_transaction else self.call.target
        code = getattr(target and inspect.unwrap(target), "__code__", None)
        return f"{self.shape} ({code.co_filename}:{code.co_firstlineno})" if code else self.shape


class Trace:
    def __init__(self, fault: Fault | None, *, sandbox: bool) -> None:
        self.fault, self.sandbox = fault, sandbox
        self.records: dict[tuple[Any, str], Record] = {}
        self.points: dict[tuple[str, str], set[tuple[Any, str]]] = {}
        """By moment and shape, the calls that got there."""
        self.struck = False
        self.caught: set[str] = set()
        """The shapes of the calls whose failure the workflow was given."""
        self.victim: Record | None = None
        self.crashed: Pass | None = None
        self.drift = ""
        """Becomes "shown" once a probe has answered with a changed value, or "impossible"."""
        self.true_result: str | None = None
        """Of the write whose reply was given another shape."""
        self.writes_since_fault: list[Record] = []
        self.lagging: dict[str, float] = {}
        """By place, the real time until which a receiver may rightly not show a write."""
        self.own_code = Sighting(may_write=sandbox)
        self._under_way: list[list[Sighting | None]] = []
        self._lock = threading.Lock()

    def shape(self, run: Run, path: str) -> str:
        return f"{run.workflow}: {shape_of(path)}" if run.parent_id else shape_of(path)

    def strikes(self, moment: str, run: Run, path: str) -> str:
        """Count a point. If the fault is due there, say which it is."""
        shape, fault = self.shape(run, path), self.fault
        with self._lock:
            reached = self.points.setdefault((moment, shape), set())
            reached.add((run.pk, path))
            if self.struck or not fault or (fault.moment, fault.shape) != (moment, shape):
                return ""
            if len(reached) <= fault.ordinal:
                return ""
            self.struck, self.victim = True, self.records.get((run.pk, path))
            return fault.how

    def takes(self, call: Call) -> None:
        run = call.execution.run
        record = self.records.setdefault(
            (run.pk, call.path), Record(self.shape(run, call.path), call)
        )
        record.call, record.in_saga = call, call.scope.in_saga
        marked = record.effect and record.effect.marked
        # Cleaned now, while the pass knows which values to take out.
        text = f"<hidden {call.digest[:6]}>" if marked else clean(call.arguments, 300)
        record.arguments[run.epoch][call.digest] = text

    def watch(self, execution: Pass, moment: str, path: str) -> None:
        if path.endswith(paths.FAILED):
            self.caught.add(self.shape(execution.run, paths.call_of(path)))
        if self.strikes(moment, execution.run, path):
            self.crashed = execution
        # The other threads of a parallel batch die too, each before its next record.
        if execution is self.crashed:
            raise execution.halt(LeaseLost())
        if moment == "before_intent":
            record = self.records[execution.run.pk, path]
            if self.struck:
                self.writes_since_fault.append(record)
            # What rests on a made-up reply must not reach even a sandbox.
            made_up = self.struck and self.fault and self.fault.how == "reshaped"
            if made_up or not (self.sandbox or record.is_transaction):
                raise record.call.stop(Cause.HELD, WITHHELD)

    def invoke(self, call: Call, purpose: Purpose, go: Callable[[], Any]) -> Any:
        token = here.set((place := here.get()) and place._replace(step=call.name))
        try:
            return self._invoke(call, purpose, go)
        finally:
            here.reset(token)

    def _invoke(self, call: Call, purpose: Purpose, go: Callable[[], Any]) -> Any:
        record = self.records.get((call.execution.run.pk, call.path))
        traced = call.kind in ("step", "effect", "assumption") and purpose != "lookup test"
        if record is None or not traced:
            return self._listened(None, go)
        assert self.sandbox or not record.effect
        if record.is_transaction:  # It has no request or reply that could be lost.
            return self._call(record, go)
        if record.effect and purpose:
            return self._look_up(record, record.effect, go)
        how = self.strikes("call", call.execution.run, call.path)
        if how == "request lost":
            raise TimeoutError("The drill lost the request.")
        value = self._call(record, go)
        if how == "reply lost":
            raise TimeoutError("The drill lost the reply.")
        if call.kind == "assumption":
            return self._probed(record, value)
        if value is not None and self.strikes("reply", call.execution.run, call.path):
            self.true_result = storable(record.effect.fn, value)[0] if record.effect else None
            return mutations.reshaped(value)
        return value

    def _call(self, record: Record, go: Callable[[], Any]) -> Any:
        if record.effect:
            value = self._listened(None, go)
            if not did_nothing(value):  # an agent's tool may have declined
                record.landed.append(time.monotonic())
            return value
        trusted = getattr(record.call.target, "step_options", None)
        sighting = Sighting(may_write=self.sandbox)
        record.sightings.append(sighting)
        try:
            return self._listened(None if trusted and trusted.only_reads else sighting, go)
        finally:
            self._listened(None, sighting.close)

    def _look_up(self, record: Record, effect: EffectDefinition[..., Any], go: Any) -> Any:
        asked_at, value = time.monotonic(), self._listened(None, go)
        resent_at_once = effect.idempotent_for and effect.settle < effect.timeout
        if value is ABSENT and record.landed and resent_at_once:
            # The engine will not ask again, so see now whether it was only lag.
            time.sleep(max(record.landed[0] + effect.settle - asked_at, 0))
            asked_at, value = time.monotonic(), self._listened(None, go)
        if value is ABSENT and record.landed:
            # The drill skips time, but the receiver's lag passes in real time.
            if asked_at >= record.landed[0] + effect.settle:
                record.lied = "absent"
            else:
                self.lagging[record.where] = record.landed[0] + effect.settle
        elif not record.landed and not any(value is no for no in (ABSENT, None, False)):
            record.lied = "found"
        return value

    def _probed(self, record: Record, value: Any) -> Any:
        if record is not self.victim or self.drift or not self.fault or self.fault.how != "drift":
            return value
        codec, changed = codec_of(record.call.target), mutations.drifted(value)
        try:
            self.drift = "impossible" if codec.dumps(changed) == codec.dumps(value) else "shown"
        except Unstorable:
            self.drift = "impossible"
        return changed if self.drift == "shown" else value

    def _listened(self, sighting: Sighting | None, go: Callable[[], Any]) -> Any:
        entry = [sighting]
        token = _inside.set(entry)
        with self._lock:
            self._under_way.append(entry)
        try:
            return go()
        finally:
            _inside.reset(token)
            with self._lock:
                self._under_way = [each for each in self._under_way if each is not entry]

    def whose(self) -> Sighting | None:
        """Of the step that the calling thread works for."""
        if entry := _inside.get():
            return entry[0]
        in_pass, busy = here.get() is not None, self._under_way
        if not busy:
            return self.own_code if in_pass else None
        # A step may hand work to a pool, or to an agent's loop, without its context.
        helps = in_pass or threading.current_thread().name.startswith(_POOLS)
        return busy[0][0] if helps and len(busy) == 1 else None
