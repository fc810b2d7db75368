"""A console with something of every kind in it, made by the real engine."""

import json
from contextlib import suppress

import pytest

from approvals.models import Approval, RoleGrant
from approvals.roles import grant
from ledger.common import clock
from ledger.models import Item
from runs import testing
from runs.access import tokens
from runs.bulk import confirmation, queue, selections
from runs.drills.history import keep
from runs.drills.kinds import ADVICE
from runs.drills.report import Report
from runs.engine import lease
from runs.lifecycle import ownership
from runs.lifecycle.signals import send_signal
from runs.models import Run, Worker
from runs.reconciliation import service as reconciling
from runs.recovery import decisions
from runs.schedules import service
from runs.starting import start
from runs.system import liveness
from tests.runs.console.run.scenes import client_of, url
from tests.runs.console.whole.flows import Flows
from tests.runs.engine.rules.stops import CAUSES, Stops
from tests.support.fixtures.engine import Killed
from tests.support.people import Phone

MARKUP = '"><img id=planted>'
ESCAPED = "&lt;img id=planted&gt;"


class World:
    """`runs`, `approvals`, `bulks` and `schedules` hold its parts by what they show."""

    def __init__(self, engine, mark=MARKUP, long_lives=None):
        self.engine, self.mark, self.flows = engine, mark, Flows(mark)
        self.operator = engine.user(f"night-operator{mark}", "operator")
        self.reviewer = engine.user(f"night-reviewer{mark}", "reviewer")
        self.guarded = engine.user(f"auditor{mark}", "viewer")
        Phone(self.guarded)
        self.small = self.flows.small()
        self.runs, self.approvals, self.bulks, self.schedules = {}, {}, {}, {}
        stops = Stops(engine, mark)
        self.runs |= {cause: stops.at(cause) for cause in CAUSES}
        self._long_ago()
        self._batches()
        self._requests()
        self._in_bulk()
        self._scheduled()
        self._drilled()
        self._reconciled()
        if long_lives:
            long_lives.add_runs(self)
        self._just_now()
        if long_lives:
            long_lives.hold_up()
        self.runs = {name: engine.reload(run) for name, run in self.runs.items()}

    def start(self, name, flow=None, given=None, goal="", **options):
        flow = flow or self.flows.named(name, self.small[name], budgets={f"tokens{self.mark}": 900})
        goal = f"{goal or 'Settle order ' + str(4700 + len(self.runs))}{self.mark}"
        key = f"{name}{self.mark}"
        self.runs[name] = start(flow, given, key=key, user=self.operator, goal=goal, **options)
        return self.runs[name]

    def play(self, *args, **options):
        return self.engine.settle(self.start(*args, **options))

    def invoices(self, name, *troubles, fine=2):
        kinds = [*[""] * fine, *(f"-{trouble}" for trouble in troubles)]
        numbers = [f"INV-{len(self.runs)}{n:02}{kind}{self.mark}" for n, kind in enumerate(kinds)]
        return self.start(name, self.flows.invoices, {"numbers": numbers}, "Post March invoices")

    def release(self, name):
        return self.play(name, self.flows.release, goal="Publish release 2.0")

    def decide(self, run, decision):
        asked = self.engine.pending(ledger=run.ledger_id)
        decision(asked.pk, self.reviewer, f"Mention the new export.{self.mark}")
        self.engine.settle(run)
        return asked

    def act(self, run, action):
        return self.engine.request(run, action, f"Checked with accounts.{self.mark}")

    def _long_ago(self):
        engine = self.engine
        self.approvals["expired"] = engine.pending(
            ledger=self.release("approval_expired").ledger_id
        )
        changed = [self.play(name) for name in ("changed_call", "changed_effect", "unreached")]
        self.play("timed_out")
        self.decide(self.release("drift"), decisions.send_back)
        self.flows.today += 2
        self.decide(self.runs["drift"], decisions.approve)
        for run in changed:
            send_signal(run.pk, "go", self.mark)
        testing.work()
        testing.skip_time(4 * 86400)
        self.start("crashed", auto="none")
        engine.crash("after_outcome")
        run = self.start("kills_worker")
        while engine.reload(run).state != "blocked":
            with suppress(Killed):
                engine.settle(run)
            Worker.objects.filter(name=liveness.worker_name()).update(dead_at=clock.now())
            liveness.forget()
        for name in (
            *("failed_closed", "signal", "child", "child_failed", "timer", "question", "error"),
            *("unavailable", "credential", "budget", "rejected", "lost_result"),
        ):
            self.play(name)

    def _batches(self):
        engine, m = self.engine, self.mark
        self.invoices("recovered")
        engine.crash("after_outcome")
        run = self.invoices("unknown_effect", "lost", "refused", "held", "wrong", fine=6)
        self.invoices("completed")
        self.invoices("held", "held")
        self.invoices("partial_complete", "wrong")
        self.invoices("breaker", *["wrong"] * 7)
        engine.settle(run)
        clock.move(7200)
        ownership.hand_over(run.pk, engine.operator, self.operator, f"Accounts open at eight.{m}")
        ownership.add_note(run.pk, self.operator, f"I have asked accounts about it.{m}")
        self.receipt = self.act(
            self.play("paused", self.flows.named("hold", self.small["signal"])), "pause"
        )
        in_turn = self.flows.named(
            "stock", lambda run: run.wait_for("go"), concurrency_key=lambda: m or "a"
        )
        self.play("ahead", in_turn)
        self.play("turn", in_turn)

    def _requests(self):
        engine = self.engine
        self.approvals["review"] = engine.pending(ledger=self.release("review").ledger_id)
        self.approvals["used"] = self.decide(run := self.release("approval"), decisions.approve)
        self.approvals["effect"] = engine.pending(ledger=run.ledger_id)
        self.decide(run := self.release("approval_rejected"), decisions.approve)
        self.approvals["rejected"] = self.decide(run, decisions.reject)
        run = engine.settle(self.invoices("asked", "lost"))
        self.approvals["action"] = self.act(run, "repeat_effect").approval
        run = self.play("agent", self.flows.agent, goal="Answer a complaint")
        client_of(self.operator).post(url("direct", run.pk), {"text": f"Be brief.{self.mark}"})
        self.approvals["tool"] = Approval.objects.get(ledger=run.ledger_id)

    def _in_bulk(self):
        for name, action, trouble in [
            ("finished", "skip", "held"),
            ("asked", "repeat_effect", "lost"),
        ]:
            runs = [self.invoices(f"bulk {name} {n}", trouble, fine=0) for n in "12"]
            self.engine.settle(runs[0])
            chosen = Run.objects.filter(pk__in=[run.pk for run in [*runs, self.runs["completed"]]])
            words = f"3 ticked runs{self.mark}"
            bulk = selections.of_runs(self.operator, action, chosen, words, back=url("runs"))
            queue.work_off(bulk)
            confirmation.confirm(bulk.pk, self.operator, [1, 2, 3], f"As agreed.{self.mark}")
            queue.work_off(bulk)
            self.bulks[name] = bulk

    def _scheduled(self):
        m, flow = self.mark, self.flows.invoices.name
        given = {
            "workflow": flow,
            "goal": f"Nightly{m}",
            "input": json.dumps({"numbers": [f"INV-1{m}"]}),
        }
        for name, cron in [("fired", "*/30 * * * *"), ("paused", "0 6 29 2 *")]:
            plan = service.Plan(name=f"{name} invoices{m}", cron=cron, **given)
            self.schedules[name] = service.add(plan, self.operator)
        service.pause(self.schedules["paused"].pk, self.operator)
        tokens.issue(self.operator, f"Nightly job{m}")
        testing.skip_time(1800)
        RoleGrant.objects.filter(user=self.operator).delete()  # so that one firing fails
        testing.skip_time(1800)
        grant(self.operator, "operator")

    def _drilled(self):
        m = self.mark
        report = Report(self.flows.invoices.name, sandbox=True, observed=True, sample=3, seed=1)
        report.find(next(iter(ADVICE)), f"Invoices[INV-1]/Post{m}", f"It arrived twice.{m}")
        report.leave_out(f"Report was not reached.{m}")
        report.note(f"Post has no lookup.{m}")
        self.drill = keep(report)

    def _reconciled(self):
        run = self.runs["unknown_effect"]
        items = Item.objects.filter(ledger=run.ledger_id)
        self.item = items.get(key__contains="lost").key
        self.flows.deleted.add(items.filter(state="completed").first().key)
        self.reconciliations = {"ended": reconciling.of_run(run, self.operator)}
        testing.work()

    def _in_a_long_step(self, run):
        """As a heartbeat and `progress` leave it."""
        m, now = self.mark, clock.seconds()
        step = f"Read invoices{m}"
        lines = [{"at": now, "level": level, "text": f"Read a page.{m}"} for level in (20, 30)]
        call = {"path": step, "name": step, "item": "", "since": now - 40, "lines": lines}
        said = {"done": 12, "total": 40, "note": f"pages{m}", "step": step, "item": ""}
        Run.objects.filter(pk=run.pk).update(activity={"calls": [call], "count": 1}, progress=said)

    def _just_now(self):
        """From here on no back-off is skipped, so what is moving stays so."""

        def freeze():
            self.engine.freeze()
            raise Killed

        self.start("unproven_absent")
        with pytest.raises(Killed), self.engine.at("after_intent", freeze, f"Post{self.mark}"):
            testing.work()
        for name in ("rate", "settling", "backoff"):
            self.start(name)
        testing.work()
        self.invoices("running")
        liveness.announce(liveness.worker_name(), slots=4)
        self._in_a_long_step(lease.claim(liveness.worker_name()))
        self.invoices("queued")
        self.reconciliations["going"] = reconciling.of_run(self.runs["completed"], self.operator)
        for name in ("preview", "working"):
            mixed = [self.runs[n].pk for n in ("error", "held", "changed_effect", "completed")]
            chosen, words = Run.objects.filter(pk__in=mixed), f"4 ticked runs{self.mark}"
            who = self.engine.operator
            self.bulks[name] = selections.of_runs(
                who, "recommended", chosen, words, back=url("runs")
            )
            queue.work_off(self.bulks[name])
        confirmation.confirm(self.bulks["working"].pk, who, [1], f"As agreed.{self.mark}")
