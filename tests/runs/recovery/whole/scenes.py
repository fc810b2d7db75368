"""A run at a stop of every cause, and what mends each cause."""

from contextlib import suppress

import pytest

from approvals.models import Approval
from ledger.common import clock
from runs import testing
from runs.authoring import credentials
from runs.lifecycle.signals import send_signal
from runs.models import Run, Worker
from runs.recovery import decisions
from runs.recovery.options import Request
from runs.starting import start
from runs.system import liveness
from runsconsole import FailClosed, Hold, Rejected, effect, step, workflow
from tests.runs.engine.rules.stops import Stops
from tests.support.books import Books
from tests.support.fixtures.engine import Killed

PLACES = ("run", "item", "child", "saga")
"""Where in its workflow a stop is made. Those of the rules for writes have places of their own."""
OTHERS = (
    *("mixed", "completed", "no_lookup", "ended_in_doubt", "step_with_default"),
    *("saga_undone", "undo_failed", "moved_item"),
)
"""Scenes beside the one for each cause."""
TROUBLES = ("held", "error", "rejected", "unknown_effect", "no_lookup", "approval", "child")


class Receiver(Books):
    """It keeps the keys that it was asked for, and refuses the values in `refusing`."""

    def __init__(self):
        super().__init__()
        self.asked, self.refusing = [], set()

    def _write(self, book, op, value):
        if value in self.refusing:
            raise Rejected("The supplier is not known.")
        return super()._write(book, op, value)

    def _find(self, book, op):
        self.asked.append(op.key)
        return super()._find(book, op)


