"""What a workflow says of itself: its published values, and its progress."""

from typing import Any

from ledger.models import Checkpoint
from runs.handoff.schema import ProgressView
from runs.models import Run
from runs.models.states import State
from runs.serialization.plain import readable

MAX_PUBLISHED = 1000


def published(run: Run, limit: int = MAX_PUBLISHED) -> dict[str, Any]:
    """By name. Until a new turn's first pass is over, the turn before fills in."""
    ledgers = [run.ledger_id]
    if run.continues and run.fence <= 1 and run.state in (State.QUEUED, State.RUNNING):
        ledgers[:0] = Run.objects.filter(pk=run.continues).values_list("ledger", flat=True)
    found: dict[str, str] = {}
    for ledger in ledgers:
        latest = Checkpoint.objects.of(ledger).published().order_by("-seq")
        found.update(latest.values_list("arguments", "value")[:limit])
    return {name: readable(found[name]) for name in sorted(found)}


def progress(run: Run) -> ProgressView | None:
    if not (said := run.progress):
        return None
    return {"done": said["done"], "total": said["total"], "note": said["note"]}


def in_words(said: ProgressView) -> str:
    def figure(number: float) -> str:
        return f"{number:,.2f}".rstrip("0").removesuffix(".")

    total = "" if said["total"] is None else f" of {figure(said['total'])}"
    return f"{figure(said['done'])}{total}{', ' if said['note'] else ''}{said['note']}"
