"""Compares what a program's code was told with what the provider holds. It reads no ledger."""

from runsconsole import Failed, TimedOut
from tests.system.generated.handling.provider import lies_in

RULES = {
    "twice": "A write or an undo was made twice.",
    "lost": "A write or an undo was lost.",
    "stray": "A write stands that the code does not know of.",
    "order": "A saga did not undo its writes newest first.",
    "doubt": "An unknown outcome was caught.",
    "branch": "A call gave the code something else than on an earlier pass.",
    "signal": "A signal was lost, or taken twice.",
    "cancel": "A cancelled run did not end as failed.",
    "needless stop": "The code and its record disagreed, though nobody had changed either.",
    "endless stop": "The advice did not end a stop.",
    "error": "The engine logged an error of its own.",
    "refusal": "An action that was offered was refused.",
}
WRITES = ("effect", "transaction")


class Judge:
    def __init__(self, provider, fleet, note):
        self.provider, self.fleet, self.note = provider, fleet, note
        provider.on_write, provider.on_undo = self._written, self._undone
        self.breaches, self.traces, self.outcomes = [], {}, {}
        self.signals = {}
        """The numbers of those that no wait has had yet, by their run's address and wait."""
        self.in_time = set()
        """The signals that were sent before any wait could have timed out."""
        self.left = set()
        """The entries that a reviewer has agreed to leave standing."""
        self.skipped = set()
        """The addresses of the items that an operator has skipped."""
        self.overruled = False
        """A reviewer has settled a disagreement between the code and its record."""
        self._takers, self._may_remake, self._undos, self._timed_out = {}, set(), [], []

    def breach(self, rule, sentence):
        self.breaches.append((rule, sentence))

    # At the provider.

    def _written(self, entry):
        for earlier in self.provider.entries:
            if earlier.address == entry.address and earlier not in self.left:
                if not earlier.undone:
                    self.breach("twice", f"{entry.address} was made while it stood.")
                elif earlier not in self._may_remake:
                    self.breach("twice", f"{entry.address} was undone, and made again unasked.")

    def _undone(self, address, entry):
        if entry is None:
            self.breach("twice", f"{address} was undone, and did not stand.")
        self._undos.append(entry)

    # In the code.

    def saw(self, trace, event):
        if event.kind == "undo":
            return self._saw_undo(event)
        before = self.outcomes.get(event.address)
        if event.kind == "scope" or before == event.outcome:
            return None
        self.outcomes[event.address] = event.outcome
        self.note("code", event.address, event.outcome)
        if event.error:
            self.note("caught", event.kind, event.outcome.split()[1], quietly=True)
        if self.overruled:
            return None
        if before:
            self.breach("branch", f"{event.address} had {before}, and now {event.outcome}.")
        return getattr(self, f"_saw_{event.kind}", lambda *_: None)(trace, event)

    def _saw_effect(self, _, event):
        here = [e for e in self.provider.entries if e.address == event.address]
        if event.returned:
            if event.value not in [each.number for each in here]:
                self.breach("lost", f"{event.address} {event.outcome}, which was never written.")
        elif any(not each.undone and each not in self._may_remake for each in here):
            self.breach("doubt", f"{event.address} {event.outcome}, and its write stands.")
        else:
            self._check_settled(event)

    _saw_transaction = _saw_effect

    def _saw_child(self, _, event):
        if isinstance(event.error, Failed):
            self._check_settled(event)

    def _check_settled(self, event):
        for address in self.provider.unanswered.values():
            if lies_in(address, event.address):
                self.breach("doubt", f"{event.address} {event.outcome}, with {address} unknown.")

    def _saw_wait(self, _, event):
        waiting = self.signals.setdefault(queue_of(event.address), [])
        if isinstance(event.error, TimedOut):
            self._timed_out.append((event.address, waiting, self.in_time & set(waiting)))
        elif event.returned:
            if (taker := self._takers.setdefault(event.value, event.address)) != event.address:
                self.breach("signal", f"Both {taker} and {event.address} got {event.value}.")
            waiting[:] = [each for each in waiting if each != event.value]

    def _saw_undo(self, event):
        if event.returned and not self.overruled:
            self._check_undone(event.inner[0], event.address)

    def _saw_saga(self, trace, event):
        if event.returned:
            return
        self._check_undone(event.address, event.address)
        made = [e.value for e in trace.events if e.kind in WRITES and e.returned]
        by_hand = {e.inner[0] for e in trace.events if e.kind == "undo"}
        undone = [
            made.index(each.number)
            for each in self._undos
            if each and each.number in made and each.address not in by_hand
            if _innermost_failed_saga(trace, each.address) is event
        ]
        if undone != sorted(undone, reverse=True):
            self.breach("order", f"In {event.address}.")

    def _check_undone(self, address, by):
        for entry in self.provider.standing(address):
            if entry.can_undo and entry not in self.left:
                self.breach("lost", f"{by} has ended, and {entry.address} still stands.")

    # What people ask for.

    def retried(self, run_address):
        """A retry makes a failure that has left its scope anew, with all that came of it."""
        for address, trace in list(self.traces.items()):
            if run_of(address) == run_address and isinstance(trace.itself.error, Failed | TimedOut):
                for event in trace.events[_origin(trace) :]:
                    self._free(event.inner[0] if event.kind == "undo" else event.address)

    def restarted(self, turn):
        """All may be done anew, but for a failure that a standing write has come after."""
        standing = {each.number for each in self.provider.standing()}
        kept = {
            event.address: self.outcomes[event.address]
            for address, trace in self.traces.items()
            if run_of(address) == run_of(turn) and not trace.outdated
            for at, event in enumerate(trace.events)
            if isinstance(event.error, Failed) and event.kind in (*WRITES, "step")
            if any(e.kind in WRITES and e.value in standing for e in trace.events[at:])
            if event.address in self.outcomes
        }
        self._free(turn)
        self.outcomes |= kept

    def skips(self, run_address, batch, key):
        self.skipped.update(
            address
            for address, trace in self.traces.items()
            if run_of(address) == run_address and address.endswith(f"/{batch}/{key}")
            if not trace.itself.returned
        )

    def _free(self, address):
        self.outcomes = {at: was for at, was in self.outcomes.items() if not lies_in(at, address)}
        self._may_remake.update(e for e in self.provider.entries if lies_in(e.address, address))
        for at, trace in self.traces.items():
            trace.outdated |= lies_in(at, address)
        for (run, _), waiting in self.signals.items():
            if lies_in(run, address) or run == run_of(address):
                waiting.clear()  # A worker may have taken one, and died before the code had it.

    # When all work is done.

    def at_rest(self, waits):
        """`waits` are those that are open, as `queue_of` names them."""
        if self.overruled:
            return
        for wait in waits:
            if self.signals.get(wait):
                self.breach("signal", f"{wait} still waits, after {self.signals[wait]} were sent.")
        for address, waiting, sent in self._timed_out:
            if missed := sent & set(waiting):
                self.breach("signal", f"{address} timed out, after {missed} were sent.")
        self._timed_out.clear()

    def ended(self, root, done):
        """The writes that stand must be those that the code was given and did not undo."""
        if self.overruled:
            return
        open_ends = []
        expected = self._expected(f"{root}/turn 1", open_ends, must_return=done)
        standing = {each.number: each for each in self.provider.standing()}
        for number, address in expected.items():
            if number not in standing:
                self.breach("lost", f"The code has {address} = {number}, which does not stand.")
        for number, entry in standing.items():
            unseen = any(lies_in(entry.address, each) for each in open_ends)
            # It was made before a retry or a restart, after which the code went another way.
            from_before = entry in self._may_remake and not (done and entry.can_undo)
            if not (number in expected or unseen or from_before or entry in self.left):
                self.breach("stray", f"{entry.address} = {number}.")

    def _expected(self, address, open_ends, *, must_return):
        """The writes of a scope, by number. One that was cut short is added to `open_ends`."""
        trace = self.traces.get(address)
        if address in self.skipped and not trace.itself.returned:
            must_return = False
        if must_return and not (trace and trace.itself.returned):
            self.breach("lost", f"{address} counts as done, and its code never returned.")
        if trace is None:
            return {}
        if not trace.itself.ended or (trace.outdated and not must_return):
            open_ends.append(address)
            return {}
        found, undone = {}, []
        for event in trace.events:
            if event.kind == "undo" or (event.kind == "saga" and event.error):
                undone.append(event.inner[0] if event.kind == "undo" else event.address)
            elif event.kind in WRITES and event.returned:
                found[event.value] = event.address
            for inner in event.inner if event.kind != "undo" else ():
                found |= self._expected(inner, open_ends, must_return=event.returned)
            if event.returned and event.kind in ("each", "gather"):
                self._check_results(event)
        for turn in trace.itself.inner:
            found |= self._expected(turn, open_ends, must_return=must_return)
        lasting = {each.number for each in self.provider.entries if not each.can_undo}
        return {
            number: at
            for number, at in found.items()
            if number in lasting or not any(lies_in(at, each) for each in undone)
        }

    def _check_results(self, event):
        if event.value != [a for a in event.inner if a in event.value or a not in self.skipped]:
            self.breach("lost", f"{event.address} {event.outcome}.")

    def rolled_back(self, turn):
        self._check_undone(turn, "The rollback")


def run_of(address):
    """The address of the run that a call or a scope is in, whatever its turn."""
    return address.rpartition("/turn ")[0]


def queue_of(address):
    return run_of(address), address.rpartition("/")[2]


def _innermost_failed_saga(trace, address):
    sagas = [e for e in trace.events if e.kind == "saga" and e.error]
    return next((e for e in reversed(sagas) if lies_in(address, e.address)), None)


def _origin(trace):
    """Where the exception that left a scope came from: its call, or the outermost saga that it,
    or one that was raised while it was handled, has left."""
    events, error = trace.events, trace.itself.error
    first = next(at for at, event in enumerate(events) if event.error is error)
    around = (
        at
        for at, event in enumerate(events)
        if event.kind == "saga" and event.error and lies_in(events[first].address, event.address)
    )
    return min([first, *around])
