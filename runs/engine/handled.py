"""The exceptions that a run's code was given, and the undos that it has begun.

Each is a checkpoint beside the call that it is about, so that every pass takes the same branch.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ledger import paths
from ledger.common.text import clean
from ledger.models import Checkpoint
from runs.authoring.errors import Cancelled, FailClosed, Failed, TimedOut, Trouble

if TYPE_CHECKING:
    from runs.engine.journal import Saved

Kind = Checkpoint.Kind
Stored = dict[str, Any]
"""An exception, as JSON."""
READ_ONLY = frozenset({"step", "assumption", "artifact", "credential", "spend", "patch", "publish"})
"""The kinds of call that neither write nor wait."""
_TYPES: tuple[type[Trouble], ...] = (Cancelled, FailClosed, Failed, TimedOut)
_KINDS = frozenset(Checkpoint.HANDLED)


def stored(error: Trouble) -> Stored:
    name = next(each.__name__ for each in _TYPES if isinstance(error, each))
    found: Stored = {"type": name, "message": clean(error, 4000), "records": list(error._records)}
    if isinstance(error, Failed):
        words = {"kind": error.kind, "name": error.name, "reason": error.reason}
        found |= {name: clean(text, 4000) for name, text in words.items()} | {"stop": error._stop}
    elif isinstance(error, TimedOut):
        found["path"] = error.path
    return found


def rebuilt(record: Stored) -> Trouble:
    error: Trouble
    if record["type"] == "Failed":
        error = Failed(record["message"], record["kind"], record["name"], record["reason"])
        error._stop = record["stop"]
    elif record["type"] == "TimedOut":
        error = TimedOut(record["message"], record["path"])
    else:
        error = (Cancelled if record["type"] == "Cancelled" else FailClosed)(record["message"])
    error._records = tuple(record["records"])
    return error


@dataclass(eq=False)
class Unwinding:
    """A saga that an exception has left, or one `run.undo`."""

    path: str
    calls: dict[str, str]
    """The kind of each call whose writes it undoes, by path."""
    error: Stored | None = None
    depth: int = 0
    """How many sagas of its scope are around it."""
    numbers: dict[str, int] = field(default_factory=dict)
    """How often each name had been called by its end."""
    outcome: str = ""
    """What was undone and what stays, in words. Empty until it has finished."""

    def as_json(self) -> str:
        return json.dumps({name: value for name, value in vars(self).items() if name != "path"})


@dataclass(eq=False)
class Block:
    """A `with run.saga():` that the code is in."""

    held: int
    """How many assumptions its scope had before it."""
    calls: dict[str, str] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    record: Unwinding | None = None


class Handled:
    def __init__(self, checkpoints: Mapping[str, Saved] | None = None) -> None:
        self.failures: dict[str, Saved] = {}
        """By a call's path, the `Failed` that it raises."""
        self.raised: dict[str, Stored] = {}
        """By a call's path, what it raises whatever its arguments are."""
        self.undos: dict[str, Unwinding] = {}
        """By a write's path, its `run.undo`."""
        self.sagas: dict[str, Unwinding] = {}
        self.sagas_of: defaultdict[str, list[Unwinding]] = defaultdict(list)
        """By the path of a call that tells its block from any other."""
        self.ahead: defaultdict[str, set[str]] = defaultdict(set)
        """By scope, the paths of the cancels and undos that this pass has yet to reach."""
        self.unfinished: set[str] = set()
        self.exists = False
        for path, saved in (checkpoints or {}).items():
            if saved.kind in _KINDS:
                self.exists = True
                self._read(path, saved)

    def _read(self, path: str, saved: Saved) -> None:
        call, scope = paths.call_of(path), paths.scope_of(path)
        if path.endswith(paths.FAILED):
            self.failures[call] = saved
        elif path.endswith(paths.RAISED):
            self.raised[call] = json.loads(saved.value)
            if saved.kind == Kind.CANCELLED:
                self.ahead[scope].add(path)
        else:
            record = Unwinding(path, **json.loads(saved.value))
            self.ahead[scope].add(path)
            if not record.outcome:
                self.unfinished.add(path)
            if record.error is None:
                self.undos[call] = record
                return
            self.sagas[path] = record
            # A step may move to another block, so it marks one only if there is nothing else.
            marks = [each for each, kind in record.calls.items() if kind not in READ_ONLY]
            for each in marks or record.calls:
                self.sagas_of[each].append(record)

    def has_exception_at(self, path: str) -> bool:
        return path in self.failures or path in self.raised

    def is_taken_back(self, path: str) -> bool:
        """Whether the code has begun to undo that call, or a batch around it."""
        around = (item[: item.rindex("[")] for item in paths.items_around(path))
        return any(each in self.undos or each in self.sagas_of for each in (path, *around))
