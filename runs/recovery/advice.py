"""What to do next about a run: the action that can end its stop, and the same in words."""

from collections.abc import Mapping

from runs.models.causes import RESUMABLE, RETRYABLE, Cause
from runs.models.states import State
from runs.recovery.facts import Facts, Stopped, sure_pairs
from runs.recovery.options import Option

_OF_A_DOUBT = Cause.UNKNOWN_EFFECT.info.recommended
_FIRST = {
    "confirm_effect": "Check at the receiver",
    "change_rule": "Decide on a higher limit",
    "adopt": "Compare the call with the recorded write",
}
"""What comes before these actions, whatever the cause."""


def actions(facts: Facts) -> tuple[str, ...]:
    """The first of these that is legal is recommended."""
    if facts.requests:
        return ()  # Anything else would void the request, or change what it is about.
    if facts.state == State.PAUSED:
        return ("resume",)
    if lead := _lead(facts):
        return _for_stop(facts, lead)
    asked = any(each.asked for each in facts.stopped)
    return _OF_A_DOUBT if not asked and any(write.loose for write in facts.writes) else ()


def _lead(facts: Facts) -> Stopped | None:
    """While the run's own stop waits for a reviewer, nothing that is done for an item moves it."""
    held = any(each.asked and each.is_stuck and not each.scope for each in facts.stopped)
    return None if held else facts.lead


def _for_stop(facts: Facts, lead: Stopped) -> tuple[str, ...]:
    if lead.cause == Cause.CHILD_FAILED:
        return ()  # The remedy is the child's restart. Each action here gives its work up.
    if any(w.orphaned and w.key in lead.detail.get("doubts", ()) for w in facts.writes):
        return _OF_A_DOUBT
    if lead.cause != Cause.FOUND_BY_POSITION and sure_pairs([lead]):
        return ("adopt",)
    if lead.detail.get("displaced"):
        return ("repeat_effect",)
    if lead.detail.get("is_child"):
        # A replay hands a new input to an open child, but never starts one again.
        return ("replay",) if lead.detail.get("takes_input") else ("override",)
    names = (*Cause(lead.cause).info.recommended, "retry", "resume")
    return tuple(name for name in names if _is_about(facts, lead, name))


def _is_about(facts: Facts, lead: Stopped, name: str) -> bool:
    """An action may be legal for the sake of another stop, and do nothing for this one."""
    if name == "verify":
        return all(write.can_verify for write in facts.writes if write.path == lead.path)
    if name in ("retry", "resume"):
        return lead.cause in (RETRYABLE if name == "retry" else RESUMABLE)
    return name != "skip" or bool(lead.scope or lead.calls or lead.detail.get("has_default"))


def narrowed_to(facts: Facts) -> str:
    """The cause that the advice is for, if the run is stuck for others too."""
    lead = _lead(facts) if facts.state != State.PAUSED else None
    return lead.cause if lead and facts.stuck_on(set(Cause) - {lead.cause}) else ""


def in_words(facts: Facts, options: Mapping[str, Option]) -> str:
    """One sentence that names the recommended action. Empty if the run needs nobody."""
    lead, best = _lead(facts), next((each for each in options.values() if each.recommended), None)
    if best:
        info = Cause(lead.cause).info if lead and facts.state != State.PAUSED else None
        first = _FIRST.get(best.name) or (info.first if info else "")
        then = f"choose “{best.label}”" + (", which a reviewer approves" if best.tier == 3 else "")
        return f"{first}, then {then}." if first else f"{then[0].upper()}{then[1:]}."
    if facts.requests:
        return f"A reviewer decides the request “{facts.requests[0]}”."
    if lead:
        return f"{Cause(lead.cause).info.first or 'Read what stopped it, and choose an action'}."
    if facts.in_state("awaiting_approval") or any(each.asked for each in facts.stopped):
        return "A reviewer decides the open request."
    return ""
