"""What came of a campaign, and its report."""

from collections import Counter
from dataclasses import dataclass

from campaign.checker import Verdict
from campaign.plans import Plan
from campaign.terms import Window

SHOWN = 30


@dataclass
class Outcome:
    plan: Plan
    seed: int
    seconds: float
    fallen: Counter[tuple[str, Window]]
    deeds: Counter[str]
    verdict: Verdict
    workers_gone: int

    def faults(self, of: str) -> int:
        """Of one kind, or in one window."""
        return sum(count for card, count in self.fallen.items() if of in card)

    @property
    def shortfalls(self) -> list[str]:
        """Why it proves less than it set out to."""
        missed = Counter(self.plan.deck(self.seed)) - self.fallen
        lines = [f"Never fell: {kind}, {window}." for kind, window in missed]
        if self.verdict.figures["effects"] < self.plan.effects:
            lines.append(f"Time ran out before {self.plan.effects:,} effects.")
        if self.workers_gone:
            lines.append(f"Workers that ended of their own accord: {self.workers_gone}.")
        return lines

    @property
    def passed(self) -> bool:
        return not (self.verdict.breaches or self.shortfalls)

    def report(self) -> str:
        freezes = self.fallen["frozen past the lease", Window.IN_EFFECT]
        tables = {
            "Faults by kind": {kind: self.faults(kind) for kind in self.plan.faults},
            "Faults by window": {
                **{window.value: self.faults(window) for window in Window},
                "(frozen inside an effect)": freezes,
            },
            "People": dict(sorted(self.deeds.items())),
            "Work": self.verdict.figures,
        }
        lines = [f"Seed {self.seed}: {self.fallen.total():,} faults in {self.seconds:.0f} s."]
        for title, rows in tables.items():
            lines += ["", title, *(f"{count:>9,}  {name}" for name, count in rows.items())]
        breaches = self.verdict.breaches
        lines += ["", *map(str, breaches[:SHOWN]), *self.shortfalls]
        lines.append(f"{'Passed' if self.passed else 'FAILED'}: {len(breaches):,} breaches.")
        return "\n".join(lines)
