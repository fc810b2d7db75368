"""Maps time to a chart's width, folding long stretches in which nothing was done."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

SHORTEST_FOLD = 10.0
FOLD_WIDTH, ALL_FOLDS = 12.0, 50.0


@dataclass(frozen=True)
class Fold:
    left: float
    width: float
    seconds: float


class Scale:
    """Times are seconds, and positions are per cent of the width."""

    def __init__(self, moments: Iterable[float], busy: list[tuple[float, float]]) -> None:
        self.times = sorted({*moments, *(time for span in busy for time in span)})
        gaps = list(pairwise(self.times))
        worked = _covered(gaps, busy)
        lengths = [end - start for start, end in gaps]
        work = sum(length for length, is_work in zip(lengths, worked, strict=True) if is_work)
        folded = [
            not is_work and length > max(SHORTEST_FOLD, work / 4)
            for length, is_work in zip(lengths, worked, strict=True)
        ]
        kept = sum(length for length, fold in zip(lengths, folded, strict=True) if not fold)
        count = sum(folded)
        each = min(FOLD_WIDTH, ALL_FOLDS / count) if count and kept else 100 / max(count, 1)
        widths = [
            each if fold else length / kept * (100 - each * count)
            for length, fold in zip(lengths, folded, strict=True)
        ]
        self.lefts = [0.0, *accumulate(widths)]
        self.folds = [
            Fold(self.lefts[n], widths[n], lengths[n]) for n, fold in enumerate(folded) if fold
        ]

    def __call__(self, time: float) -> float:
        n = bisect_right(self.times, time) - 1
        if n < 0 or n >= len(self.times) - 1:
            return 0.0 if n < 0 else self.lefts[-1]
        share = (time - self.times[n]) / (self.times[n + 1] - self.times[n])
        return self.lefts[n] + share * (self.lefts[n + 1] - self.lefts[n])


def _covered(gaps: list[tuple[float, float]], busy: list[tuple[float, float]]) -> list[bool]:
    spans, until, covered = sorted(busy, reverse=True), float("-inf"), []
    for start, end in gaps:
        while spans and spans[-1][0] <= start:
            until = max(until, spans.pop()[1])
        covered.append(until >= end)
    return covered