class Scene(Stops):
    """Each of its workflows first makes a step, a write and a deliverable."""

    def __init__(self, engine, mark="", place="run", troubles=TROUBLES):
        super().__init__(engine, mark)
        self.place, self.troubles = place, troubles
        self.books, self.stock = Receiver(), Receiver()
        self.reserve = self.stock.effect(f"Reserve{mark}")
        self.mended, self.today, self.mends = False, 100, []

    def at(self, kind):
        self._cause = kind
        self.run = self.engine.reload(getattr(self, kind)())
        if kind not in ("backoff", "settling", "rate", "unproven_absent"):
            self.run = self.engine.settle(self.run)
        return self.run

    def mend(self):
        """Whatever must be put right outside the run. The run itself is not touched."""
        self.mended = True
        self.books.heal()
        self.books.refusing.clear()
        for mend in self.mends:
            mend()

    def request(self, option, **about):
        """With the values that a person would type."""
        inputs = {"replace_input": {"memo": "April"}, "change_rule": {"calls": 1000}}
        result = "7" if "result" in option.needs else None
        given = {"input": inputs.get(option.name), "result": result}
        return Request(option.name, "Checked with accounts.", **given, **about)

    def _deploy(self, fn, name="", **declared):
        name = f"{name or self._cause}{self.mark}"

        def flow(run, memo: str = "March", desk: int = 0, sum_: int = 0):
            run.step("Read the memo", str, memo)
            run.effect("Reserve", self.reserve, f"stock for {name} at {desk}")
            run.artifact("Report", "The stock is reserved.", "deliverable")
            return fn(run, sum_) if sum_ else fn(run)

        return workflow(name, budgets={"calls": 10}, **declared)(flow)

    def _once(self, **options):
        return self._effect(once=lambda value: f"{value.split()[0]}{self.mark}", **options)

    def _placed(self, fn):
        other = self._pay(self._effect("Pay the deposit"), name="Deposit", number="DEP-1")

        def in_saga(run):
            with run.saga():
                other(run)
                fn(run)

        def order(item, key):
            fn(item) if key == "B" else other(item)

        if self.place == "child":
            child = self._deploy(fn, "inner")
            return lambda run: run.child("Inner", child)
        if self.place == "item":
            return lambda run: list(run.each("Orders", ["A", "B"], order))
        return in_saga if self.place == "saga" else fn

    def _begin(self, fn, **options):
        return start(self._deploy(self._placed(fn)), user=self.engine.operator, **options)

    def _inner(self, run):
        return run.children.get() if self.place == "child" else run

    def _stop(self, fn, work=None, **options):
        run = self._begin(fn, **options)
        work() if work else self.engine.settle(run)
        return self._inner(run)

    def _failing(self, error, name="Check", **options):
        @step(**options)
        def check():
            if not self.mended:
                raise error

        return lambda run: run.step(name, check)

    def _value(self, number="INV-1"):
        return f"{number} 100{self.mark}"

    def _paying(self, number="INV-1", label="Pay invoice", **options):
        return self._pay(self._effect(label, **options), number=number)

    def _signal(self, run):
        if not self.engine.reload(run).ended_at:
            send_signal(run.pk, "go")

    def _decide(self, decision):
        for asked in Approval.objects.pending().of(self.run).exclude(kind="action"):
            decision(asked.pk, self.engine.reviewer, "As agreed.")

    def _end_the_worker(self):
        Worker.objects.filter(name=liveness.worker_name()).update(dead_at=clock.now())
        liveness.forget()

    def _woken_after_a_change(self, fn):
        run = self._stop(lambda run: [fn(run), run.wait_for("go"), run.step("Close", str)])
        self.today += 20
        self._signal(run)
        return run

    def backoff(self):
        return self._stop(self._failing(ConnectionError("It is down."), backoff=60), testing.work)

    def settling(self):
        self.books.lose_request(self._value())
        return self._stop(self._paying(), testing.work)

    def timer(self):
        self.mends.append(lambda: clock.move(3600))
        return self._stop(lambda run: run.sleep("Cool off", 3600))

    def signal(self):
        self.mends.append(lambda: self._signal(self.run))
        return self._stop(lambda run: run.wait_for("go"))

    def child(self):
        waiting = self._deploy(lambda run: run.wait_for("go"), "payment")
        self.mends.append(lambda: self._signal(self.run.children.get()))
        return self._stop(lambda run: run.child("Payment", waiting))

    def turn(self):
        flow = self._deploy(
            lambda run: self.mended or run.wait_for("go"),
            concurrency=None,
            concurrency_key=lambda **_: "one",
        )
        ahead = self.engine.settle(start(flow, {"desk": 1}))
        self.mends.append(lambda: self._signal(ahead))
        return start(flow)

    def rate(self):
        remind = self._effect("Remind", rate="1/h")
        first, second = (self._pay(remind, number=number) for number in ("INV-1", "INV-2"))
        self.mends.append(lambda: clock.move(3600))
        return self._stop(lambda run: [first(run), second(run)], testing.work)

    def name_held(self):
        self.mends.append(lambda: self.engine.request(self.maker, "confirm_effect", result="7"))
        return super().name_held()

    def parent(self):
        self.mends.append(lambda: self.engine.request(self.run.parent, "replay"))
        return super().parent()

    def blind_lookup(self):
        self.mends.append(lambda: self._deploy(self._pay(self._effect(), number="INV-2")))
        return super().blind_lookup()

    def approval(self):
        self.mends.append(lambda: self._decide(decisions.approve))
        return self._stop(self._paying(approval=True))

    def review(self):
        self.mends.append(lambda: self._decide(decisions.approve))
        return self._stop(lambda run: run.review("Check", run.artifact("Notes", "Text", "draft")))

    def approval_expired(self):
        run = self._stop(self._paying(approval=True))
        testing.skip_time(4 * 86400)
        return run

    def approval_rejected(self):
        self.run = self._stop(self._paying(approval=True))
        self._decide(decisions.reject)
        return self.run

    def paused(self):
        run = self._stop(lambda run: run.wait_for("go"))
        self.engine.request(run, "pause")
        self._signal(run)
        return run

    def question(self):
        return self._stop(lambda run: run.ask("Parcels", int))

    def crashed(self):
        crash = lambda: self.engine.crash("after_outcome", f"Pay{self.mark}")  # noqa: E731
        return self._stop(self._paying(), crash, auto="none")

    def unavailable(self):
        return self._stop(self._failing(ConnectionError("It is down."), attempts=1))

    def error(self):
        return self._stop(self._failing(ValueError("No such column.")))

    def step_with_default(self):
        return self._stop(self._failing(ValueError("No such column."), default=0))

    def held(self):
        return self._stop(self._failing(Hold("It has two amounts.")))

    def rejected(self):
        self.books.refusing.add(self._value())
        return self._stop(self._paying())

    def kills_worker(self):
        def work():
            while not Run.objects.filter(cause="kills_worker", workflow__endswith=self.mark):
                with suppress(Killed):
                    testing.work()
                self._end_the_worker()
            self.mended = True  # Or it would kill the test.

        return self._stop(self._failing(Killed()), work)

    def breaker(self):
        check = self._failing(ValueError("No such column."))
        return self._stop(lambda run: run.each("Lines", "123", lambda i, _: check(i), breaker=2))

    def timed_out(self):
        run = self._stop(lambda run: run.wait_for("go", timeout=60))
        self.mends.append(lambda: self._signal(run))
        testing.skip_time(61)
        return run

    def child_failed(self):
        doomed = self._deploy(self._failing(FailClosed("The seller is barred.")), "vetting")
        return self._stop(lambda run: run.child("Vetting", doomed))

    def credential(self):
        self.mends.append(lambda: credentials.put(f"token{self.mark}", "a-renewed-value"))
        return self._stop(lambda run: bool(run.secret(f"token{self.mark}")), auto="none")

    def budget(self):
        return self._stop(lambda run: run.spend("calls", 50))

    def drift(self):
        def quote(run):
            price = run.assume("price", lambda: self.today)
            run.artifact("Quote", f"It costs {price}.", "deliverable")

        return self._woken_after_a_change(quote)

    def unknown_effect(self):
        self.books.lose_reply(self._value())
        self.books.lookup_down = True
        return self._stop(self._paying())

    def no_lookup(self):
        self.books.lose_reply(self._value())
        return self._stop(self._paying(lookup=False))

    def ended_in_doubt(self):
        return self.engine.recover(self.unknown_effect(), "terminate")

    def unproven_absent(self):
        def freeze():
            self.engine.freeze()
            raise Killed

        def work():
            with pytest.raises(Killed), self.engine.at("after_intent", freeze, f"Pay{self.mark}"):
                testing.work()

        self.mends.append(self._end_the_worker)
        return self._stop(self._paying(), work)

    def lost_result(self):
        @effect(f"Open a ticket{self.mark}")
        def ticket(op) -> int:
            self.books._write(self.books.entries, op, "ticket")
            return object()

        return self._stop(lambda run: run.effect("Ticket", ticket))

    def changed_call(self):
        return self._woken_after_a_change(lambda run: run.step("Sum", str, self.today))

    def changed_effect(self):
        pay = self._effect()
        return self._woken_after_a_change(lambda run: run.effect("Pay", pay, f"{self.today}"))

    def completed(self):
        return self._stop(self._paying(label="Send a letter", undo=False))

    def saga_undone(self):
        self.place, paying = "saga", self._paying()
        self.books.refusing.add(self._value())
        return self._stop(lambda run: paying(run.catching()))

    def undo_failed(self):
        run = self._stop(self._paying())
        self.books.refusing.add(self._value())
        return self.engine.recover(run, "roll_back")

    def moved_item(self):
        """An invoice that is paid gets an amount which puts it into another batch."""
        pay = self._effect()

        def flow(run):
            now = run.assume("amount", lambda: self.today, auto_refresh=True)
            amounts = {"INV-1": 500, "INV-2": now}
            for name, large in (("Large", True), ("Small", False)):
                numbers = [n for n, amount in amounts.items() if (amount > 110) == large]
                run.each(name, numbers, lambda i, n: self._pay(pay, amounts[n], number=n)(i))

        self.place = "run"
        return self._woken_after_a_change(flow)

    def mixed(self):
        """One batch, whose items are stopped for several causes and subjects."""
        waiting = self._deploy(lambda run, _: run.wait_for("go"), "payment")
        bodies = {"fine": self._paying("fine")}
        for n, trouble in enumerate(self.troubles):
            key = f"{trouble}-{n}"
            if trouble in ("unknown_effect", "no_lookup"):
                self.books.lose_reply(self._value(key))
            elif trouble == "rejected":
                self.books.refusing.add(self._value(key))
            bodies[key] = {
                "held": self._failing(Hold("It has two amounts.")),
                "error": self._failing(ValueError("No such column."), f"Check {n % 2}"),
                "rejected": self._paying(key, f"Pay fee {n % 2}"),
                "no_lookup": self._paying(key, "Send a letter", lookup=False, undo=False),
                "approval": self._paying(key, "Pay a large invoice", approval=True),
                "child": lambda item, n=n: item.child("Payment", waiting, sum_=1, desk=n + 1),
            }.get(trouble) or self._paying(key)
        self.books.lookup_down = True
        return self._stop(
            lambda run: run.each("Invoices", bodies, lambda i, key: bodies[key](i)) and 0
        )
