"""A hand-off in sentences. The terminal and Markdown both set these, and both escape them."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from ledger.common.text import counted
from runs.handoff import reports
from runs.handoff.schema import (
    LISTED,
    ActionView,
    AssumptionView,
    BlockerView,
    CheckpointView,
    Handoff,
)
from runs.models.causes import NextAction
from runs.models.states import MOVING, State
from runs.serialization.plain import shown

_RESUME = {"reused": "Reused", "rechecked": "Checked again", "redone": "Redone"}
_IN_BRIEF = 5


def title(run: Handoff) -> str:
    state = "Stalled" if run["stalled"] else State(run["state"]).label
    then = f" ({NextAction(run['next_action']).label.lower()})" if run["next_action"] else ""
    return f"{run['title']}: {'Pausing' if run['pausing'] else state}{then}"


def sections(run: Handoff) -> list[tuple[str, list[str]]]:
    """Headings with their lines. Those with nothing to say are left out."""
    parts = {
        "What it is for": _purpose(run),
        "Where it stands": _standing(run),
        "What is done": _done(run),
        "Writes to the outside world": _writes(run),
        "Approvals": _approvals(run),
        "Assumptions, and what is stale": _freshness(run),
        "Artifacts": _artifacts(run),
        "The last resume": _resume(run),
        "What is safe next": _actions(run),
        "Who may act": _people(run),
        "How to roll back": _roll_back(run),
    }
    return [(heading, lines) for heading, part in parts.items() if (lines := list(part))]


def time_of(iso: str) -> str:
    return f"{datetime.fromisoformat(iso).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def tally(counts: Mapping[str, object]) -> str:
    states = ("completed", "skipped", "failed", "pending")
    return ", ".join(f"{counts[state]:,} {state}" for state in states)


def _of(name: str, item: str | None) -> str:
    return f"{name} ({item})" if name and item else name or item or ""


def _call(call: CheckpointView) -> str:
    return _of(call["name"], call["item"])


def _more(total: int, listed: int) -> list[str]:
    return [f"And {total - listed:,} more."] if total > listed else []


def _changes(of: BlockerView | AssumptionView) -> Iterator[str]:
    for each in of["changes"]:
        yield f"{each['where'] or 'It'} was {each['old']}, and is now {each['new']}"
    if of["more_changes"]:
        yield "There are more changes."


def _purpose(run: Handoff) -> Iterator[str]:
    if run["goal"]:
        yield run["goal"]
    by = f" by {run['started_by']}" if run["started_by"] else ""
    yield f"Run {run['id']} of {run['workflow']}, started{by} at {time_of(run['created_at'])}."
    if run["input"]:
        given = {name: value for name, value in run["input"].items() if value is not None}
        yield f"Input: {shown(given, 500)}"
    links = {"Owner": run["owner"], "Part of run": run["parent"], "Restart of": run["restart_of"]}
    yield from (f"{label}: {value}" for label, value in links.items() if value)
    if run["continues"]:
        yield f"It is turn {run['turn']:,}, and continues the run {run['continues']}."


def _standing(run: Handoff) -> Iterator[str]:
    yield f"{State(run['state']).label} since {time_of(run['changed_at'])}."
    if run["summary"] and (not run["blockers"] or run["state"] == State.PAUSED):
        yield run["summary"]
    yield from run["caveats"]
    for each in run["blockers"]:
        where = _of(each["step"], each["item"])
        until = f" Next at {time_of(each['wake_at'])}." if each["wake_at"] else ""
        yield f"{where}: {each['message']}{until}" if where else each["message"] + until
        if each["cause"] != "drift":  # those are listed with the assumptions
            yield from _changes(each)
    yield from _more(run["totals"]["blockers"], len(run["blockers"]))
    for child in run["children"]:
        yield f"Child run {child['id']} ({child['title']}): {State(child['state']).label}."
    yield from _more(run["totals"]["children"], len(run["children"]))
    if run["stalled"]:
        yield f"Its worker, {run['worker']}, has died or stopped answering."
    if not run["worker_alive"] and not run["ended_at"]:
        effect = "nothing moves" if run["state"] in MOVING else "it cannot go on"
        yield f"No worker is alive: {effect} until one is started."
    if run["not_taken"]:
        yield run["not_taken"]
    if run["continued_as"]:
        yield f"The next turn is the run {run['continued_as']}."
    if run["progress"]:
        yield f"Last reported progress: {reports.in_words(run['progress'])}"
    for name, value in list(run["published"].items())[:LISTED]:
        yield f"Published {name}: {shown(value, 300)}"
    yield from _more(len(run["published"]), LISTED)
    if run["result"] is not None:
        yield f"Result: {shown(run['result'])}"


def _done(run: Handoff) -> Iterator[str]:
    last = run["last_checkpoint"]
    where = f"{_call(last)}, at {time_of(last['at'])}" if last else "none yet"
    yield f"Last safe checkpoint: {where}."
    if run["steps"]:
        earlier = run["totals"]["steps"] - len(run["steps"])
        # A child is recorded when it starts and when it ends, and only its ending is work done.
        names = [_call(step) for step in run["steps"] if step["kind"] != "child"]
        if names := [f"{earlier:,} earlier"] * bool(earlier) + names:
            yield f"Steps: {'; '.join(names)}."
    when = ", before the rollback" if run["rolled_back"] else ""
    yield from (f"{batch['name']}: {tally(batch)}{when}." for batch in run["batches"])
    yield from _more(run["totals"]["batches"], len(run["batches"]))
    for each in run["failed_items"]:
        yield f"Failed {each['key']}: {each['reason']}"
    yield from _more(run["ledger"]["failed"], len(run["failed_items"]))
    for each in run["skipped_items"]:
        by = f" by {each['skipped_by']}" if each["skipped_by"] else ""
        yield f"Skipped {each['key']}{by}: {each['reason']}"
    yield from _more(run["ledger"]["skipped"], len(run["skipped_items"]))
    for failure in run["handled"]:
        yield f"Failed, and handled: {_of(failure['name'], failure['item'])}. {failure['reason']}"
    yield from _more(run["totals"]["handled"], len(run["handled"]))
    yield from (f"Left unmade by {each['left_by']}: {each['what']}." for each in run["gaps"])
    yield from _more(run["totals"]["gaps"], len(run["gaps"]))
    for budget in run["budgets"]:
        limit = f" of {budget['limit']}" if budget["limit"] else ""
        yield f"Budget {budget['name']}: {budget['spent']}{limit} spent."


def _writes(run: Handoff) -> Iterator[str]:
    if not (run["effects"] or run["already_made"]):
        yield "None."
    for each in run["effects"]:
        others = {
            "may have": each["in_doubt"],
            "did not": each["not_happened"],
            "undone": each["undone"],
        }
        rest = "".join(f", {count:,} {what}" for what, count in others.items() if count)
        yield f"{each['label']}: {each['happened']:,} happened{rest}."
    yield from _more(run["totals"]["effects"], len(run["effects"]))
    for call in run["already_made"]:
        since = ", and since undone" if call["undone"] else ""
        yield f"Already made{since}: {_of(call['name'], call['item'])}, as {call['write']}."
    yield from _more(run["totals"]["already_made"], len(run["already_made"]))
    for write in run["effects_in_doubt"]:
        yield (
            f"May have happened: {_of(write['name'], write['item'])}, {write['description']}, "
            f"key {write['key']}, "
            f"{counted(write['attempts'], 'attempt')}, with {shown(write['arguments'], 300)}"
        )
    yield from _more(run["totals"]["effects_in_doubt"], len(run["effects_in_doubt"]))


def _approvals(run: Handoff) -> Iterator[str]:
    for each in run["approvals"]:
        yield f"{each['id']} ({each['state']}): {each['description']}. {each['fate']}"
        if each["state"] == "pending":
            if each["reason"]:
                yield f"Asked by {each['requested_by'] or 'the workflow'}: {each['reason']}"
            yield from (f"{label}: {value}" for label, value in each["terms"])
            yield f"It expires at {time_of(each['expires_at'])}."
    yield from _more(run["totals"]["approvals"], len(run["approvals"]))


def _freshness(run: Handoff) -> Iterator[str]:
    for each in run["assumptions"]:
        name = f"{_of(each['name'], each['item'])} ({each['state']})"
        yield f"{name}:" if each["changes"] else f"{name}: {shown(each['old'], 200)}"
        yield from _changes(each)
    yield from _more(run["totals"]["assumptions"], len(run["assumptions"]))
    yield from (f"Stale: {_call(call)}" for call in run["stale"])
    yield from _more(run["totals"]["stale"], len(run["stale"]))


def _artifacts(run: Handoff) -> Iterator[str]:
    for each in run["artifacts"]:
        yield (
            f"{_of(each['name'], each['item'])}, version {each['version']}: {each['kind']}, "
            f"{each['condition']}, {each['fate']}, {counted(each['size'], 'byte')}."
        ) + "".join(f" {caveat}" for caveat in each["caveats"])
    yield from _more(run["totals"]["artifacts"], len(run["artifacts"]))


def _resume(run: Handoff) -> Iterator[str]:
    if report := run["last_resume"]:
        yield f"At {time_of(report['at'])}, by {report['worker']}."
        for key, heading in _RESUME.items():
            pairs = report["examples"].get(key, [])[:_IN_BRIEF]
            some = "; ".join(f"{what} ({why})" if why else what for what, why in pairs)
            count = f"{heading}: {report['counts'].get(key, 0):,}"
            yield f"{count}, such as {some}." if some else f"{count}."


def _action(action: ActionView) -> str:
    mark = ", recommended" if action["recommended"] else ""
    return f"{action['name']} (tier {action['tier']}{mark}): {action['summary']}"


def _actions(run: Handoff) -> Iterator[str]:
    if run["advice"]:
        yield run["advice"]
    if run["gaps"] and run["state"] in ("completed", "recovered"):
        yield "No action here makes what was left unmade. If it is wanted, start a new run."
    elif not run["actions"]:
        yield "Nothing is left to do."
    yield from map(_action, sorted(run["actions"], key=lambda action: not action["recommended"]))


def _people(run: Handoff) -> Iterator[str]:
    if run["actions"]:
        tiers = {action["tier"]: action["who"] for action in run["actions"]}
        yield from (f"Tier {tier}: {who}" for tier, who in sorted(tiers.items()))
        for role in ("operators", "reviewers"):
            names = ", ".join(run["people"][role]) or "nobody has this role"
            more = _more(run["totals"][role], len(run["people"][role]))
            yield " ".join([f"{role.capitalize()}: {names}.", *more])


def _roll_back(run: Handoff) -> Iterator[str]:
    undo = run["roll_back"]
    if undo["possible"]:
        yield f"Ask for roll_back, at tier 3. {undo['summary']}"
        yield from (f"Kept: {line}" for line in undo["stays"])
    else:
        yield f"Not possible now. {undo['summary']}"
