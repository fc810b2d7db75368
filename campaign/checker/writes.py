"""Rules on what reached the receiver. Each yields its breaches."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from campaign.checker.books import Books
from campaign.checker.log import Log, Request
from campaign.terms import writes_due


def none_twice(books: Books, log: Log) -> Iterator[str]:
    landed = defaultdict[str, list[Request]](list)
    for request in log.requests:
        if request.landed:
            landed[request.what].append(request)
    for what, requests in landed.items():
        given = {books.attempt(each.key, each.attempt).get("approval") for each in requests}
        approvals = [books.approvals[each] for each in given if each in books.approvals]
        repeats = sum(a.action == "repeat_effect" and bool(a.decided_by_id) for a in approvals)
        if len(requests) > 1 + repeats:
            yield f"{what} was written {len(requests)} times, with {repeats} approved repeats."


def each_has_its_intent(books: Books, log: Log) -> Iterator[str]:
    seen = set()
    for request in log.requests:
        attempt = books.attempt(request.key, request.attempt)
        if not attempt or attempt["started"] > request.at or (request.key, request.attempt) in seen:
            yield f"{request.what} was sent without an intent of its own."
        elif request.landed and attempt["outcome"] in ("absent", "not_sent", "rejected"):
            yield f"{request.what} landed, but the ledger says {attempt['outcome']}."
        seen.add((request.key, request.attempt))


def none_lost(books: Books, log: Log) -> Iterator[str]:
    due = {what for order in log.orders for what in writes_due(*order)}
    landed = {request.key: request.what for request in log.requests if request.landed}
    made = set(landed.values())
    yield from (f"{what} never reached the receiver." for what in sorted(due - made))
    yield from (f"{what} was written, but nobody asked for it." for what in sorted(made - due))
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
