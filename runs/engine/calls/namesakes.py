"""Gives each of several steps with one name its own record, in whatever order they come.

They are numbered as they are called. A loop over a set, or a deploy that swaps two of them, would
otherwise hand each the other's result.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import product

from ledger.models import Checkpoint
from runs.authoring import closures
from runs.engine.call import Call
from runs.engine.journal import Saved
from runs.engine.passes import DryPass
from runs.serialization.plain import digest


def find_record(call: Call) -> None:
    """Move the call to the record with its arguments and captured values, or to a new number."""
    execution, scope, name = call.execution, call.scope, call.given_name
    if execution.workflow and (
        values := closures.captured_by_step(call.target, execution.workflow.fn)
    ):
        call.captured = digest([each for each, _ in values])[:8] + digest(values)[:16]
    if name not in scope.namesakes:
        journal = execution.journal
        saved = journal.checkpoints.get(call.path) or journal.handled.failures.get(call.path)
        if saved is None or _fits(call, saved):
            return
        scope.namesakes[name] = Namesakes(call)
    number = scope.namesakes[name].number_for(call)
    call.path = scope.namesakes[name].path(number)
    scope.reached.add(call.path)
    call.name = name if number == 1 else f"{name} #{number}"
    if isinstance(execution, DryPass):
        execution.called.add(call.path)


def give_back(call: Call) -> None:
    """A step has recorded nothing, and its scope goes on: the next of its name takes its place."""
    call.scope.numbers[call.given_name] -= 1
    if namesakes := call.scope.namesakes.get(call.given_name):
        namesakes.give_back(call)


def _fits(call: Call, saved: Saved) -> bool:
    return saved.digest == call.digest and not call.captures_other_values(saved)


def _contents(call: Call) -> Iterator[tuple[str, str]]:
    """What its record may have. Other spellings cost more, so they come last."""
    captured = (call.captured, "")
    yield from product([call.digest], captured)
    yield from product(call.other_digests, captured)


class Namesakes:
    """The records of one name in one scope that no call of this pass has taken yet."""

    def __init__(self, first: Call) -> None:
        journal, number = first.execution.journal, first.scope.numbers[first.given_name]
        self._stem = first.path.removesuffix(f"#{number}")
        self._free: dict[int, Saved] = {}
        self._by_content: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
        handled = journal.handled
        while journal.kind_at(path := self.path(number)) or handled.has_exception_at(path):
            saved = journal.checkpoints.get(path) or handled.failures.get(path)
            if saved and journal.kind_at(path) in (Checkpoint.Kind.STEP, ""):
                self._free[number] = saved
                self._by_content[saved.digest, saved.captured].append(number)
            number += 1
        self._last = number - 1

    def path(self, number: int) -> str:
        return self._stem if number == 1 else f"{self._stem}#{number}"

    def give_back(self, call: Call) -> None:
        if saved := call.execution.journal.checkpoints.get(call.path):
            number = int(call.path.removeprefix(self._stem).removeprefix("#") or 1)
            self._free[number] = saved
            self._by_content[saved.digest, saved.captured].appendleft(number)
        elif call.path == self.path(self._last):
            self._last -= 1

    def number_for(self, call: Call) -> int:
        for content in _contents(call):
            alike = self._by_content.get(content)
            while alike:
                if self._free.pop(number := alike.popleft(), None):
                    return number
        scope, own = call.scope, call.scope.numbers[call.given_name]
        # With other arguments it stops at its own record, and after a recovery it replaces it.
        if (saved := self._free.get(own)) and (
            saved.digest != call.digest
            or saved.epoch < call.execution.run.epoch
            or not call.captures_other_values(saved)
            or scope.finished
            or scope.guessing
        ):
            del self._free[own]
            return own
        self._last += 1
        return self._last
