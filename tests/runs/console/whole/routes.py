"""Every route of the site, and for each a request that succeeds for whoever is allowed."""

import re

from django.apps import apps
from django.urls import get_resolver

from ledger.models import Artifact, Item
from runs.models import Firing, ReconciliationEntry, Run
from runs.recovery import service
from runs.recovery.options import Request

_PART = re.compile(r"<(?:\w+:)?(\w+)>")
# Routes that are regular expressions: the name in the table, and an address that fits.
_EXPRESSIONS = {
    "admin/^(?P<app_label>": ("admin/<app>/", "admin/runsconsole_ledger/"),
    "admin/(?P<url>": ("admin/*", "admin/no-such-page/"),
    "api/^": ("api/*", "api/no-such-operation"),
}


def patterns(nested=None, prefix=""):
    for each in get_resolver().url_patterns if nested is None else nested:
        if hasattr(each, "url_patterns"):
            yield from patterns(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern)


def addresses(world):
    """The address of each route in this world, by the route's name in the table."""
    found = {path: path for path in ("/healthz", "/readyz")}  # Middleware answers these.
    for pattern in patterns():
        if fits := [pair for start, pair in _EXPRESSIONS.items() if pattern.startswith(start)]:
            name, address = fits[0]
        else:
            name = _PART.sub(r"<\1>", pattern)
            address = _PART.sub(lambda part, name=name: str(_part(world, name, part[1])), pattern)
        found[f"/{name}"] = f"/{address}"
    return found


def _run(world, route):
    name = (
        "agent" if "/agent/" in route else "drift" if "/artifacts/" in route else "unknown_effect"
    )
    return world.runs["paused" if "/receipts/" in route else name]


def _with_a_key(run):
    Run.objects.filter(pk=run.pk).update(start_key="the-paused-run")
    return "the-paused-run"


def _part(world, route, part):
    if part in ("object_id", "id") and not route.startswith("admin/r/"):
        return apps.get_model(*route.split("/")[1:3]).objects.order_by("pk").first().pk
    bulk = "preview" if "confirm" in route else "working" if "stop" in route else "asked"
    job = "going" if "stop" in route else "ended"
    return {
        "run_id": lambda: _run(world, route).pk,
        "pk": lambda: Artifact.objects.filter(ledger=_run(world, route).ledger_id).first().pk,
        "key": lambda: _with_a_key(world.runs["paused"]),
        "name": lambda: "terminate",
        "number": lambda: world.drill.pk if "drills" in route else world.receipt.event.number,
        "approval_id": lambda: world.approvals["effect"].pk,
        "bulk_id": lambda: world.bulks[bulk].pk,
        "reconciliation_id": lambda: world.reconciliations[job].pk,
        "schedule_id": lambda: world.schedules["paused" if "resume" in route else "fired"].pk,
        "firing_id": lambda: Firing.objects.exclude(error="").first().pk,
        "user_id": lambda: world.guarded.pk,
        "grant_id": lambda: world.guarded.runsconsole_roles.get().pk,
        "content_type_id": lambda: 1,
        "object_id": lambda: 1,
    }[part]()


def queries(world):
    flow = {"workflow": world.flows.release.name}
    return {"/start/": flow, "/schedules/add/": flow, "/item/": {"key": world.item}}


def bodies(world):
    """What is posted to each route. To any other, nothing is."""
    run, why = world.runs["unknown_effect"], "Checked with accounts."
    token = service.options(run, Request("terminate"))["terminate"].token
    item = Item.objects.filter(ledger=run.ledger_id, state="failed").first()
    times = {"name": "Renamed", "cron": "0 6 * * *", "zone": "UTC", "catch_up": "latest"}
    workflow = world.flows.release.name
    password = dict.fromkeys(["password", "repeated"], "plum-ladder-9")
    roles = {"roles": "operator", "workflow": "*"}
    return {
        "/people/add/": {"name": "newcomer", **roles, **password},
        "/people/grant/": {"name": world.guarded.get_username(), **roles},
        "/people/policy/": {"required": "no"},
        "/people/<user_id>/active/": {"active": "no"},
        "/people/<user_id>/password/": password,
        "/me/password/": {"current": "only for this test", **password},
        "/credential/": {"name": "accounts-token", "value": "a-new-value"},
        "/runs/<run_id>/actions/<name>/": {"token": token, "reason": why},
        "/runs/<run_id>/signal/": {"name": "paid", "sent": "0"},
        "/runs/<run_id>/agent/direct/": {"text": "Be kind."},
        "/runs/<run_id>/owner/": {"to": "operator", "seen": run.owner.get_username()},
        "/runs/<run_id>/notes/": {"text": why},
        "/runs/<run_id>/ledger/bulk/": {"action": "retry", "item": item.pk},
        "/reviews/<approval_id>/": {"decision": "approve"},
        "/bulk/new/": {"action": "retry", "run": run.pk},
        "/bulk/<bulk_id>/confirm/": {"tier": 1},
        "/bulk/<bulk_id>/decide/": {"verdict": "approve"},
        "/reconciliations/": {"since": "9d"},
        "/differences/": {"entry": ReconciliationEntry.objects.open().first().pk, "note": why},
        "/start/": {"once": "0" * 32},
        "/schedules/add/": times,
        "/schedules/<schedule_id>/change/": times | {"input-numbers": '["INV-2"]'},
        "/api/v1/runs": {"workflow": workflow},
        "/api/v1/runs/<run_id>/signals": {"name": "paid"},
        "/api/v1/runs/<run_id>/preview": {"action": "terminate"},
        "/api/v1/runs/<run_id>/recover": {"action": "terminate", "reason": why},
        "/api/v1/approvals/<approval_id>/decide": {"decision": "approve"},
        "/admin/runsconsole_approvals/rolegrant/add/": {
            "user": world.reviewer.pk,
            "role": "viewer",
        },
        "/admin/runsconsole_approvals/rolegrant/<object_id>/delete/": {"post": "yes"},
    }
