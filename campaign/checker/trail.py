"""Rules on how runs end, and on their audit trails. Each yields its breaches."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from campaign.checker.books import Books
from campaign.checker.log import Log


def every_run_ends(books: Books, log: Log) -> Iterator[str]:
    started = Counter(run.start_key for run in books.runs.values())
    for order in log.orders:
        if started[order.name] != 1:
            yield f"{order.name} was started {started[order.name]} times."
    for run in books.runs.values():
        if run.ended_at is None or run.needs_person_since:
            yield f"{books.name(run)} is left {run.state} ({run.cause}): {run.summary}"
    for name, run in books.last_runs.items():
        given_up = log.times("roll_back" if run.rolling_back else "cancel", name)
        if run.state == "failed_closed" and not given_up:
            yield f"{name} has failed, though nobody gave it up: {run.summary}"


def no_run_meets_an_error(books: Books, log: Log) -> Iterator[str]:
    """No fault makes the campaign's code raise one, so it is the engine's own."""
    for events in books.events.values():
        for event in events:
            if event.data.get("cause") == "error":
                yield f"{books.name(event)} stopped with an error: {event.message}"


def approvals_are_decided_once(books: Books, log: Log) -> Iterator[str]:
    events = [event for trail in books.events.values() for event in trail]
    for kinds in (("approval_approved", "approval_rejected"), ("approval_used",)):
        counts = Counter(event.data["approval"] for event in events if event.kind in kinds)
        for approval_id, approval in books.approvals.items():
            done = approval.used_at if "approval_used" in kinds else approval.decided_at
            if counts[approval_id] != bool(done):
                yield f"{books.name(approval)} has {counts[approval_id]} of {kinds} for a request."


def every_change_is_audited(books: Books, log: Log) -> Iterator[str]:
    for ledger, run in books.runs.items():
        events, name = books.events[ledger], books.name(run)
        state, head = "", ""
        for number, event in enumerate(events, 1):
            head = _hash(head, event)
            if (event.number, event.hash) != (number, head):
                yield f"The trail of {name} breaks at event {number}."
                break
            if event.to_state:
                if event.from_state != state:
                    yield f"{name} went from {state} to {event.from_state} without an event."
                state = event.to_state
        if (state, head, len(events)) != (run.state, run.audit_head, run.audit_count):
            yield f"The trail of {name} does not end where the run does."
        if books.first_fence(run) + len(books.tenures[ledger]) != run.fence:
            yield f"{name} was claimed {run.fence} times, which its trail does not show."
        deeds = [e for e in events if e.by_person and e.kind not in ("started", "state")]
        if len(deeds) < (accepted := log.accepted[str(run.id)]):
            yield f"People acted {accepted} times on {name}; its trail has {len(deeds)}."


def _hash(previous: str, event: Any) -> str:
    content = [
        *(previous, event.ledger_id, event.number, f"{event.at.timestamp():.6f}", event.actor),
        *(event.by_person, event.kind, event.message, event.reason),
        *(event.from_state, event.to_state, event.data),
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
