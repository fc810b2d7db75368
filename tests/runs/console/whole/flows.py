"""Workflows that stop for every cause. Each name and text that an author gives carries `mark`."""

from decimal import Decimal
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from runsconsole import ABSENT, FailClosed, Hold, Rejected, effect, workflow
from runsconsole.agents import DurableAgent
from tests.runsconsole.agents.scripts import Script
from tests.support.fixtures.engine import Killed


class Flows:
    """`posted` is the receiver. `today` is what the code and the world say now."""

    def __init__(self, mark):
        self.mark, self.posted, self.today = mark, [], 10
        self.post, self.deleted = self._post(), set()
        self.invoices, self.release = self._invoices(), self._release()
        self.agent, self.upload = self._agent(), self._upload()

    def named(self, name, fn, **declared):
        return workflow(f"{name}{self.mark}", **declared)(fn)

    def _post(self):
        @effect(f"Post invoice to accounts{self.mark}")
        def post(op, number: str, amount: Decimal) -> str:
            if "refused" in number:
                raise Rejected(f"The supplier is not known to accounts.{self.mark}")
            self.posted.append(number)
            if "lost" in number and self.posted.count(number) == 1:
                raise TimeoutError(f"No reply in 30 seconds{self.mark}")
            return f"Receipt {len(self.posted)}{self.mark}"

        @post.verify
        def find(op, number, amount):
            if "unsent" in number or number in self.deleted:
                return ABSENT
            if "lost" not in number:
                return number
            raise ConnectionError(f"The search service is down{self.mark}")

        post.undo(lambda op, number, amount: None)
        return post

    def _invoices(self):
        m = self.mark

        def check(number):
            if "held" in number:
                raise Hold(f"It appears twice, with different amounts.{m}")
            if "wrong" in number:
                raise ValueError(f"The lines do not add up to the total.{m}")

        def settle(item, number):
            item.step(f"Check{m}", check, number)
            return item.effect(f"Post{m}", self.post, number, Decimal("120.50"))

        def invoices(run, numbers: list[str], memo: str = f"March{m}", limit: int = 1000) -> str:
            run.assume(f"exchange rates{m}", lambda: f"2030-03{m}")
            read = run.step(f"Read invoices{m}", list, numbers)
            run.skip(f"line 9{m}", f"A stray row: it has no invoice number.{m}")
            run.spend(f"calls{m}", 120)
            done = run.each(f"Invoices{m}", read, settle, key=str, breaker=5)
            run.artifact(f"Report{m}", f"{memo}\n{len(done)} invoices posted\n", "deliverable")
            return memo

        outline = [f"Read invoices{m}", f"Invoices{m}", f"Report{m}"]
        declared = {"rules": ["limit"], "budgets": {f"calls{m}": 500}, "outline": outline}
        return self.named("invoices", invoices, goal=f"Post invoices to accounts{m}", **declared)

    def _release(self):
        m = self.mark
        buy = effect(f"Buy the licence{m}", approval=True)(lambda op, price, seller: None)

        def release(run):
            price = run.assume(f"price{m}", lambda: f"{self.today} EUR{m}")
            text = f"Release 2.0{m}\n\nFaster search.\n"
            while True:
                draft = run.artifact(f"Notes{m}", text, "draft")
                evidence = {f"Tests{m}": f"412 passed{m}"}
                if (
                    verdict := run.review(f"Check the notes{m}", draft, evidence=evidence)
                ).approved:
                    break
                text += f"{verdict.feedback}\n"
            run.effect(f"Buy{m}", buy, price, f"Font foundry{m}")

        return self.named("release", release)

    def _agent(self):
        def refund(amount: int, why: str) -> str:
            return f"Refunded {amount}{self.mark}"

        calls = [("refund", {"amount": n, "why": f"Late{self.mark}"}) for n in (11, 222)]
        script = Script([f"I will refund both orders.{self.mark}", *calls], "Both are refunded.")
        durable = DurableAgent(script.agent(refund))
        durable.effect("refund", approval=lambda amount, why: amount > 100)
        prompt = f"Settle the complaint.{self.mark}"
        return self.named("support", lambda run: durable.run(run, prompt).output)

    def _upload(self):
        def upload(run, file: Path, memo: str = f"March{self.mark}", dry_run: bool = False):
            return memo

        return self.named("import", upload, goal=f"Import a price list{self.mark}")

    def small(self):
        """Functions of one or two calls, by the cause or state that each leads to."""
        m, post, amount = self.mark, self.post, Decimal(10)

        class Shipping(BaseModel):
            carrier: Literal["post", f"courier{m}"]
            parcels: int = Field(ge=1, description=f"How many boxes go out.{m}")

        def failing(name, error):
            def fail():
                raise error

            return lambda run: run.step(f"{name}{m}", fail)

        def changing(call):
            return lambda run: [call(run), run.wait_for("go")]

        @effect(f"Open a ticket{m}")
        def garbled(op) -> int:
            return object()

        slow = effect(f"Send a reminder{m}", rate="1/d")(lambda op: None)
        closed = failing("Check the seller", FailClosed(f"The seller is barred.{m}"))
        signal = lambda run: run.wait_for(f"paid{m}")  # noqa: E731
        child, doomed = self.named("payment", signal), self.named("vetting", closed)
        rates = failing("Fetch rates", ConnectionError(f"The rates service is down{m}"))
        return {
            "failed_closed": closed,
            "signal": signal,
            "child": lambda run: run.child(f"Payment{m}", child),
            "child_failed": lambda run: run.child(f"Vetting{m}", doomed),
            "timer": lambda run: run.sleep(f"Cool off{m}", 90 * 86400),
            "timed_out": lambda run: run.wait_for(f"paid{m}", timeout=60),
            "question": lambda run: run.ask(f"Shipping{m}", Shipping, prompt=f"How to send it?{m}"),
            "error": failing("Work out the tax", ValueError(f"No such column{m}")),
            "unavailable": rates,
            "backoff": rates,
            "kills_worker": failing("Render the scan", Killed()),
            "crashed": lambda run: run.effect(f"Post{m}", post, f"INV-70{m}", amount),
            "credential": lambda run: run.secret("accounts-token"),
            "budget": lambda run: run.spend(f"tokens{m}", 5000),
            "rate": lambda run: [run.effect(f"Remind{m}", slow) for _ in "12"],
            "rejected": lambda run: run.effect(f"Post{m}", post, f"INV-71-refused{m}", amount),
            "settling": lambda run: run.effect(f"Post{m}", post, f"INV-72-lost-unsent{m}", amount),
            "unproven_absent": lambda run: run.effect(f"Post{m}", post, f"INV-unsent{m}", amount),
            "lost_result": lambda run: run.effect(f"Ticket{m}", garbled),
            "changed_call": changing(lambda run: run.step(f"Sum{m}", str, f"{self.today}{m}")),
            "changed_effect": changing(
                lambda run: run.effect(f"Post{m}", post, f"INV-73{m}", Decimal(self.today))
            ),
            "unreached": changing(
                lambda run: run.effect(f"Post {self.today}{m}", post, f"INV-74{m}", amount)
            ),
        }
