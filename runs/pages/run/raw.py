"""A run's input and result, as JSON for an engineer."""

import json

from ledger.text import clean
from runs.models import Run
from runs.values.plain import readable

MAX_READ, MAX_SHOWN = 200_000, 10_000


def of(run: Run) -> dict[str, str]:
    return {"input": _pretty(run.input), "result": _pretty(run.result)}


def _pretty(stored: str) -> str:
    if len(stored) > MAX_READ:
        return f"{len(stored):,} characters: too long to show. The JSON hand-off has it."
    if not stored:
        return ""
    return clean(json.dumps(readable(stored), indent=2, ensure_ascii=False), MAX_SHOWN)
