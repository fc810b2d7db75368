"""What the workers of the fault tests run. Steps and effects alike report to the receiver."""

import json
import os
import signal
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from celery import current_app
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import get_random_string

from runs.system import kill_timer, wakeup
from runsconsole import ABSENT, Cancelled, Failed, Rejected, effect, step, transactional, workflow

URL = os.environ["RECEIVER"]
TIMEOUT = float(os.environ.get("EFFECT_TIMEOUT", "120"))

if "DIE_AT_THE_DOORBELL" in os.environ:
    wakeup.notify = lambda: os.kill(os.getpid(), signal.SIGKILL)
if "PAUSED_MACHINE" in os.environ:  # A paused virtual machine stops the kernel's timers too.
    kill_timer._create = lambda: lambda at: None
if seconds := os.environ.get("VISIBILITY_TIMEOUT"):
    current_app.conf.broker_transport_options["visibility_timeout"] = int(seconds)


def tell(body, key="", url=URL, timeout=120):
    request = Request(url, json.dumps(body).encode(), {"Idempotency-Key": key})
    with urlopen(request, timeout=timeout) as reply:
        return json.load(reply)["id"]


def send(op, body):
    if doorstep := os.environ.get("DOORSTEP"):  # A test can stop it here, before it has sent.
        tell(body, op.key, doorstep)
    return tell(body, op.key, timeout=TIMEOUT)


post = effect("Post", timeout=TIMEOUT, settle=0.5)(send)
mail = effect("Mail", timeout=TIMEOUT)(send)


@post.verify
def find(op, body):
    try:
        with urlopen(f"{URL}?key={op.key}", timeout=60) as reply:
            return json.load(reply)["id"]
    except HTTPError as error:
        return ABSENT if error.code == 404 else None


@workflow("invoices")
def invoices(run, count: int):
    return len(run.each("Invoices", range(count), lambda item, n: item.effect("Post", post, n)))


@workflow("write")
def write(run, name: str, lookup: bool = True, sleep: float = 0):
    run.step("Read", tell, f"read {name}")
    run.sleep("Sleep", sleep)
    run.effect("Write", post if lookup else mail, name)


book = effect("Book", timeout=TIMEOUT, settle=0.1)(lambda op, body: send(op, body))  # noqa: PLW0108
book.verify(find)
book.undo(lambda op, body: send(op, f"undo {body}")).verify(find)


def passing(place):
    """A test can kill the worker here."""
    tell(place, url=os.environ["DOORSTEP"])


@effect("Charge", timeout=TIMEOUT, settle=0.1)
def decline(op):
    passing("charge")
    raise Rejected("Declined.")


decline.verify(lambda op: ABSENT)


def insert(text):
    key = get_random_string(32)
    Session.objects.create(session_key=key, session_data=text, expire_date=timezone.now())
    transaction.on_commit(lambda: passing(f"committed {text}"))
    passing(text)


reserve = transactional("Reserve")(lambda: insert("reserve"))
reserve.undo(lambda: insert("release"))


@workflow("order")
def order(run):
    run.effect("Hold", book, "hold")
    try:
        with run.saga():
            passing("before the transaction")
            run.transaction("Reserve", reserve)
            passing("before the charge")
            try:
                run.catching().effect("Charge", decline)
            except Failed:
                passing("after the failure")
                run.effect("Backup", book, "backup")
            passing("before the undo")
            run.undo("Hold")
            passing("after the undo")
            run.each("Lines", (1, 2), lambda item, n: item.effect("Pack", book, f"line {n}"))
            passing("before the wait")
            try:
                run.wait_for("delivered")
            except Cancelled:
                passing("after the cancel")
                raise
    except Cancelled:
        passing("after the saga")
        run.effect("Tell", post, "told")
        raise


@workflow("poison")
def poison(run):
    run.step("Read", tell, "read poison")
    run.step("Parse", lambda: os.kill(os.getpid(), signal.SIGKILL))


@step(timeout=0.5)
def hang():
    while not Path("mended").exists():
        time.sleep(0.1)


@workflow("hang")
def hung(run):
    run.step("Fetch", hang)
