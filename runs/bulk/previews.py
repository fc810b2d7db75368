"""Asks the planner about each entry of a preview. It changes no run."""

from collections.abc import Iterable
from dataclasses import replace

from ledger.models import Effect
from runs.bulk import offers, selections
from runs.models import BulkEntry, Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.recovery import changes, selection, service
from runs.recovery.actions import ACTIONS
from runs.recovery.options import Option, Request
from runs.serialization.plain import digest, plain


def request_of(entry: BulkEntry) -> Request:
    return Request(
        action=entry.action,
        reason=entry.bulk.reason,
        step=entry.step,
        items=tuple(entry.items),
        input=entry.bulk.input or None,
        cause=entry.cause,
        subject=entry.subject,
    )


def scope_of(option: Option) -> str:
    """What must be as the preview showed it when the action is taken."""
    about = [option.stopped and option.stopped.path, option.write and option.write.repeat_digest]
    return digest([option.tier, option.terms, about])


def plan(entry: BulkEntry) -> None:
    """The caller holds the entry's lock."""
    run = service.target(Run.objects.get(pk=entry.run_id), entry.action)
    if entry.action == offers.RECOMMENDED and (parts := _by_cause(entry, run)):
        _replace(entry, parts, entry.action)
        return
    option = _option(entry, run)
    if option.choices and (parts := _by_target(entry, run, option)):
        _replace(entry, parts, option.name)
        return
    if entry.action == offers.RECOMMENDED and _is_covered(entry, option):
        entry.delete()
        return
    entry.action = option.name or entry.action
    if why_not := option.why_not or _not_in_bulk(option):
        selections.leave_out(entry, why_not)
    else:
        entry.state, entry.tier = BulkEntry.State.READY, option.tier
        shown = ("summary", "kept", "redone", "lost", "changes", "token")
        entry.preview = plain({part: getattr(option, part) for part in shown}) | {
            "terms": plain(option.scope),
            "lines": [line for each in option.changes for line in changes.said_in_full(each)],
            "scope": scope_of(option),
            "interventions": run.interventions,
            "cause": run.cause if run.needs_person_since else "",
        }
    entry.save()


def _option(entry: BulkEntry, run: Run) -> Option:
    if entry.action == offers.TAKE:
        mine = run.owner_id == entry.bulk.requested_by_id
        summary = f"Makes {entry.bulk.requested_by} its owner. The run itself is not touched."
        return Option(summary, name=offers.TAKE, tier=1, why_not="It is yours already." * mine)
    if entry.action == offers.RECOMMENDED:
        return service.recommended(run, replace(request_of(entry), action=""))
    return service.options(run, request_of(entry))[entry.action]


def _not_in_bulk(option: Option) -> str:
    if offers.needs_a_value(option):
        return f"“{option.label}” needs a value of its own. Take it on the run's page."
    return "Several steps or items fit. Choose on the run's page." if option.choices else ""


def _is_covered(entry: BulkEntry, option: Option) -> bool:
    """An action on the whole run is taken once, however many of its stops advise it."""
    if not option.available or ACTIONS[option.name].on_items or entry.items:
        return False
    others = BulkEntry.objects.filter(bulk=entry.bulk_id, run=entry.run_id, action=option.name)
    return not option.stops and others.filter(state=BulkEntry.State.READY).exists()


def _replace(entry: BulkEntry, parts: list[BulkEntry], action: str) -> None:
    for part in parts:
        part.bulk, part.action = entry.bulk, action
    BulkEntry.objects.bulk_create(parts, batch_size=1000)
    entry.delete()


def _by_cause(entry: BulkEntry, run: Run) -> list[BulkEntry]:
    """Advice is for one cause and subject, so a run gets an entry for each that it has."""
    if entry.subject is not None or entry.items or run.state == State.PAUSED:
        return []
    stuck = selection.blockers(run, request_of(entry)).stuck().reached()
    stuck = stuck.top_level() if stuck.top_level().exists() else stuck.filter(request=None)
    kinds = list(dict.fromkeys(stuck.order_by("pk").values_list("cause", "subject")))
    loose = Effect.objects.of(run).open().filter(waived=True)
    if kinds and entry.cause in ("", Cause.UNKNOWN_EFFECT) and loose.exists():
        kinds.append((Cause.UNKNOWN_EFFECT, ""))
    # An action on the whole run releases the other stops, so those get theirs first.
    kinds.sort(key=lambda kind: any(ACTIONS[n].whole_run for n in Cause(kind[0]).info.recommended))
    return [
        BulkEntry(run=run, workflow=run.workflow, cause=cause, subject=subject)
        for cause, subject in kinds
    ]


def _by_target(entry: BulkEntry, run: Run, option: Option) -> list[BulkEntry]:
    """An action that takes one target becomes an entry for each. The planner names only a few."""
    if entry.step or offers.needs_a_value(option):
        return []
    stuck = selection.blockers(run, request_of(entry)).stuck().order_by("pk")
    about = {"cause": entry.cause, "subject": entry.subject}
    if option.name == "skip":
        keys = dict.fromkeys(stuck.of_items().values_list("item_key", flat=True))
        return list(selections.entries_for(run, list(keys), counted=False, **about))
    targets = _targets(stuck.values_list("step", "item_key", "cause", "subject"))
    targets = targets or _targets((*pair, entry.cause, entry.subject) for pair in option.choices)
    for target in targets:
        target.run, target.workflow = run, run.workflow
    return targets


def _targets(rows: Iterable[tuple[str, str, str, str | None]]) -> list[BulkEntry]:
    return [
        BulkEntry(step=step, items=[key] if key else [], cause=cause, subject=subject)
        for step, key, cause, subject in dict.fromkeys(rows)
        if step
    ]
