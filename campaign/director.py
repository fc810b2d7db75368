"""One campaign: deal the faults as the work goes on, let every run end, and check."""

import os
import signal
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack

import psycopg

from campaign.checker import check
from campaign.checker.log import Order
from campaign.faults import Faults
from campaign.outcome import Outcome
from campaign.plans import Plan
from campaign.receiver import Receiver
from campaign.stage import TEMPLATE, Stage
from campaign.traps import Traps

SECONDS_TO_FINISH = 120


def run(stage: Stage, plan: Plan, seed: int, say: Callable[[str], None] = str) -> Outcome:
    return _Campaign(stage, plan, seed, say).run()


class _Campaign:
    def __init__(self, stage: Stage, plan: Plan, seed: int, say: Callable[[str], None]) -> None:
        self.stage, self.plan, self.seed, self.say = stage, plan, seed, say
        self.database = f"campaign_{uuid.uuid4().hex}"
        self.faults = Faults(stage, self.database, plan.workers)
        self.traps = Traps(self.faults.prepare)
        self.receiver = Receiver(self.traps, self._next_order)
        self.url = stage.postgres.database_url(self.database)

    def run(self) -> Outcome:
        stage, plan = self.stage, self.plan
        with ExitStack() as stack:
            stack.callback(self.receiver.close)
            stack.callback(self.faults.close)
            stack.callback(self.traps.disarm)
            stage.fork("nothing")  # It answers once it has migrated the template.
            stage.postgres.create_database(self.database, template=TEMPLATE)
            began = time.monotonic()
            self.faults.start_workers(receiver=self.receiver.port, without=plan.without)
            people = stage.fork(
                "people",
                database=self.database,
                port=stage.postgres.port,
                broker=stage.redis.port,
                receiver=self.receiver.port,
                seed=self.seed,
                open_runs=plan.open_runs,
                wait=plan.people_wait,
            )
            stack.callback(os.kill, people, signal.SIGKILL)
            self._deal()
            self._let_runs_end()
            gone = self.faults.count_ended()
            seconds = time.monotonic() - began
        with psycopg.connect(self.url) as db:
            verdict = check(db, self.receiver.log)
        fallen, deeds = Counter(self.traps.fallen), self.receiver.deeds
        return Outcome(plan, self.seed, seconds, fallen, deeds, verdict, gone)

    def _next_order(self, workflow: str) -> Order | None:
        if self.receiver.is_calm:
            return None
        orders, plan = self.receiver.log.orders, self.plan
        count = {"batch": plan.batch_size, "letters": plan.replies_lost}.get(workflow, 0)
        orders.append(Order(workflow, f"{workflow}-{len(orders)}", count))
        return orders[-1]

    def _deal(self) -> None:
        """In step with the writes, so that the faults are spread over all of them."""
        deck, dealt = self.plan.deck(self.seed), 0
        began = said_at = time.monotonic()
        while (now := time.monotonic()) < began + self.plan.seconds:
            done, fallen = self.receiver.effects / self.plan.effects, self.traps.fallen.total()
            if done >= 1 and fallen == len(deck):
                break
            if dealt < min(done, 1) * len(deck):
                self.traps.arm(*deck[dealt])
                dealt += 1
            if now > said_at + 15:
                self.say(f"{now - began:.0f} s: {self.receiver.effects:,} writes, {fallen} faults")
                said_at = now
            self.faults.replace_killed()
            time.sleep(0.1)
        self.traps.disarm()
        self.faults.wait_until_mended()
        self.receiver.is_calm = True

    def _let_runs_end(self) -> None:
        limit = time.monotonic() + SECONDS_TO_FINISH
        with psycopg.connect(self.url, autocommit=True) as db:
            while time.monotonic() < limit:
                time.sleep(0.25)
                self.faults.replace_killed()
                ended = db.execute("SELECT count(ended_at) FROM runsconsole_run").fetchone()
                if ended == (len(self.receiver.log.orders),):
                    return
