"""The resume report: what a pass reused, checked again and redid."""

import threading
from collections import Counter, defaultdict
from typing import Literal

from ledger import clock
from ledger.models import Resume
from ledger.text import clean
from runs.models import Run

Heading = Literal["reused", "rechecked", "redone"]
HEADINGS: tuple[Heading, ...] = ("reused", "rechecked", "redone")
EXAMPLES = 50


class Report:
    def __init__(self) -> None:
        self.at = clock.now()
        self.counts: Counter[str] = Counter()
        self.examples: defaultdict[str, list[list[str]]] = defaultdict(list)
        self._lock = threading.Lock()

    def note(self, heading: Heading, what: object, why: str = "", count: int = 1) -> None:
        with self._lock:
            self.counts[heading] += count
            if len(self.examples[heading]) < EXAMPLES:
                self.examples[heading].append([clean(what, 300), clean(why, 300)])

    def save(self, run: Run) -> None:
        with self._lock:
            counts = {heading: self.counts[heading] for heading in HEADINGS}
            examples = {heading: list(self.examples[heading]) for heading in HEADINGS}
        row = Resume(
            ledger_id=run.ledger_id,
            fence=run.fence,
            at=self.at,
            worker=run.worker,
            counts=counts,
            examples=examples,
        )
        Resume.objects.bulk_create(
            [row],
            update_conflicts=True,
            unique_fields=["ledger", "fence"],
            update_fields=["counts", "examples"],
        )
