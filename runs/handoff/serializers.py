"""Single rows as plain JSON."""

import json
from datetime import datetime
from itertools import islice
from typing import Any, cast

from approvals import policy
from approvals.models import Approval
from ledger.models import (
    Adoption,
    Artifact,
    Assumption,
    Blocker,
    Checkpoint,
    Effect,
    Item,
    Resume,
    Waiver,
)
from runs import descriptions
from runs.engine.calls.effect.write import named_arguments
from runs.handoff import schema
from runs.handoff.caveats import ArtifactCaveats
from runs.handoff.schema import LISTED
from runs.models import Run
from runs.recovery.options import Option
from runs.serialization.differences import differences
from runs.serialization.plain import readable, shown


def when(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def name_of(user: Any) -> str | None:
    return None if user is None else str(user.get_username())


def run_brief(run: Run) -> schema.RunBrief:
    return {
        "id": str(run.id),
        "workflow": run.workflow,
        "title": run.heading,
        "goal": run.goal,
        "state": str(run.state),
        "next_action": str(run.next_action) or None,
        "cause": str(run.cause) or None,
        "summary": run.summary,
        "priority": run.priority,
        "created_at": run.created_at.isoformat(),
        "changed_at": run.changed_at.isoformat(),
        "ended_at": when(run.ended_at),
    }


def child(run: Run, visible: set[str] | None) -> schema.RunBrief:
    """Of a workflow that the reader's role does not cover, only the name and the state show."""
    brief = run_brief(run)
    if visible is not None and run.workflow not in visible:
        brief["title"], brief["goal"], brief["summary"] = run.workflow, "", ""
    return brief


def blocker(row: Blocker) -> schema.BlockerView:
    return {
        "step": row.step,
        "item": row.item_key or None,
        "state": row.state,
        "cause": row.cause,
        "message": f"{row.message} {row.note}".strip(),
        "since": row.since.isoformat(),
        "wake_at": when(row.wake_at),
        "changes": row.detail.get("changes", [])[:LISTED],
        "more_changes": change_count(row) > LISTED,
    }


def change_count(row: Blocker) -> int:
    """A blocker keeps only the first of many changes."""
    return int(row.detail.get("change_count", len(row.detail.get("changes", []))))


def checkpoint(row: Checkpoint | Effect | Adoption) -> schema.CheckpointView:
    kind = row.kind if isinstance(row, Checkpoint) else "effect"
    return {"name": row.name, "item": row.item_key or None, "kind": kind, "at": row.at.isoformat()}


def handled(row: Checkpoint) -> schema.HandledView:
    failure = json.loads(row.value)
    return {
        "name": row.name,
        "item": row.item_key or None,
        "kind": failure["kind"],
        "reason": failure["reason"],
        "at": row.at.isoformat(),
    }


def item(row: Item) -> schema.ItemView:
    return {"key": row.key, "reason": row.reason, "skipped_by": row.skipped_by or None}


def effect(row: Effect) -> schema.EffectView:
    return {
        "name": row.name,
        "item": row.item_key or None,
        "label": row.label,
        "description": descriptions.of_write(row),
        "key": row.key,
        "state": row.state,
        "attempts": len(row.attempts),
        "arguments": shown(named_arguments(row.arguments)),
        "can_verify": row.can_verify,
        "at": row.at.isoformat(),
    }


def adoption(row: Adoption) -> schema.AdoptionView:
    return {
        "name": row.name,
        "item": row.item_key or None,
        "write": row.made_as,
        "adopted_by": row.by or None,
        "undone": row.undone_at is not None,
    }


def gap(row: Waiver) -> schema.GapView:
    return {"what": row.text, "left_by": row.by}


def approval(row: Approval) -> schema.ApprovalView:
    return {
        "id": str(row.id),
        "state": str(row.state),
        "kind": str(row.kind),
        "action": row.action or None,
        "title": row.title,
        "description": row.heading,
        "terms": [list(term) for term in row.terms],
        "requested_by": name_of(row.requested_by),
        "reason": row.reason,
        "requested_at": row.requested_at.isoformat(),
        "expires_at": row.expires_at.isoformat(),
        "decided_by": name_of(row.decided_by),
        "used_at": when(row.used_at),
        "fate": policy.fate(row),
    }


def assumption(row: Assumption) -> schema.AssumptionView:
    old = readable(row.value)
    new = readable(row.seen) if row.seen else old
    changes = cast(list[schema.Change], list(islice(differences(old, new), LISTED + 1)))
    return {
        "name": row.name,
        "item": row.item_key or None,
        "state": row.state,
        "old": shown(old, 500),
        "new": shown(new, 500) if row.seen else None,
        "changes": changes[:LISTED],
        "more_changes": len(changes) > LISTED,
        "checked_at": row.checked_at.isoformat(),
    }


def artifact(row: Artifact, standing: ArtifactCaveats) -> schema.ArtifactView:
    return {
        "id": row.pk,
        "name": row.name,
        "item": row.item_key or None,
        "version": row.version,
        "kind": row.kind,
        "condition": standing.condition,
        "caveats": [each.text for each in standing.caveats],
        "fate": row.fate,
        "digest": row.digest,
        "size": row.size,
    }


def resume(row: Resume) -> schema.ResumeReport:
    examples = {heading: pairs[:LISTED] for heading, pairs in row.examples.items()}
    at = row.at.isoformat()
    return {"at": at, "worker": row.worker, "counts": row.counts, "examples": examples}


def action(option: Option) -> schema.ActionView:
    return {
        "name": option.name,
        "tier": option.tier,
        "label": option.label,
        "summary": option.summary,
        "who": option.who,
        "recommended": option.recommended,
        "needs_reason": option.needs_reason,
        "needs": list(option.needs),
        "choices": [list(pair) for pair in option.choices[:LISTED]],
        "kept": option.kept,
        "redone": option.redone,
        "lost": option.lost,
        "changes": option.changes,
        "token": option.token,
    }
