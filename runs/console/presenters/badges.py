"""The colour of each word that names a state. Red is for errors alone."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from runs.models import Run
from runs.models.states import State, in_words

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


def state_tone(state: str, ending: str) -> str:
    """An ending that somebody chose is no error, though its stored state is that of one."""
    return "idle" if ending else tone(state)


class Badge(NamedTuple):
    phase: str
    """The run's state or, while it is running, a word such as "stalled" or "pausing"."""
    word: str
    tone: str


def counted(rows: Iterable[tuple[str, str, str, int]]) -> Counter[Badge]:
    """How many runs have each badge, from counts by state, ending and next action."""
    found: Counter[Badge] = Counter()
    for state, ending, next_action, count in rows:
        word = in_words(state, ending, next_action)
        found[Badge(state, word, state_tone(state, ending))] += count
    return found


def shown_state(run: Run, workers: Collection[str]) -> Badge:
    """`workers` are those alive. A run shows as pausing until it reaches a checkpoint."""
    if run.state == State.RUNNING:
        if run.stalled or run.worker not in workers:
            return Badge("stalled", "Stalled", "warn")
        if run.pause_asked:
            return Badge("pausing", "Pausing", "idle")
        if run.rolling_back:
            return Badge("rolling_back", "Rolling back", "busy")
        if run.cancel_note:
            return Badge("cancelling", "Cancelling", "busy")
    if run.ending and run.needs_person_since:  # It has left a write in doubt.
        return Badge(run.state, run.state_in_words, "warn")
    return Badge(run.state, run.state_in_words, state_tone(run.state, run.ending))
