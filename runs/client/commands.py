"""Starts, signals, recovers and decides, through the services that the pages use."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from approvals import roles
from approvals.models import Approval, Role
from ledger.errors import Invalid, NotFound
from runs import starting
from runs.access import totp
from runs.authoring.workflows import Workflow
from runs.client import schema
from runs.client.queries import with_runs
from runs.client.references import Ref, id_of, run_for
from runs.handoff import serializers
from runs.handoff.schema import RunBrief
from runs.lifecycle.signals import send_signal
from runs.recovery import decisions, service
from runs.recovery.options import Request
from runs.registry import catalog
from runs.serialization.plain import plain

Decision = Literal["approve", "reject", "reject_and_stop", "send_back", "revoke"]
NOT_GIVEN: Any = object()
_DECISIONS: dict[str, Callable[[Any, Any, str], Approval]] = {
    "approve": decisions.approve,
    "reject": decisions.reject,
    "reject_and_stop": decisions.reject_and_stop,
    "send_back": decisions.send_back,
    "revoke": decisions.revoke,
}


def start(
    workflow: Workflow[Any] | str,
    input: Mapping[str, Any] | None = None,  # noqa: A002
    *,
    key: str = "",
    goal: str = "",
    auto: Iterable[str] | str = "all",
    priority: int | None = None,
    deadline: datetime | float | None = None,
    user: Any = None,
) -> RunBrief:
    """It joins the caller's transaction: no worker sees the run before the commit."""
    found = _find(workflow, user) if isinstance(workflow, str) else workflow
    run = starting.start(
        found, input, key=key, user=user, goal=goal, auto=auto, priority=priority, deadline=deadline
    )
    return serializers.run_brief(run)


def _find(name: str, user: Any) -> Workflow[Any]:
    try:
        return catalog.find(name)
    except NotFound:
        if user is not None:  # The refusal names other workflows, which not everyone may see.
            roles.require(user, Role.OPERATOR, name[:100], "start this run")
        raise


def signal(
    run: Ref,
    name: str,
    data: Any = None,
    *,
    id: str | int | UUID | None = None,  # noqa: A002
    user: Any = None,
) -> RunBrief:
    """It is kept until a wait takes it. A second with the same `id` is accepted and dropped."""
    delivery = send_signal(run_for(run, user).pk, name, data, signal_id=id, user=user)
    return serializers.run_brief(delivery.run)


def preview(
    run: Ref, action: str, *, step: str = "", items: Iterable[str] = (), user: Any = None
) -> schema.Preview:
    """What an action would keep, redo and lose, or why it is not possible. Nothing changes."""
    found, request = run_for(run, user), Request(action, step=step, items=_keys(items))
    service.check(request)
    option = service.options(service.target(found, action), request)[action]
    why_not = option.why_not or None
    return {**serializers.action(option), "available": option.available, "why_not": why_not}


def recover(
    run: Ref,
    action: str,
    *,
    user: Any,
    reason: str = "",
    step: str = "",
    items: Iterable[str] = (),
    input: dict[str, Any] | None = None,  # noqa: A002
    result: Any = NOT_GIVEN,
    token: str = "",
) -> schema.Receipt:
    """Take an action or, at tier 3, ask for it. With a preview's `token`, only if that holds."""
    given = None if result is NOT_GIVEN else json.dumps(plain(result))
    request = Request(action, reason, step, _keys(items), input, given, token)
    receipt = service.recover(run_for(run, user).pk, request, _person(user))
    return {
        "action": receipt.option.name,
        "tier": receipt.option.tier,
        "message": receipt.message,
        "run": serializers.run_brief(receipt.run),
        "approval": serializers.approval(receipt.approval) if receipt.approval else None,
        "new_run": serializers.run_brief(receipt.new_run) if receipt.new_run else None,
    }


def decide(
    approval: Ref, decision: Decision, *, user: Any, reason: str = "", code: str = ""
) -> schema.RunApproval:
    """`code` is from the user's authenticator app, where a second factor is required."""
    if decision not in _DECISIONS:
        raise Invalid(f"{decision!r} is no decision. There are: {', '.join(_DECISIONS)}.")
    with totp.vouching(_person(user), code):
        return with_runs([_DECISIONS[decision](id_of(approval), user, reason)])[0]


def _keys(items: Iterable[str]) -> tuple[str, ...]:
    return (items,) if isinstance(items, str) else tuple(items)


def _person(user: Any) -> Any:
    if user is None:
        raise Invalid("Recoveries and decisions are recorded in a person's name: give a user.")
    return user
