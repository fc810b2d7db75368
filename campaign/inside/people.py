"""Those who start runs, and the loop in which operators and reviewers look at what waits."""

import random
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from typing import Any

from django.contrib.auth import get_user_model
from django.db import connection

from approvals.roles import grant
from campaign.inside import sabotage
from campaign.inside.desk import OUTAGES, Desk, tell
from campaign.inside.inbox import Operator
from runs.models import Run
from runs.models.states import MOVING
from runs.registry import catalog
from runs.starting import start

LONGEST_SHIFT = 3600
PAUSE = 0.4


def main(seed: int, open_runs: dict[str, int], wait: bool, without: str) -> None:
    catalog.load()
    sabotage.take_out(without)
    operators, reviewers = _staff("operator"), _staff("reviewer")
    desks = [Desk(random.Random(f"{seed}/{n}"), operators, reviewers) for n in range(4)]
    clerk = _Clerk(open_runs, operators[0])

    def unless_waiting(job: Callable[[], None]) -> Callable[[], None]:
        return lambda: job() if not wait or tell("calm") else None

    for job in (Operator(desks[0]).work, desks[1].let_runs_go_on, desks[2].review, desks[3].meddle):
        threading.Thread(target=_shift, args=[unless_waiting(job)], daemon=True).start()
    _shift(clerk.start_runs)


def _staff(role: str) -> list[Any]:
    users = [get_user_model().objects.create_user(f"{role}-{n}") for n in (1, 2)]
    for user in users:
        grant(user, role)
    return users


def _shift(job: Callable[[], None]) -> None:
    limit = time.monotonic() + LONGEST_SHIFT
    while time.monotonic() < limit:
        try:
            job()
        except OUTAGES:
            connection.close()
        except Exception:
            traceback.print_exc()
            tell("did", "met an error", "")
        time.sleep(PAUSE)


class _Clerk:
    def __init__(self, open_runs: dict[str, int], user: Any) -> None:
        self.wanted, self.user = open_runs, user
        self.order: list[Any] | None = None

    def start_runs(self) -> None:
        self._start()  # The database may have failed during the last one.
        runs = list(Run.objects.filter(ended_at=None).values_list("workflow", "state"))
        going = Counter(workflow.split()[0] for workflow, _ in runs)
        # Most writes come from batches, so a few more take the place of those that have stopped.
        stopped = sum(each == "batch" and state not in MOVING for each, state in runs)
        going["batch"] -= min(stopped, 2 * self.wanted.get("batch", 0))
        for workflow in (Counter(self.wanted) - going).elements():
            self.order = tell("order", workflow)
            self._start()

    def _start(self) -> None:
        if self.order:
            workflow, name, number = self.order
            workflow = f"survey {number}" if workflow == "survey" else workflow
            start(workflow, {"name": name, "number": number}, key=name, user=self.user)
            self.order = None
