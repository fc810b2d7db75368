"""Starts runs. It joins the caller's transaction, if there is one."""

import uuid
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django.db import IntegrityError, connection, transaction

from approvals import roles
from approvals.models import Role
from ledger import audit, prepared, transactions
from ledger.common import clock
from ledger.common.redaction import hiding
from ledger.common.text import clean
from ledger.errors import Invalid, Refused
from ledger.models import Budget, Ledger
from runs import descriptions
from runs.authoring.workflows import MAX_PRIORITY, Workflow
from runs.lifecycle import admission
from runs.models import PrunedStartKey, Run
from runs.models.states import State
from runs.registry import catalog, inputs
from runs.serialization import digests, tagged
from runs.serialization.plain import canonical
from runs.system import wakeup

AUTO_ACTIONS = ("resume", "retry", "verify", "refresh", "pause", "replay")
MAX_KEY = 200
MAX_DEADLINE_SECONDS = 10**9
# One statement, which sees a run that is being pruned in one table or the other. The second
# condition is the index's own, and lets both databases use it.
_TAKEN = """
    SELECT id FROM runsconsole_run WHERE start_key = %s AND NOT (start_key = '')
    UNION ALL SELECT run_id FROM runsconsole_pruned_start_key WHERE digest = %s
"""


@hiding(afresh=False)
def start(
    workflow: Workflow[Any] | str,
    given: Mapping[str, Any] | None = None,
    *,
    key: str = "",
    user: Any = None,
    goal: str = "",
    auto: Iterable[str] | str = "all",
    priority: int | None = None,
    deadline: datetime | float | None = None,
) -> Run:
    """Start a run, or return the one that this key started with the same input."""
    if isinstance(workflow, str):
        workflow = catalog.find(workflow)
    if user is not None:
        roles.require(user, Role.OPERATOR, workflow.name, "start this run")
    if key != clean(key, MAX_KEY):
        raise Invalid(f"A start key is plain text of up to {MAX_KEY} characters, or '' for none.")
    priority = workflow.priority if priority is None else priority
    if abs(priority) > MAX_PRIORITY:
        raise Invalid(f"A priority lies between -{MAX_PRIORITY} and {MAX_PRIORITY}.")
    allowed = auto_actions(auto)
    clock.sync()  # Its deadline and its place in line must not depend on this host's clock.
    stored = inputs.store(workflow, {} if given is None else given)
    asked = [workflow.name, tagged.loads(stored)] if key else None
    if key and (earlier := _started_with(key, asked)):
        return earlier
    try:
        return transactions.with_one_write(
            lambda: create(
                workflow,
                stored,
                user or audit.ENGINE,
                start_key=key,
                start_digest=_start_digest(asked, digests.for_a_new_run()) if key else "",
                started_by=user,
                goal=goal,
                auto=allowed,
                priority=priority,
                **({} if deadline is None else {"deadline": _deadline(deadline)}),
            )
        )
    except IntegrityError:
        if key and (rival := _started_with(key, asked)):
            return rival
        raise


def create(workflow: Workflow[Any], stored: str, actor: audit.Actor, **fields: Any) -> Run:
    """Write a new run, inside a transaction or `with_one_write`."""
    now, ledger = clock.now(), prepared.with_key(prepared.new(Ledger))
    ledger.seal()
    fields["goal"] = clean(fields.get("goal") or workflow.goal, 1000)
    fields.setdefault("lineage", uuid.uuid4())
    fields.setdefault("digest_key", _digest_key(fields.get("restart_of") or fields.get("parent")))
    run = prepared.built(
        Run,
        ledger_id=ledger.pk,
        workflow=workflow.name,
        title=descriptions.of_run(workflow, stored),
        outline=list(workflow.outline),
        input=stored,
        created_at=now,
        changed_at=now,
        **admission.columns(workflow, stored) | fields,
    )
    run.keep_ledger(ledger)
    said = f"Started turn {run.turn:,}." if run.chain else "Started the run."
    states, data = ("", State.QUEUED), {"auto": run.auto}
    event = audit.next_event(ledger, actor, "started", said, states=states, data=data)
    budgets = [
        Budget(ledger=ledger, name=name, limit=str(limit))
        for name, limit in workflow.budgets.items()
    ]
    prepared.save_together([ledger, run, event, *budgets], [])
    transaction.on_commit(wakeup.notify)
    return run


def _digest_key(relative: Run | None) -> str:
    """A child's or a restart's digests are compared with those of the run that it comes from."""
    return ((relative and digests.find(relative.digest_key)) or digests.for_a_new_run()).key_id


def _deadline(given: datetime | float) -> datetime:
    if isinstance(given, datetime) and given.tzinfo is None:
        raise Invalid("A deadline needs a time zone.")
    seconds = given.timestamp() - clock.seconds() if isinstance(given, datetime) else given
    if not 0 < seconds <= MAX_DEADLINE_SECONDS:
        raise Invalid("A deadline lies in the future, and within 30 years.")
    return given if isinstance(given, datetime) else clock.after(given)


def auto_actions(auto: Iterable[str] | str) -> list[str]:
    names = [name.strip() for name in (auto.split(",") if isinstance(auto, str) else auto)]
    if names == ["all"]:
        return list(AUTO_ACTIONS)
    if names == ["none"]:
        return []
    if unknown := [name for name in names if name not in AUTO_ACTIONS]:
        raise Invalid(
            f"{unknown[0][:80]!r} is no tier-1 action. "
            f"Give all, none, or some of {', '.join(AUTO_ACTIONS)}."
        )
    return [name for name in AUTO_ACTIONS if name in names]


def _start_digest(asked: Any, scheme: digests.Scheme) -> str:
    """A Django row counts by its key alone, since the first start may well have changed it."""
    with digests.using(scheme if scheme.format_1 else digests.UNKEYED):
        return scheme.of_text(canonical(asked))


def _started_with(key: str, asked: Any) -> Run | None:
    with connection.cursor() as cursor:
        cursor.execute(_TAKEN, [key, PrunedStartKey.digest_of(key)])
        if not (taken := cursor.fetchone()):
            return None
    run_id = Run._meta.pk.to_python(taken[0])
    if not (run := Run.objects.filter(pk=run_id).first()):
        raise Refused(
            f"The key {key!r} already started run {run_id}, which has ended and been deleted. "
            "To do its work again, give a new key."
        )
    if (scheme := digests.find(run.key_of_start_digest)) is None:
        raise Refused(
            f"The key {key!r} already started run {run.id}. Its input cannot be compared, as it "
            "began under a secret key that is not in RUNSCONSOLE_FIELD_KEY_FALLBACKS."
        )
    if run.start_digest != _start_digest(asked, scheme):
        raise Refused(f"The key {key!r} already started run {run.id}, with another input.")
    return run
