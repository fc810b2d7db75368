"""Rules that hold the receiver's requests against the ledger. Each yields its breaches."""

import json
from collections import Counter
from collections.abc import Iterator

from campaign.checker.books import Books
from campaign.checker.log import Log


def each_has_its_intent(books: Books, log: Log) -> Iterator[str]:
    seen = set()
    for request in log.requests:
        attempt = books.attempt(request.key, request.attempt)
        if not attempt or attempt["started"] > request.at or (request.key, request.attempt) in seen:
            yield f"{request.what} was sent without an intent of its own."
        elif request.landed and attempt["outcome"] in ("absent", "not_sent", "rejected"):
            yield f"{request.what} landed, but the ledger says {attempt['outcome']}."
        seen.add((request.key, request.attempt))


def the_ledger_is_true(books: Books, log: Log) -> Iterator[str]:
    landed = {request.key for request in log.landings}
    for key, effect in books.effects.items():
        if (effect.state == "happened") != (key in landed):
            yield f"{books.name(effect)} {effect.path} is {effect.state}; the receiver disagrees."


def approvals_cover_one_write(books: Books, log: Log) -> Iterator[str]:
    events = (event for trail in books.events.values() for event in trail)
    voided = {e.data["approval"]: e.at for e in events if e.kind == "approval_void"}
    uses = Counter[str]()
    for request in log.requests:
        attempt = books.attempt(request.key, request.attempt)
        approval = books.approvals.get(attempt.get("approval", ""))
        if approval is None:
            if request.kind == "approved":
                yield f"{request.what} was sent without its approval."
            continue
        uses[attempt["approval"]] += request.landed
        shown = dict(json.loads(approval.terms))
        until = min(approval.expires_at, voided.get(attempt["approval"], approval.expires_at))
        if approval.decided_by_id in (None, approval.requested_by_id):
            yield f"No second person approved {request.what}."
        elif request.at < approval.decided_at.timestamp() or attempt["started"] > until.timestamp():
            yield f"{request.what} was sent while its approval was not in force."
        if shown.get("value") != str(request.value) or request.what not in shown.get("what", ""):
            yield f"{request.what} was sent with {request.value}, but the reviewer saw {shown}."
        if approval.bound_key != request.key:
            yield f"The approval for {request.what} was not used up by it."
    for approval_id, count in uses.items():
        if count > 1:
            yield f"One approval covered {count} writes: {books.approvals[approval_id].title}."
