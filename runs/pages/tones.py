"""The colour of each word that names a state. Red is for errors alone."""

from collections.abc import Collection

from runs.models import Run
from runs.states import State

_WORDS = {
    "good": "completed recovered happened approved used holds complete success alive done",
    "busy": "queued running retrying attempted in_flight released info",
    "warn": "blocked unknown stalled changed stale expired sent_back rejected warning",
    "review": "awaiting_approval",
    "part": "partial_complete partial skipped frozen",
    "bad": "failed failed_closed error",
}
TIERS = {1: "busy", 2: "warn", 3: "review"}
_TONES = {word: tone for tone, words in _WORDS.items() for word in words.split()}


def tone(word: str) -> str:
    return _TONES.get(word, "idle")


def shown_state(run: Run, workers: Collection[str]) -> tuple[str, str]:
    """The word and tone for a run, given the living workers. Asked is not done."""
    if run.state == State.RUNNING:
        if run.stalled or run.worker not in workers:
            return "Stalled", "warn"
        if run.pause_asked:
            return "Pausing", "idle"
        if run.rolling_back:
            return "Rolling back", "busy"
    return State(run.state).label, tone(run.state)
