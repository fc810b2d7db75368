"""Lays a run's history out as lanes of bars and marks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from runs.pages.run.scale import Scale
from runs.pages.times import duration

LANE, FOOT = 44, 26
# Per cent of the width: the margin for a mark at either end, and the least that can be seen.
MARGIN, THINNEST, LABEL_ROOM = 1.0, 0.35, 22.0


@dataclass(frozen=True)
class Shape:
    """A bar or, without an end, a mark."""

    start: float
    end: float | None
    tone: str
    word: str
    title: str


@dataclass
class Lane:
    label: str
    shapes: list[Shape] = field(default_factory=list)


def draw(lanes: list[Lane], busy: list[tuple[float, float]]) -> dict[str, Any]:
    lanes = [lane for lane in lanes if lane.shapes]
    shapes = [shape for lane in lanes for shape in lane.shapes]
    scale = Scale((t for s in shapes for t in (s.start, s.end) if t is not None), busy)
    return {
        "height": len(lanes) * LANE + FOOT,
        "foot": len(lanes) * LANE,
        "lanes": [
            {
                "label": lane.label,
                "top": n * LANE,
                "shapes": [_placed(s, scale) for s in lane.shapes],
            }
            for n, lane in enumerate(lanes)
        ],
        "folds": list(_folds(scale)),
        "legend": list(dict.fromkeys((shape.tone, shape.word) for shape in shapes if shape.word)),
    }


def _x(position: float) -> float:
    return MARGIN + position * (100 - 2 * MARGIN) / 100


def _placed(shape: Shape, scale: Scale) -> dict[str, str]:
    left = _x(scale(shape.start))
    width = "" if shape.end is None else f"{max(_x(scale(shape.end)) - left, THINNEST):.2f}"
    return {"x": f"{left:.2f}", "width": width, "tone": shape.tone, "title": shape.title}


def _folds(scale: Scale) -> Iterator[dict[str, Any]]:
    labelled = -LABEL_ROOM
    for fold in scale.folds:
        left, right = _x(fold.left), _x(fold.left + fold.width)
        middle = (left + right) / 2
        if has_room := middle - labelled >= LABEL_ROOM:
            labelled = middle
        yield {
            "x": f"{left:.2f}",
            "width": f"{right - left:.2f}",
            "middle": f"{middle:.2f}",
            "length": duration(fold.seconds),
            "labelled": has_room,
        }
