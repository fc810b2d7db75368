"""Stands between a program and its context, and notes what each call gave the code."""

from contextlib import contextmanager
from dataclasses import dataclass, field

from runsconsole import Cancelled, FailClosed, Failed, TimedOut
from tests.support.fixtures.engine import Killed

TROUBLE = (Failed, TimedOut, Cancelled, FailClosed)
A_WEEK = 7 * 24 * 3600


@dataclass(eq=False)
class Event:
    kind: str
    address: str
    value: object = None
    error: BaseException | None = None
    ended: bool = False
    """False if the pass was suspended or killed there."""
    inner: tuple = ()
    """The addresses of its items or branches, or of a child."""

    @property
    def returned(self):
        return self.ended and self.error is None

    @property
    def outcome(self):
        if self.error is None:
            return f"returned {self.value}"
        return f"raised {type(self.error).__name__} {getattr(self.error, 'kind', '')}".strip()


@dataclass(eq=False)
class Trace:
    """The latest pass over one turn of a run, one item or one branch."""

    itself: Event
    events: list = field(default_factory=list)
    """In the order in which they began."""
    outdated: bool = False
    """A person has since asked for its work to be done anew."""


class Witness:
    judge = None

    def __init__(self, context, trace, places):
        self._context, self._trace, self._places = context, trace, places

    def _at(self, name):
        return "/".join([self._trace.itself.address, *self._places, name])

    @contextmanager
    def _noted(self, kind, address, inner=()):
        if Witness.judge.fleet.is_dead:
            raise Killed  # A real kill runs no `finally`.
        self._trace.events.append(event := Event(kind, address, inner=inner))
        with _ending(self._context, self._trace, event):
            yield event

    def _plain(self, kind, name, *arguments):
        with self._noted(kind, self._at(name)) as event:
            event.value = getattr(self._context, kind)(name, *arguments, event.address)

    def catching(self, *kinds):
        return Witness(self._context.catching(*kinds), self._trace, self._places)

    def effect(self, name, definition):
        self._plain("effect", name, definition)

    def transaction(self, name, fn):
        self._plain("transaction", name, fn)

    def step(self, name, fn):
        self._plain("step", name, fn)

    def review(self, name):
        with self._noted("review", self._at(name)) as event:
            event.value = self._context.review(name, event.address).approved

    def publish(self, name):
        self._plain("publish", name)

    def patched(self, name):
        with self._noted("patched", self._at(name)) as event:
            event.value = self._context.patched(name)
        return event.value

    def wait_any(self, name):
        with self._noted("wait", self._at(name)) as event:
            signals = f"{name} ok", f"{name} lost"
            signal, event.value = self._context.wait_any(name, *signals, timeout=A_WEEK)
        return signal.split()[1]

    def undo(self, name):
        called = [e for e in self._trace.events if e.address.endswith(f"/{name}")]
        with self._noted("undo", self._at(f"undo {name}"), inner=(called[-1].address,)):
            self._context.undo(name)

    @contextmanager
    def within(self, name):
        self._places.append(name)
        try:
            yield
        finally:
            self._places.pop()

    @contextmanager
    def saga(self, name):
        with self._noted("saga", self._at(name)), self._context.saga(), self.within(name):
            yield

    def each(self, name, keys, body, parallel):
        at = self._at(name)
        with self._noted("each", at, tuple(f"{at}/{key}" for key in keys)) as event:
            addresses = list(event.inner)
            results = self._context.each(name, addresses, _Scope(body), _last_part, parallel)
            event.value = list(results)

    def gather(self, name, *bodies):
        at = self._at(name)
        branches = {body.__name__: _Scope(body, f"{at}/{body.__name__}") for body in bodies}
        with self._noted("gather", at, tuple(f"{at}/{each}" for each in branches)) as event:
            results = self._context.gather(name, **branches)
            event.value = list(results.values())

    def child(self, name, workflow):
        at = self._at(name)
        with self._noted("child", at, (f"{at}/turn 1",)) as event:
            event.value = self._context.child(name, workflow, at=at)

    def continue_as_new(self, at, turn):
        itself = self._trace.itself
        itself.ended, itself.inner = True, (f"{at}/turn {turn}",)
        self._context.continue_as_new(at=at, turn=turn)


def _last_part(address):
    return address.rpartition("/")[2]


class _Scope:
    """The function of an item or a branch. It returns its address."""

    def __init__(self, body, address=""):
        self.body, self.address = body, address

    def __call__(self, context, address=""):
        address = address or self.address
        _enter(context, address, self.body)
        return address


def watched(body):
    def workflow(run, at: str, turn: int = 1) -> str:
        return _enter(run, f"{at}/turn {turn}", lambda witness: body(witness, at, turn))

    workflow.__name__ = workflow.__qualname__ = body.__name__
    workflow.__module__ = body.__module__
    return workflow


def _is_real(context):
    """A dry pass only looks, and a worker that was killed sees nothing more."""
    return not context._scope.execution.dry and not Witness.judge.fleet.is_dead


def _enter(context, address, body):
    trace = Trace(Event("scope", address))
    if _is_real(context):
        Witness.judge.traces[address] = trace
    with _ending(context, trace, trace.itself):
        return body(Witness(context, trace, []))


@contextmanager
def _ending(context, trace, event):
    try:
        yield
    except TROUBLE as error:
        event.error = error
        _end(context, trace, event)
        raise
    _end(context, trace, event)


def _end(context, trace, event):
    if _is_real(context):
        event.ended = True
        Witness.judge.saw(trace, event)
