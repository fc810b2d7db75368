"""What is measured, and the target that each figure is held to."""

from collections.abc import Callable
from typing import NamedTuple

US = "Runs Console"

# By case, then by contestant: the engine's module, its function, and the arguments.
CASES = {
    "steps": {
        US: ("ours", "steps", 5000),
        f"{US}, effects": ("ours", "effects", 3000),
        "bare insert": ("bare", "steps", 5000),
        "DBOS": ("dbos", "steps", 2000),
        "LangGraph": ("langgraph", "steps", 1000),
        "Temporal": ("temporal", "steps", 40),
    },
    "items": {
        US: ("ours", "items", 4000),
        "DBOS, one loop": ("dbos", "steps", 2000),
        "DBOS, gathered": ("dbos", "items_gathered", 1600),
        "DBOS, 8 children": ("dbos", "items_in_children", 2000),
        "DBOS, queued": ("dbos", "items_queued", 300),
        "LangGraph": ("langgraph", "items", 1000),
        "Temporal": ("temporal", "items", 160),
    },
    "runs": {
        US: ("ours", "short_runs", 1000),
        f"{US}, beside sleepers": ("ours", "short_runs_beside_sleepers", 1000, 100_000),
        "DBOS, 8 at once": ("dbos", "short_runs", 400, 8),
        "DBOS, no limit": ("dbos", "short_runs", 400, 0),
        "LangGraph, no queue": ("langgraph", "short_runs", 300),
        "Temporal": ("temporal", "short_runs", 60),
    },
    "latency": {US: ("ours", "latency", 15)},
    "resume": {US: ("ours", "resume", 10_000), "DBOS": ("dbos", "resume", 10_000)},
    "scale": {
        "10,000 items": ("ours", "large_batch", 10_000),
        "100,000 items": ("ours", "large_batch", 100_000),
    },
    "workers": {
        "1 worker": ("ours", "waiting_steps", 48, 1),
        "4 workers": ("ours", "waiting_steps", 48, 4),
    },
}
UNITS = {
    "steps": "steps/s in one run",
    "items": "items/s, 8 at a time",
    "runs": "3-step runs/s through the queue",
    "latency": "to the next step, on an idle system",
    "resume": "ms to resume after 10,000 steps",
    "scale": "one effect an item",
    "workers": "steps/s, each waiting 50 ms",
}


class Target(NamedTuple):
    case: str
    what: str
    figure: Callable[[dict[str, float]], float]
    at_least: float | None = None
    under: float | None = None


def _best_dbos(medians):
    return max(value for name, value in medians.items() if name.startswith("DBOS"))


def _best_peer(medians):
    return max(value for name, value in medians.items() if not name.startswith(US))


def _growth(medians):
    return medians["100,000 items: ms an item"] / medians["10,000 items: ms an item"]


TARGETS = [
    Target("steps", "steps, to DBOS", lambda m: m[US] / m["DBOS"], at_least=3),
    Target("steps", "steps, to a bare insert", lambda m: m[US] / m["bare insert"]),
    Target("steps", "effects, to DBOS's steps", lambda m: m[f"{US}, effects"] / m["DBOS"], 1.5),
    Target("items", "items, to DBOS's best", lambda m: m[US] / _best_dbos(m), at_least=2.5),
    Target("runs", "short runs, to the best peer", lambda m: m[US] / _best_peer(m), at_least=2),
    Target(
        "runs", "time beside sleepers", lambda m: m[US] / m[f"{US}, beside sleepers"], under=1.1
    ),
    Target("latency", "ms, the slowest of the three", lambda m: max(m.values()), under=50),
    Target("resume", "speed of a resume, to DBOS", lambda m: m["DBOS"] / m[US], at_least=5),
    Target("scale", "time an item, 100,000 to 10,000", _growth, under=1.2),
    Target("scale", "peak MB", lambda m: m["100,000 items: peak MB"], under=300),
    Target("workers", "4 workers, to 1", lambda m: m["4 workers"] / m["1 worker"], at_least=3.5),
]
