"""Start, follow and recover runs from Python. Import it once Django is set up."""

from ledger.errors import Invalid, NotAllowed, NotFound, Refused
from runs.client.commands import decide, preview, recover, signal, start
from runs.client.queries import approval, approvals, show
from runs.client.queries import list_runs as list  # noqa: A004
from runs.client.records import effects, events, ledger, steps
from runs.client.results import NoResult, result, wait
from runs.client.streams import stream

__all__ = [
    "Invalid",
    "NoResult",
    "NotAllowed",
    "NotFound",
    "Refused",
    "approval",
    "approvals",
    "decide",
    "effects",
    "events",
    "ledger",
    "list",
    "preview",
    "recover",
    "result",
    "show",
    "signal",
    "start",
    "steps",
    "stream",
    "wait",
]
