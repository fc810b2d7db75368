"""Appends to a ledger's audit trail."""

import json
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser

from ledger import prepared
from ledger.common import clock
from ledger.common.text import clean, scrub
from ledger.models import AuditEvent, Ledger

ENGINE = "engine"
Actor = AbstractBaseUser | str
"""A person, or the name of a worker or of the engine."""


def name_of(actor: Actor) -> str:
    return actor if isinstance(actor, str) else actor.get_username()


HEAD = ("audit_count", "audit_head", "audit_seal")
"""The fields of a ledger that an event changes."""


def record(ledger: Ledger, actor: Actor, kind: str, message: str, **more: Any) -> AuditEvent:
    """Call this in the transaction that makes the change, with `ledger` read under the lock."""
    event = next_event(ledger, actor, kind, message, **more)
    if event.by_person:  # Callers need its id, and the metrics its `post_save`.
        event.save(force_insert=True)
    prepared.save_together([] if event.by_person else [event], [(ledger, HEAD)])
    return event


def next_event(
    ledger: Ledger,
    actor: Actor,
    kind: str,
    message: str,
    *,
    reason: str = "",
    states: tuple[str, str] = ("", ""),
    data: dict[str, Any] | None = None,
) -> AuditEvent:
    """The event, chained to the last one. The caller saves it, and the ledger's `HEAD`."""
    event = prepared.new(
        AuditEvent,
        ledger_id=ledger.pk,
        number=ledger.audit_count + 1,
        at=clock.now(),
        actor=clean(name_of(actor)),
        by_person=not isinstance(actor, str),
        kind=kind,
        message=clean(message),
        reason=clean(reason, 4000),
        from_state=states[0],
        to_state=states[1],
        data=json.loads(scrub(json.dumps(data))) if data else {},
    )
    event.hash = event.hash_after(ledger.audit_head)
    ledger.extend(event.hash)
    return event
