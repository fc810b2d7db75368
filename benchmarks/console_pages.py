"""The addresses that `benchmarks.console` requests, and a bare Django page to compare them with."""

import hashlib
import random
import uuid

from django.contrib.auth import get_user_model
from django.http import HttpResponse
from django.template import engines
from django.urls import path

from approvals.models import Approval
from benchmarks.console_data import BIG, key_of
from benchmarks.console_extras import AGENT
from runs.recovery import totals
from runsconsole import urls

BARE = "a bare Django page"


def bare(request):
    """The same middleware, the session and its user, and a template of one line."""
    template = engines["django"].from_string("<!doctype html><title>Bare</title>{{ user }}")
    return HttpResponse(template.render({"user": request.user}, request))


urlpatterns = [path("bare/", bare), *urls.urlpatterns]


def named(text):
    return uuid.UUID(hashlib.md5(text.encode()).hexdigest())


def pages(runs, items):
    """Each page's name, and a function that gives an address; it differs where it can."""
    pick = random.Random(1).randint
    big, in_big = f"/runs/{named(f'run{BIG}')}/", items // 10
    request_for_approval = Approval.objects.pending().values_list("pk", flat=True).first()
    person = get_user_model().objects.get(username="person-1").pk
    writes, admin = f"{big}ledger/?show=effects", "/admin/runsconsole_ledger/"
    agent = f"/runs/{named(f'run{AGENT}')}/"

    def key():
        return key_of(pick(1, items * 99 // 100))

    def run():
        return named(f"run{pick(2, runs)}")

    def unseen():
        totals._kept.clear()
        return big

    return {
        BARE: lambda: "/bare/",
        "inbox": lambda: "/",
        "inbox, mine": lambda: "/?owner=@me",
        "list": lambda: "/runs/",
        "list, a far page": lambda: f"/runs/?after={named(f'run{pick(100, runs)}')}",
        "list, state and workflow": lambda: "/runs/?state=blocked&workflow=refund",
        "list, cause, owner and time": lambda: "/runs/?cause=credential&owner=@me&since=14d",
        "list, an item key": lambda: f"/runs/?item={key()}",
        "list, text in the input": lambda: f"/runs/?input=billing-{pick(1, 699)}@",
        "search, an item's key": lambda: f"/runs/?q={key()}",
        "search, a bare number": lambda: f"/runs/?q={pick(1000, 9999)}",
        "search, a short number": lambda: f"/runs/?q={pick(10, 999)}",
        "search, a question": lambda: f"/runs/?q=was+invoice+{pick(1000, items)}+posted",
        "search, a once name": lambda: f"/runs/?q=posting:{key_of(in_big + pick(1, 40))}",
        "search, an idempotency key": lambda: f"/runs/?q={named(f'key{key()}')}",
        "search, a title": lambda: f"/runs/?q=Statement+{pick(1, runs)}",
        "search, rare text in inputs": lambda: f"/runs/?q=upload-{pick(1, runs)}.csv",
        "search, a word in every input": lambda: "/runs/?q=incoming",
        "search, a word in 1/4 of keys": lambda: "/runs/?q=ORD",
        "search, a prefix and two digits": lambda: f"/runs/?q=INV-{pick(10, 99)}",
        "search, a word of two letters": lambda: "/runs/?q=DE",
        "search, no such word": lambda: "/runs/?q=nowhere",
        "search, no such number": lambda: f"/runs/?q={pick(3 * items, 4 * items)}",
        "search, through the API": lambda: f"/api/v1/runs?q={key()}",
        "item": lambda: f"/item/?key={key()}",
        "once name": lambda: f"/item/?name=posting:{key_of(in_big + pick(1, 40))}",
        "run page, a small run": lambda: f"/runs/{run()}/",
        "run page, the big run": lambda: big,
        "run page, the big run, first view": unseen,
        "run page, an agent": lambda: agent,
        "an agent's transcript": lambda: f"{agent}agent/",
        "action preview, the big run": lambda: f"{big}actions/verify/",
        "hand-off, the big run": lambda: f"{big}handoff.md",
        "ledger, items": lambda: f"{big}ledger/?after={pick(1, in_big - 100)}",
        "ledger, writes": lambda: writes,
        "ledger, part of a key": lambda: f"{big}ledger/?q={pick(1000, 9999)}",
        "ledger, writes by part of a key": lambda: (
            f"{big}ledger/?show=effects&q={pick(1000, 9999)}"
        ),
        "reviews": lambda: "/reviews/",
        "reviews, decided": lambda: f"/reviews/?show=closed&page={pick(1, 20)}",
        "a request": lambda: f"/reviews/{request_for_approval}/",
        "bulk actions": lambda: "/bulk/",
        "a bulk action": lambda: f"/bulk/{named(f'bulk{pick(1, 40)}')}/",
        "reconciliations": lambda: "/reconciliations/",
        "a reconciliation": lambda: f"/reconciliations/{named('reconciliation1')}/",
        "differences": lambda: "/differences/",
        "people": lambda: "/people/",
        "a person": lambda: f"/people/{person}/",
        "own account": lambda: "/me/",
        "admin, runs": lambda: "/admin/runsconsole_runs/run/",
        "admin, writes": lambda: f"{admin}effect/",
        "admin, audit events": lambda: f"{admin}auditevent/",
        "admin, a write by its key": lambda: (
            f"/admin/runsconsole_ledger/effect/?q={named(f'key{key()}')}"
        ),
        "admin, once names": lambda: f"{admin}oncename/",
        "admin, approvals": lambda: "/admin/runsconsole_approvals/approval/",
        "admin, admin events": lambda: f"{admin}adminevent/",
        "start": lambda: "/start/",
        "schedules": lambda: "/schedules/",
        "a schedule": lambda: f"/schedules/{named(f'schedule{pick(1, 100)}')}/",
        "workers": lambda: "/workers/",
        "drills": lambda: "/drills/",
        "metrics, 24 hours": lambda: "/metrics/?period=24h",
        "metrics, 7 days": lambda: "/metrics/",
        "metrics, 30 days": lambda: "/metrics/?period=30d",
        "metrics, one workflow": lambda: "/metrics/?period=30d&workflow=reconcile",
        "metrics, Prometheus": lambda: "/metrics/prometheus",
    }


def pages_while_working(runs, items):
    """Those that cost more within `console_extras.working`."""
    same = pages(runs, items)
    names = ("run page, the big run", "ledger, writes", "workers")
    return {f"{name}, working": same[name] for name in names}
