"""A filter in words."""

from runs.causes import Cause
from runs.metrics import populations
from runs.searching.filters import ME, NEEDS, NOBODY, RunFilter
from runs.states import State

_PHRASES = {
    "q": "matching “{}”",
    "state": "state: {}",
    "workflow": "workflow: {}",
    "cause": "cause: {}",
    "subject": "about “{}”",
    "needs": "in need of {}",
    "owner": "owner: {}",
    "since": "started since {}",
    "until": "started until {}",
    "input": "input holds “{}”",
    "item": "with the item “{}”",
    "key": "with the key “{}”",
    "metric": "{}",
}
_VALUES = {
    "state": {state.value: state.label.lower() for state in State},
    "cause": {cause.value: cause.label.lower() for cause in Cause},
    "needs": NEEDS,
    "owner": {ME: "me", NOBODY: "nobody"},
}


def phrases(wanted: RunFilter) -> dict[str, str]:
    """One for each part that is given, by its name."""
    given = wanted.params() | (
        {"metric": populations.in_words(wanted.metric)} if wanted.metric else {}
    )
    return {
        name: _PHRASES[name].format(_VALUES.get(name, {}).get(value, value))
        for name, value in given.items()
    }


def in_words(wanted: RunFilter) -> str:
    said = [phrase for name, phrase in phrases(wanted).items() if getattr(wanted, name)]
    return "; ".join(["All runs", *said])
