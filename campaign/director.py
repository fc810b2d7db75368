"""One campaign: deal faults and deploys as the work goes on, let every run end, and check."""

import itertools
import math
import os
import signal
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack

import psycopg

from campaign import evidence
from campaign.checker import check
from campaign.checker.books import Books
from campaign.checker.log import Log
from campaign.faults import Faults
from campaign.fleet import Fleet
from campaign.office import Office
from campaign.outcome import Outcome
from campaign.plans import Plan
from campaign.receiver import Receiver
from campaign.stage import TEMPLATE, Stage
from campaign.terms import Window
from campaign.traps import Traps

SECONDS_TO_FINISH = 120
"""From the last write, once nothing more is dealt."""
SECONDS_BEFORE_A_DEPLOY = 1.0
"""In which runs of the workflows that it changes are started."""
WRITES_MAY_LEAD_BY = 0.15
"""As a share of the campaign. Beyond it, batches are small until the faults have caught up."""
_LEFT_TO_DO = """
    SELECT %s - count(*) FILTER (WHERE parent_id IS NULL AND restart_of_id IS NULL)
      + count(*) FILTER (WHERE ended_at IS NULL OR needs_person_since IS NOT NULL)
      + (SELECT count(*) FROM runsconsole_approval WHERE state = 'pending')
    FROM runsconsole_run
"""


def run(stage: Stage, plan: Plan, seed: int, say: Callable[[str], None] = str) -> Outcome:
    return _Campaign(stage, plan, seed, say).run()


class _Campaign:
    def __init__(self, stage: Stage, plan: Plan, seed: int, say: Callable[[str], None]) -> None:
        self.stage, self.plan, self.seed, self.say = stage, plan, seed, say
        self.database = f"campaign_{uuid.uuid4().hex}"
        self.url = stage.postgres.database_url(self.database)
        self.log, self.deck = Log(), plan.deck(seed)
        self.fleet = Fleet(stage, self.database, plan.routes)
        self.faults = Faults(stage, self.fleet, self.url, itertools.cycle(plan.linger).__next__)
        self.traps = Traps(self.faults.prepare)
        self.office = Office(plan, seed, self.log, self.fleet, self.traps)
        self.receiver = Receiver(self.log, self.traps, self.office)

    def run(self) -> Outcome:
        stage, plan = self.stage, self.plan
        with ExitStack() as stack:
            stack.callback(self.receiver.close)
            stack.callback(self.fleet.close)
            stack.callback(self.faults.wait_until_mended)
            stack.callback(self.traps.disarm)
            stage.fork("nothing")  # It answers once it has migrated the template.
            stage.postgres.create_database(self.database, template=TEMPLATE)
            began = time.monotonic()
            self.fleet.start(receiver=self.receiver.port, without=plan.without)
            people = stage.fork(
                "people",
                release=plan.deploys,  # The last one, which has every workflow.
                environment={"DATABASE_URL": self.url},
                broker=stage.redis.port,
                receiver=self.receiver.port,
                seed=self.seed,
                open_runs=plan.open_runs,
                wait=plan.people_wait,
                without=plan.without,
            )
            stack.callback(os.kill, people, signal.SIGKILL)
            self._deal()
            self._let_runs_end()
            seconds = time.monotonic() - began
        return self._check(seconds)

    def _deal(self) -> None:
        """In step with the writes, so that all is spread over all of them."""
        plan, fleet, office, dealt = self.plan, self.fleet, self.office, 0
        began = said_at = deploy_at = time.monotonic()
        while (now := time.monotonic()) < began + plan.seconds and self._not_yet_done():
            done, fallen = min(self.receiver.effects / plan.effects, 1), self.traps.fallen.total()
            if dealt < done * len(self.deck):
                self.traps.arm(*self.deck[dealt])
                dealt += 1
            office.progress = done
            office.deploy_is_due = fleet.release < done * plan.deploys and not fleet.is_deploying
            if not office.deploy_is_due:
                deploy_at = now + SECONDS_BEFORE_A_DEPLOY
            elif now >= deploy_at:
                fleet.release += 1
            slowest = fallen / len(self.deck) if self.deck else 1
            office.writes_are_ahead = done >= min(slowest + WRITES_MAY_LEAD_BY, 1)
            if now > said_at + 30:
                self.say(
                    f"{now - began:.0f} s: {self.receiver.effects:,} effects, {fallen} faults, "
                    f"{fleet.release} deploys, {office.whims_taken} whims"
                )
                said_at = now
            fleet.supervise()
            time.sleep(0.1)
        self.traps.disarm()
        while not self.faults.are_mended and time.monotonic() < now + SECONDS_TO_FINISH:
            fleet.supervise()
            time.sleep(0.1)
        office.is_calm = True

    def _not_yet_done(self) -> list[str]:
        plan, office = self.plan, self.office
        missed = Counter(self.deck) - self.traps.fallen
        lines = [f"Never fell: {kind}, {window}." for kind, window in missed]
        lines += [f"Never taken: {a} of a {w}." for a, w in office.whims[office.whims_taken :]]
        if self.receiver.effects < plan.effects:
            lines.append(f"Time ran out before {plan.effects:,} effects.")
        if self.fleet.release < plan.deploys or self.fleet.is_deploying:
            lines.append(f"Time ran out before {plan.deploys} deploys.")
        return lines

    def _let_runs_end(self) -> None:
        limit, effects = math.inf, -1
        with psycopg.connect(self.url, autocommit=True) as db:
            while time.monotonic() < limit:
                if effects < (effects := self.receiver.effects):
                    limit = time.monotonic() + SECONDS_TO_FINISH
                time.sleep(0.25)
                self.fleet.supervise()
                ordered = [len(self.log.orders)]
                if self.office.has_closed and db.execute(_LEFT_TO_DO, ordered).fetchone() == (0,):
                    return

    def _check(self, seconds: float) -> Outcome:
        with psycopg.connect(self.url) as db:
            books = Books(db)
            breaches, figures = check(books, self.log)
        shortfalls, office, fallen = self._not_yet_done(), self.office, self.traps.fallen
        if exits := self.fleet.unexplained_exits:
            shortfalls.append(f"Workers that ended of their own accord: {exits}.")
        if errors := office.deeds["met an error"]:
            shortfalls.append(f"Errors that people met: {errors}.")
        if breaches:
            (self.stage.site.folder / "evidence.txt").write_text(
                evidence.of(breaches, books, self.log)
            )
        by_kind, by_window = Counter[str](), Counter(dict.fromkeys(map(str, Window), 0))
        for (kind, window), count in fallen.items():
            by_kind[kind] += count
            by_window[window] += count
        tables = {
            "Faults by kind": {kind: by_kind[kind] for kind in self.plan.faults},
            "Faults by window": dict(by_window),
            "Work": {
                "deploys": self.fleet.release,
                "workers": len(self.fleet.routes),
                "workers that started in an outage": self.fleet.failed_starts,
                **figures,
            },
            "Stops that needed a person": dict(sorted(office.stops.items())),
            "What people did": dict(sorted(office.deeds.items())),
        }
        return Outcome([self.seed], seconds, tables, list(map(str, breaches)), shortfalls)
