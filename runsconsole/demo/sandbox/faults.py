"""The faults that can be switched on in a sandbox service."""

from dataclasses import dataclass, field
from enum import StrEnum


class Fault(StrEnum):
    LOSE_REPLY = "lose_reply"
    """Commit, then hang up."""
    DROP_REQUEST = "drop_request"
    """Hang up without committing."""
    COMMIT_LATE = "commit_late"
    """Hang up, and commit `seconds` later."""
    HOLD = "hold"
    """Commit, and keep the reply back until released."""
    REFUSE = "refuse"
    """Answer 422 without committing."""
    LATENCY = "latency"
    """Wait `seconds`, then go on."""
    LOOKUP_DOWN = "lookup_down"
    """Answer lookups with 503."""


@dataclass
class Switch:
    """An armed fault. A subject is what a request is about, such as an invoice number."""

    fault: Fault
    subjects: frozenset[str]
    every: int
    once: bool
    seconds: float
    _seen: int = 0
    _hit: set[str] = field(default_factory=set)

    def fires_for(self, subject: str) -> bool:
        if self.subjects and subject not in self.subjects:
            return False
        # With subjects, `once` means once for each of them.
        if self.once and (subject in self._hit if self.subjects else self._hit):
            return False
        self._seen += 1
        if self._seen % self.every:
            return False
        self._hit.add(subject)
        return True
