"""Writes notices, in the transaction of the change. With no channel, it makes no query."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models.signals import post_save
from django.dispatch import receiver

from approvals.lifecycle import approval_asked
from approvals.models import Approval
from ledger.common import clock
from ledger.common.settings import conf
from ledger.common.text import clean
from ledger.models import Artifact
from runs.lifecycle.transitions import run_changed
from runs.models import Notice, Run
from runs.models.causes import QUIET, Cause
from runs.models.states import State
from runs.notices.channels import Channel, configured

Event = Notice.Event


def need_of(columns: Mapping[str, Any]) -> str:
    """The cause for which a run needs an operator, or an empty string."""
    cause: str = columns.get("cause", "")
    return cause if columns.get("needs_person_since") and cause not in QUIET else ""


@receiver(run_changed)
def on_change(run: Run, before: Mapping[str, Any], **_: Any) -> None:
    if not _channels():
        return
    if (need := need_of(vars(run))) and run.state != State.AWAITING_APPROVAL:
        asked_in_vain = before.get("state") == State.AWAITING_APPROVAL and run.next_action
        if need != need_of(before) or asked_in_vain:
            why = str(Cause(need).label) + (f" ({run.subject})" if run.subject else "")
            _post(run, Event.NEEDS_PERSON, why, run.summary, next_action=run.next_action)
    # A child's ending is its parent's business, and a turn that continues has not finished.
    goes_on = run.continued_as and not run.rolling_back
    if run.ended_at and not before.get("ended_at") and not (run.parent_id or goes_on):
        _post(run, Event.FINISHED, str(State(run.state).label), run.summary)


@receiver(approval_asked)
def on_request(approval: Approval, **_: Any) -> None:
    if not _channels():
        return
    run, expires = Run.objects.get(ledger_id=approval.ledger_id), approval.expires_at
    warning = timedelta(seconds=conf.expiry_warning_seconds)
    warn_at = expires - min(warning, (expires - approval.requested_at) / 2)
    for event, due_at in ((Event.APPROVAL_ASKED, None), (Event.APPROVAL_EXPIRING, warn_at)):
        _post(run, event, "", approval.heading, approval, due_at, expires_at=expires.isoformat())


@receiver(post_save, sender=Artifact)
def on_artifact(instance: Artifact, created: bool, **_: Any) -> None:
    usable = instance.kind == Artifact.Kind.DELIVERABLE and instance.condition == "complete"
    if created and usable and _channels():
        run = Run.objects.get(ledger_id=instance.ledger_id)
        _post(run, Event.DELIVERABLE, "", str(instance), artifact=instance.pk)


def _channels() -> list[Channel]:
    try:
        return list(configured().values())
    except ImproperlyConfigured:  # It must stop no run. The system check reports it.
        return []


def _post(
    run: Run,
    event: str,
    topic: str,
    text: str,
    approval: Approval | None = None,
    due_at: datetime | None = None,
    **more: Any,
) -> None:
    facts = {
        "workflow": run.workflow,
        "title": run.heading,
        "state": run.state,
        "cause": run.cause,
        "topic": clean(topic, 200),
        "text": clean(text, 500),
        **more,
    }
    Notice.objects.bulk_create(
        Notice(
            channel=channel.name,
            event=event,
            run_id=run.pk,
            approval=approval.pk if approval else None,
            facts=facts,
            interventions=run.interventions,
            created_at=clock.now(),
            due_at=due_at or clock.after(channel.after),
        )
        for channel in _channels()
        if channel.wants(event, run.workflow)
    )
