"""Customers, a carrier and a reviewer, who use the shop over HTTP while its workers are killed."""

import json
import os
import random
import signal
import time
import uuid
from collections import Counter
from dataclasses import dataclass

BEANS, PAPERS, GRINDER, MACHINE = 1, 2, 3, 4
OPEN_AT_ONCE = 20
PATIENCE = 400
_CSRF = "c" * 32
_PREPARE = """
import io, json
from django.core.management import call_command
from django.test import Client
from sandbox import seed
from shop.models import Product

def session(name, cards):
    (browser := Client()).force_login(seed.add_customer(name, cards).user)
    return browser.session.session_key

sessions = {
    kind: [session(f"{kind}-{n}", cards) for n in range(1 + ORDERS // 50)]
    for kind, cards in seed.CUSTOMERS.items()
}
Product.objects.update(in_stock=10 * ORDERS)
Product.objects.filter(name="Hand grinder").update(in_stock=ORDERS // 25)
call_command("runsconsole", "token", "create", "reviewer", stdout=(token := io.StringIO()))
print(json.dumps([sessions, token.getvalue().strip()]))
"""


@dataclass
class Plan:
    """What will happen to one order."""

    customer: str = "good-card"
    extra: int | None = None
    """A product that may be sold out, or one that needs a reviewer."""
    verdict: str = "approve"
    news: str = "delivered"
    early: bool = False
    """The webhook comes as soon as the order is placed."""
    copies: int = 1
    cancel: str = ""
    """When: "at once", "while it waits", or "with the webhook"."""

    @classmethod
    def drawn(cls, rng):
        def pick(weights):
            return rng.choices(list(weights), list(weights.values()))[0]

        return cls(
            pick({"good-card": 6, "backup-card": 3, "no-funds": 1}),
            pick({None: 7, GRINDER: 1.5, MACHINE: 1.5}),
            pick({"approve": 3, "reject": 1}),
            pick({"delivered": 6, "lost": 1}),
            rng.random() < 0.3,
            rng.randint(1, 3),
            pick({"": 15, "at once": 1, "while it waits": 2, "with the webhook": 2}),
        )

    @property
    def if_not_cancelled(self):
        if self.extra == MACHINE and self.verdict == "reject":
            status = "refused"
        else:
            status = "unpaid" if self.customer == "no-funds" else self.news
        return {status, "sold_out"} if self.extra == GRINDER else {status}


class Trade:
    def __init__(self, shop, plans, kills):
        self.shop, self.waiting, self.kills = shop, list(plans), kills
        self.rng, self.total = random.Random(0), len(plans)
        self.plans, self.session_of = {}, {}
        self.acted_on, self.cancelled, self.killed = set(), set(), []
        self.answers = Counter()
        script = f"ORDERS = {self.total}\n{_PREPARE}"
        printed = shop.manage("shell", "-v0", "-c", script, timeout=PATIENCE).stdout
        self.sessions, token = json.loads(printed)
        self.as_reviewer = {"Authorization": f"Bearer {token}"}
        self.first_stock = dict(shop.query("SELECT id, in_stock FROM shop_product"))

    def play(self):
        """Until every run has ended. Nobody is there to recover one."""
        before, since = None, time.monotonic()
        while (runs := self._open_runs()) or self.waiting:
            assert "blocked" not in {state for state, _ in runs.values()}, self._summaries()
            if (runs, len(self.plans)) != before:
                before, since = (runs, len(self.plans)), time.monotonic()
            assert time.monotonic() - since < PATIENCE, self._summaries()
            self._follow_up(runs)
            owed = min(len(self.plans) * (self.kills + 1) // self.total, self.kills)
            behind = owed - len(self.killed)
            if behind > 0:
                self._kill(in_a_write=len(self.killed) % 3 != 2)
            moving = any(state in ("queued", "running") for state, _ in runs.values())
            if self.waiting and len(runs) < OPEN_AT_ONCE and (behind <= 0 or not moving):
                self._place(self.waiting.pop(0))
            else:
                time.sleep(0.05 if behind > 0 else 0.25)
        return self

    def _open_runs(self):
        rows = self.shop.query(
            "SELECT start_key, state, cause FROM runsconsole_run WHERE ended_at IS NULL"
        )
        return {int(key.removeprefix("order-")): (state, cause) for key, state, cause in rows}

    def _summaries(self):
        sql = "SELECT start_key, state, summary FROM runsconsole_run WHERE ended_at IS NULL"
        return self.shop.query(sql)

    def _post(self, session, path, **data):
        cookies = {"Cookie": f"sessionid={session}; csrftoken={_CSRF}", "X-CSRFToken": _CSRF}
        reply = self.shop.http.post(path, data=data, headers=cookies)
        assert reply.status_code == 302, reply.text
        return reply.headers["Location"]

    def _place(self, plan):
        session = self.rng.choice(self.sessions[plan.customer])
        basket = {BEANS: self.rng.randint(1, 5), PAPERS: self.rng.randint(0, 3)}
        basket |= {plan.extra: 1} if plan.extra else {}
        form = {f"product_{pk}": quantity for pk, quantity in basket.items()}
        form["form_id"] = str(uuid.uuid4())
        (address,) = {self._post(session, "/", **form) for _ in range(1 + (plan.copies == 3))}
        order = int(address.split("/")[-2])
        self.plans[order], self.session_of[order] = plan, session
        if plan.early:
            self._send_news(order)
        if plan.cancel == "at once":
            self._cancel(order)

    def _follow_up(self, runs):
        for order, (state, cause) in runs.items():
            plan = self.plans[order]
            if state not in ("awaiting_approval", "waiting") or cause not in ("review", "signal"):
                continue
            if (order, cause) in self.acted_on or order in self.cancelled:
                continue
            self.acted_on.add((order, cause))
            if plan.cancel == "while it waits":
                self._cancel(order)
            elif cause == "review":
                self._decide(order)
            else:
                self._send_news(order)
                if plan.cancel == "with the webhook":
                    self._cancel(order)

    def _send_news(self, order):
        plan = self.plans[order]
        for _ in range(plan.copies):
            reply = self.shop.webhook(id=f"event-{order}", type=plan.news, order=order)
            self.answers[reply.raise_for_status().status_code] += 1

    def _cancel(self, order):
        assert self._post(self.session_of[order], f"/orders/{order}/cancel/").startswith("/orders")
        self.cancelled.add(order)

    def _decide(self, order):
        http, url = self.shop.http, "/console/api/v1/approvals"
        listed = http.get(url, params={"run": f"key:order-{order}"}, headers=self.as_reviewer)
        (request,) = listed.raise_for_status().json()["approvals"]
        decision = {"decision": self.plans[order].verdict, "reason": "Checked the address."}
        url += f"/{request['id']}/decide"
        http.post(url, json=decision, headers=self.as_reviewer).raise_for_status()

    def _kill(self, *, in_a_write):
        """Only a worker that is at work counts."""
        sql = (
            "SELECT w.pid FROM runsconsole_run r JOIN runsconsole_worker w ON w.name = r.worker "
            "WHERE r.state = 'running'"
        )
        in_flight = (
            " AND r.ledger_id IN (SELECT ledger_id FROM runsconsole_effect "
            "WHERE state = 'attempted')"
        )
        for narrowed in [in_flight] * 25 * in_a_write + [""]:
            busy = {pid for (pid,) in self.shop.query(sql + narrowed)} - set(self.killed)
            if busy := busy & set(self.shop.worker_pids()):
                self.killed.append(min(busy))
                os.kill(min(busy), signal.SIGKILL)
                return
            time.sleep(0.02)
