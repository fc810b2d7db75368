"""What came of a campaign, or of several parts together, and its report."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

SHOWN = 30


@dataclass
class Outcome:
    seeds: list[int]
    seconds: float
    tables: dict[str, dict[str, int]]
    breaches: list[str]
    shortfalls: list[str]
    """Why it proves less than it set out to."""

    @property
    def passed(self) -> bool:
        return not (self.breaches or self.shortfalls)

    def headline(self) -> str:
        faults, effects = self.tables["Faults by kind"].values(), self.tables["Work"]["effects"]
        return (
            f"Seed{'s' * (len(self.seeds) > 1)} {', '.join(map(str, self.seeds))}: "
            f"{sum(faults):,} faults over {effects:,} effects in {self.seconds:,.0f} s. "
            f"{'Passed' if self.passed else 'FAILED'}: {len(self.breaches):,} breaches."
        )

    def report(self) -> str:
        lines = []
        for title, rows in self.tables.items():
            lines += [title, *(f"{count:>9,}  {name}" for name, count in rows.items()), ""]
        return "\n".join([*lines, *self.breaches[:SHOWN], *self.shortfalls, self.headline()])


def total(parts: Sequence[Outcome]) -> Outcome:
    tables = defaultdict[str, Counter[str]](Counter)
    for part in parts:
        for title, rows in part.tables.items():
            tables[title].update(rows)
    return Outcome(
        sorted(seed for part in parts for seed in part.seeds),
        sum(part.seconds for part in parts),
        {title: dict(rows) for title, rows in tables.items()},
        [line for part in parts for line in part.breaches],
        [line for part in parts for line in part.shortfalls],
    )
