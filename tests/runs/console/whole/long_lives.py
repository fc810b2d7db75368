"""Sagas, turns, endings and work that cannot start. Only the long tour pays for making them."""

import json
from decimal import Decimal

from ledger.common import clock
from runs import testing
from runs.lifecycle.signals import send_signal
from runs.models import Run, Schedule, Worker
from runs.schedules import service
from runs.starting import start
from runs.system import liveness
from runsconsole import Cancelled, Failed, effect
from tests.runs.console.run.scenes import url


class LongLives:
    """Give it to `World`, which then makes these runs among its own."""

    def add_runs(self, world):
        self.world, engine, m = world, world.engine, world.mark
        order = world.flows.named("order", self._order(), title="Order {number}")

        def play(name, trouble=""):
            return world.play(name, order, {"number": f"{4800 + len(world.runs)}{trouble}{m}"})

        play("saga")
        play("saga_undone", "-refused")
        reason = f"The customer ordered twice.{m}"
        for action in ("cancel", "roll_back", "terminate", "restart"):
            engine.recover(play(action), action, reason)

        def subscription(run, month: int = 1):
            run.publish(f"month{m}", month)
            run.wait_for("due")
            run.continue_as_new(month=month + 1)

        first = world.play("first turn", world.flows.named("subscription", subscription))
        for _ in range(2):
            send_signal(first.pk, "due")
            testing.work()
        world.runs["latest turn"] = Run.objects.get(chain=first.lineage, ended_at=None)

    def _order(self):
        m, post = self.world.mark, self.world.flows.post
        tell = effect(f"Tell the customer{m}")(lambda op, number: None)

        def posting(name, number):
            return lambda run: run.effect(f"{name}{m}", post, number, Decimal(89))

        def order(run, number: str):
            plain = number.replace("-refused", "")
            try:
                with run.saga():
                    try:
                        posting("Charge", f"CARD-refused-{plain}")(run.catching())
                    except Failed:
                        posting("Charge at the backup", f"BANK-{plain}")(run)
                    label, bill = posting("Label", f"L-{plain}"), posting("Bill", f"B-{plain}")
                    run.gather(f"Prepare{m}", label=label, invoice=bill)
                    posting("Ship", number)(run.catching())
                    run.wait_any(f"Carrier{m}", "delivered", "lost")
            except Cancelled:
                run.effect(f"Tell{m}", tell, number)
                raise

        return order

    def hold_up(self):
        """Last of all, as any further work would take these on."""
        world, m = self.world, self.world.mark
        invoices = world.flows.invoices.name
        queues = dict.fromkeys(Run.objects.values_list("workflow", flat=True), "default")
        unknown = world.flows.named("payroll", lambda run: None)
        elsewhere = world.flows.named("render", lambda run: None)
        world.runs |= {"no worker has it": start(unknown), "other queue": start(elsewhere)}
        workflows = queues | {elsewhere.name: "gpu"}
        liveness.announce(liveness.worker_name(), queues=["default"], workflows=workflows)
        Worker.objects.exclude(name=liveness.worker_name()).update(dead_at=clock.now())
        plans = (("Payroll", unknown.name, {}), ("Late", invoices, {"numbers": []}))
        for name, flow, given in plans:
            plan = service.Plan(f"{name}{m}", flow, "0 6 * * *", input=json.dumps(given))
            world.schedules[name] = service.add(plan, world.engine.operator)
        late = world.schedules["Late"]
        late.firings.create(due_at=clock.after(-86400), run=world.runs["held"])
        due = Schedule.objects.filter(pk__in=[late.pk, world.schedules["Payroll"].pk])
        due.update(next_at=clock.after(-600))

    def pages(self):
        runs = {name: run.pk for name, run in self.world.runs.items()}
        shown = (
            *("saga", "saga_undone", "cancel", "roll_back", "terminate", "restart"),
            *("first turn", "latest turn", "no worker has it", "other queue"),
        )
        pages = {
            **{f"run {name}": url("run", runs[name]) for name in shown},
            "ledger of a saga": url("ledger", runs["saga_undone"]) + "?show=effects",
            "action cancel": url("action", runs["saga"], "cancel"),
            "late schedule": url("schedule", self.world.schedules["Late"].pk),
            "ended runs": url("runs") + "?state=failed_closed",
        }
        return {name: ("operator", address) for name, address in pages.items()}
