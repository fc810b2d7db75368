"""The head of a run's page: where it stands, its actions by tier, and its raw data."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ledger.common.text import clean
from runs.console.presenters.badges import shown_state
from runs.console.redirects import action_url
from runs.handoff.caveats import Caveats
from runs.models import Run
from runs.models.causes import Cause, NextAction
from runs.models.states import Ending, State
from runs.recovery import advice
from runs.recovery.facts import Facts
from runs.recovery.options import WHO, Option
from runs.serialization.plain import readable

_SAYINGS = {
    "queued": ("Waiting for a worker", "The next free worker takes it."),
    "running": ("A worker is advancing it", ""),
    "rolling_back": ("Its writes are being undone", "The newest goes first."),
    "cancelling": ("It is being cancelled", "The call under way is finished first."),
    "pausing": ("It stops at the next checkpoint", "The call under way is finished first."),
    "stalled": (
        "Its worker has died or stopped answering",
        "Recorded work is safe. A living worker takes it over from the last safe checkpoint.",
    ),
    "paused": ("A person paused it at a checkpoint", "Nothing moves until it is resumed."),
}
_ENDINGS: dict[str, str] = {
    State.COMPLETED: "All its work is done",
    State.RECOVERED: "All its work is done, after an interruption",
    State.PARTIAL_COMPLETE: "It ended with some work left out",
    State.FAILED_CLOSED: "It was stopped for good",
}
LEADING = 3
TIER_NAMES = {1: "Safe", 2: "Needs judgement", 3: "Needs approval"}
MAX_READ, MAX_SHOWN = 200_000, 10_000


@dataclass(frozen=True)
class Standing:
    phase: str
    word: str
    tone: str
    heading: str
    text: str


def standing(run: Run, workers: Collection[str], caveats: Caveats | None = None) -> Standing:
    badge = shown_state(run, workers)
    if run.ended_at:
        doubt = " A write may have happened: settle it below." if run.needs_person_since else ""
        return Standing(*badge, _ending(run, caveats or Caveats(run)), run.summary + doubt)
    if badge.phase in _SAYINGS:
        return Standing(*badge, *_SAYINGS[badge.phase])
    if run.state == State.AWAITING_APPROVAL and run.cause != Cause.REVIEW:
        return Standing(*badge, "Waiting for a reviewer's approval", "")
    if run.state == State.PARTIAL_COMPLETE:
        return Standing(*badge, "It did all it could: only failed items remain", "")
    return Standing(*badge, Cause(run.cause).label if run.cause else badge.word, "")


def _ending(run: Run, caveats: Caveats) -> str:
    if caveats.is_restarted:
        return "It was restarted as a new run"
    if run.rolling_back and run.next_action:  # A write is still in place.
        is_whole = run.ending == Ending.ROLLED_BACK
        return "It was rolled back in part" if is_whole else "Its rollback was cut short"
    if run.ending:
        return f"It was {run.state_in_words.lower()}"
    words = {each.word for each in caveats.of_run()}
    if run.state in (State.COMPLETED, State.RECOVERED):
        if "Partly undone" in words:
            return "It finished, but part of its work was undone since"
        if "Stale" in words:
            return "It finished, from a source that has changed"
        if run.continued_as:
            return "This turn is done, and the work went on in the next"
    return _ENDINGS[run.state]


@dataclass(frozen=True)
class NextStep:
    name: str
    advice: str
    url: str
    """Of the recommended action, for the stops that it is recommended for."""
    repeats_button: bool = False
    """The advice says no more than to press it."""


def next_step(run: Run, facts: Facts, options: dict[str, Option]) -> NextStep:
    """The next action in words. They never contradict the button beside them."""
    said = advice.in_words(facts, options)
    kind = NextAction.NEEDS_APPROVAL if facts.requests else run.next_action
    if run.ending and not (facts.happened or facts.unknown or facts.below):
        kind = ""  # It was stopped on purpose, and has left nothing behind to fix.
    name = str(NextAction(kind).label) if kind else ""
    if not (best := next((each for each in options.values() if each.recommended), None)):
        return NextStep(name, said, "")
    agrees: dict[str, bool] = {
        NextAction.SAFE_TO_RETRY: best.tier == 1,
        NextAction.NEEDS_APPROVAL: best.tier == 3,
        NextAction.SOURCE_CHANGED: best.name == "refresh",
    }
    url = action_url(run, best.name, cause=advice.narrowed_to(facts))
    is_bare = said == f"Choose “{best.label}”."
    return NextStep(name if agrees.get(kind) else best.label, said, url, is_bare)


@dataclass(frozen=True)
class Tier:
    number: int
    name: str
    who: str
    available: list[Option]
    unavailable: list[Option]


def leading(run: Run, options: dict[str, Option], remedies: Iterable[str]) -> list[Option]:
    """The one to three actions that fit where the run stands. The page folds the others."""
    available = [name for name, option in options.items() if option.available]
    names = [name for name in available if options[name].recommended] + list(remedies)
    if len(available) <= LEADING:
        names += available
    elif not (names or run.needs_person_since):
        names = ["restart"] if run.ended_at else ["pause"]
    return [options[name] for name in dict.fromkeys(names) if name in available][:LEADING]


def tiers(options: dict[str, Option], shown: Collection[Option]) -> list[Tier]:
    """The actions that are not `shown` already."""
    ordered = [option for option in options.values() if option not in shown]
    return [
        Tier(
            number,
            name,
            WHO[number],
            [option for option in ordered if option.tier == number and option.available],
            [option for option in ordered if option.tier == number and not option.available],
        )
        for number, name in TIER_NAMES.items()
    ]


def raw_data(run: Run) -> dict[str, str]:
    return {"input": _pretty(run.input), "result": _pretty(run.result)}


def _pretty(stored: str) -> str:
    if len(stored) > MAX_READ:
        return f"{len(stored):,} characters: too long to show. The JSON hand-off has it."
    if not stored:
        return ""
    return clean(json.dumps(readable(stored), indent=2, ensure_ascii=False), MAX_SHOWN)
