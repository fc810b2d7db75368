"""Chooses the invoices that things go wrong with, and arms the sandbox for them."""

from dataclasses import dataclass

from runsconsole.demo.posting.accounts import accounts
from runsconsole.demo.sandbox.faults import Fault

# Slow enough to follow, however long the file is.
_WATCHABLE_SECONDS = 40
_MAX_LATENCY = 0.12


@dataclass(frozen=True)
class Mishaps:
    """Invoice numbers. A file with too few invoices to post has fewer mishaps."""

    kill: str = ""
    lost_reply: str = ""
    unknown: str = ""


def choose(numbers: list[str], *, with_unknown: bool) -> Mishaps:
    """Spread them over the invoices that are still to be posted."""
    left = list(numbers)
    unknown = left.pop(len(left) * 4 // 5) if left and with_unknown else ""
    kill = left.pop(len(left) // 3) if left else ""
    return Mishaps(kill, left[len(left) * 3 // 5] if left else "", unknown)


def arm(mishaps: Mishaps) -> None:
    service = accounts()
    service.clear()
    if mishaps.kill:
        service.arm(Fault.HOLD, mishaps.kill)
    if mishaps.lost_reply:
        service.arm(Fault.LOSE_REPLY, mishaps.lost_reply)
    if mishaps.unknown:
        # The run sees a reply go missing, as with LOSE_REPLY. But this time nothing was saved,
        # so the repeat that the story ends with is the invoice's only posting.
        service.arm(Fault.DROP_REQUEST, mishaps.unknown)
        keep_lookup_down(mishaps.unknown)


def keep_lookup_down(number: str) -> None:
    accounts().arm(Fault.LOOKUP_DOWN, number, once=False)


def slow_down(count: int) -> None:
    seconds = min(_MAX_LATENCY, _WATCHABLE_SECONDS / max(count, 1))
    accounts().arm(Fault.LATENCY, once=False, seconds=seconds)
