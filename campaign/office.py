"""What the campaign's people are given to do, and what they say that they did.

It answers on the receiver's line, but no fault falls on it.
"""

import random
import threading
from collections import Counter

from campaign.checker.log import Log, Order
from campaign.fleet import Fleet
from campaign.plans import CHANGING, Plan
from campaign.terms import Window
from campaign.traps import Traps

SMALL_BATCH = 20
RUNS_FOR_A_DEPLOY = 2
"""Of each workflow that it changes."""
_ONLY_IN = {"payout": (Window.BEFORE_USE, Window.AFTER_USE), "trip": (Window.UNDONE,)}
"""The windows that a fault finds only while there are runs of these workflows."""


class Office:
    def __init__(self, plan: Plan, seed: int, log: Log, fleet: Fleet, traps: Traps) -> None:
        self.deeds = Counter[str]()
        self.stops = Counter[str]()
        """Those that a person has acted on, by cause."""
        self.is_calm = self.has_closed = self.writes_are_ahead = self.deploy_is_due = False
        self.whims = random.Random(seed).sample(plan.whims, len(plan.whims))
        self.whims_taken, self.progress = 0, 0.0
        self._plan, self._log, self._fleet, self._traps = plan, log, fleet, traps
        self._ordered = Counter[str]()
        self._seen: set[str] = set()
        self._lock = threading.Lock()

    def on_order(self, workflow: str) -> Order | None:
        plan, orders, earlier = self._plan, self._log.orders, self._ordered[workflow]
        if self.is_calm or not self._is_wanted(workflow):
            return None
        numbers = {
            "batch": SMALL_BATCH if self.writes_are_ahead else plan.batch_size,
            "letters": plan.replies_lost,
            "trip": earlier % 2,
            "dues": earlier,
            "survey": self._fleet.release,
        }
        self._ordered[workflow] += 1
        orders.append(Order(workflow, f"{workflow}-{len(orders)}", numbers.get(workflow, 0)))
        return orders[-1]

    def _is_wanted(self, workflow: str) -> bool:
        """Small runs cost most for each write, so they are ordered for what is to meet them."""
        if workflow == "batch" or not self._plan.small_runs:
            return True
        if self._whim_due and self._whim_due[1] == workflow:
            return True
        if workflow in CHANGING:
            deploys = self._fleet.release + self.deploy_is_due
            is_near = self.deploy_is_due or self._fleet.is_deploying
            return is_near and self._ordered[workflow] < deploys * RUNS_FOR_A_DEPLOY
        quota = self.progress * self._plan.small_runs * self._plan.open_runs[workflow]
        return self._ordered[workflow] <= quota or any(
            window in self._traps.armed for window in _ONLY_IN.get(workflow, ())
        )

    @property
    def _whim_due(self) -> tuple[str, str] | None:
        is_due = self.whims_taken < int(self.progress * len(self.whims))
        return self.whims[self.whims_taken] if is_due else None

    def on_calm(self) -> bool:
        return self.is_calm

    def on_whim(self) -> tuple[str, str] | None:
        """The one who asks has done with the last one, so nothing more comes of a calm."""
        self.has_closed = self.is_calm
        return None if self.has_closed else self._whim_due

    def on_whim_taken(self) -> None:
        self.whims_taken += 1

    def on_end_worker(self, pid: int) -> None:
        self._fleet.end(pid)

    def on_did(self, deed: str, run_id: str) -> None:
        with self._lock:
            self.deeds[deed] += 1
            if run_id:
                self._log.accepted[run_id] += 1

    def on_attended(self, stop: str, order: str, cause: str, sender: int) -> None:
        with self._lock:
            if stop not in self._seen:
                self._seen.add(stop)
                self._log.attended.add(order)
                route = f" ({self._fleet.routes[sender]})" if sender else ""
                self.stops[cause + route] += 1

    def on_agreed(self, to: str, about: str, token: str) -> None:
        """A person has accepted what a preview or a request said."""
        with self._lock:
            self._log.agreed[to, about].add(token)
