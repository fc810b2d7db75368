"""The pages to look at, by name: who opens each, and where."""

from urllib.parse import quote

from django.contrib import admin
from django.urls import reverse

from ledger.models import Artifact
from runs.recovery.actions import ACTIONS
from tests.runs.console.run.scenes import url

LISTS = ("inbox", "runs", "reviews", "bulks", "start", "schedules", "workers", "metrics", "drills")
_OUR_MODELS = [each for each in admin.site._registry if each._meta.app_label != "auth"]


def admin_url(model, page, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=args)


def empty():
    """What a console with no run and no workflow shows."""
    return {
        **{name: ("operator", url(name)) for name in LISTS},
        "closed requests": ("operator", url("reviews") + "?show=closed"),
        "reconciliations": ("operator", url("reconciliations")),
        "differences": ("operator", url("differences")),
        "no such item": ("operator", url("item") + "?key=INV-1"),
        "add a schedule": ("operator", url("schedule_add")),
        "login": ("nobody", url("login")),
        "not found": ("nobody", "/no-such-page/"),
        "forbidden": ("viewer", url("start")),
        "bad request": ("viewer", url("metrics") + "?period=never"),
        "own account": ("viewer", url("me")),
        "own password": ("admin", url("password")),
        "second factor": ("viewer", url("second_factor")),
        "no account found": ("admin", url("accounts") + "?q=zebra"),
        "admin": ("admin", reverse("admin:index")),
        "admin login": ("nobody", reverse("admin:login")),
        "admin password": ("admin", reverse("admin:password_change")),
        **{
            f"admin {model._meta.model_name}s": ("admin", admin_url(model, "changelist"))
            for model in _OUR_MODELS
        },
    }


def full(world):
    """Each template at least once, in each of its main shapes."""
    runs, typed = {name: run.pk for name, run in world.runs.items()}, quote(f"lost{world.mark}")
    batch, drift, flows = runs["unknown_effect"], world.runs["drift"], world.flows
    notes = Artifact.objects.filter(ledger=drift.ledger_id).latest("version")
    fired = world.schedules["fired"].pk
    pages = {
        **{name: url(name) for name in LISTS},
        "search": url("runs") + f"?q={typed}",
        "item": url("item") + f"?key={quote(world.item)}",
        **{name: url(name) for name in ("reconciliations", "differences")},
        "reconciliation": url("reconciliation", world.reconciliations["ended"].pk),
        "closed requests": url("reviews") + "?show=closed",
        **{
            f"run {name}": url("run", runs[name])
            for name in ("unknown_effect", "drift", "agent", "recovered", "failed_closed", "queued")
        },
        "run running": url("run", runs["running"]),
        "ledger": url("ledger", batch),
        "writes": url("ledger", batch) + "?show=effects",
        "empty ledger": url("ledger", runs["queued"]),
        "transcript": url("transcript", runs["agent"]),
        "artifact": url("artifact", drift.pk, notes.pk) + "?compare=1",
        **{
            f"action {name}": url("action", batch, name)
            for name in ("confirm_effect", "replace_input", "replay", "roll_back", "refresh")
        },
        "action answer": url("action", runs["question"], "answer"),
        "receipt": url("receipt", runs["paused"], world.receipt.event.number),
        "signal": url("signal", runs["signal"]),
        "start form": url("start") + f"?workflow={quote(flows.upload.name)}",
        "schedule": url("schedule", fired),
        "schedule form": url("schedule_change", fired),
        "schedule removal": url("schedule_remove", fired),
        "drill": url("drill", world.drill.pk),
        "bulk under way": url("bulk", world.bulks["working"].pk),
        "bulk preview": url("bulk", world.bulks["preview"].pk),
        "bulk receipt": url("bulk", world.bulks["finished"].pk),
    }
    to_review = {
        f"request {name}": url("review", world.approvals[name].pk)
        for name in ("review", "effect", "action", "rejected")
    }
    to_review["bulk request"] = url("bulk", world.bulks["asked"].pk)
    return {
        **{name: ("operator", address) for name, address in pages.items()},
        **{name: ("reviewer", address) for name, address in to_review.items()},
        **{name: ("admin", address) for name, address in (_accounts(world) | _admin()).items()},
    }


def _accounts(world):
    return {
        "accounts": url("accounts"),
        "new account": url("account_add"),
        "new roles": url("role_give"),
        "account": url("account", world.guarded.pk),
        "account password": url("account_password", world.guarded.pk),
        "second factor reset": url("account_reset", world.guarded.pk),
    }


def second_factor():
    """Before a login has given its code, and after."""
    before = {"code": url("code")}
    after = {name: url(name) for name in ("me", "second_factor", "second_factor_remove")}
    return [{name: ("viewer", to) for name, to in each.items()} for each in (before, after)]


def _admin():
    pages = {}
    for model in _OUR_MODELS:
        name, pk = model._meta.model_name, model.objects.order_by("pk").last().pk
        pages[f"admin {name}s"] = admin_url(model, "changelist")
        pages[f"admin {name}"] = admin_url(model, "change", pk)
        if name == "rolegrant":
            pages["admin new grant"] = admin_url(model, "add")
            pages["admin grant removal"] = admin_url(model, "delete", pk)
            pages["admin grant history"] = admin_url(model, "history", pk)
    return pages


def variants(world):
    """The same templates again, for every other run, action, request and schedule."""
    batch = world.runs["unknown_effect"].pk
    return {
        **{f"run {name}": ("operator", url("run", run.pk)) for name, run in world.runs.items()},
        **{f"action {name}": ("operator", url("action", batch, name)) for name in ACTIONS},
        **{
            f"action {action} for {name}": ("operator", url("action", world.runs[name].pk, action))
            for name, action in [
                *[(cause, "override") for cause in ("changed_call", "changed_effect", "unreached")],
                *[("twin", "adopt"), ("missing_write", "catch_up"), ("relied_on", "undo_shared")],
                *[("drift", "refresh"), ("drift", "keep_frozen"), ("budget", "change_rule")],
            ]
        },
        **{
            f"request {name}": ("reviewer", url("review", each.pk))
            for name, each in world.approvals.items()
        },
        "run for a viewer": ("viewer", url("run", batch)),
        "inbox for a viewer": ("viewer", url("inbox")),
        "paused schedule": ("operator", url("schedule", world.schedules["paused"].pk)),
    }
