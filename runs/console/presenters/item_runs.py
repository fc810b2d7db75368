"""One run's part in the history of an item or a `once` name, with the actions that fit it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from approvals.models import Approval, Role
from runs.console.presenters import effects
from runs.console.redirects import action_url
from runs.console.visitor import Visitor
from runs.models import Run
from runs.models.causes import Cause
from runs.recovery import service
from runs.recovery.options import Option, Request
from runs.search import verdicts
from runs.search.findings import Finding
from runs.search.history import History

WRITES, ACTIONS, PLANNED = 20, 4, 3
_IN_DOUBT = ("verify", "confirm_effect", "repeat_effect")


@dataclass
class Card:
    found: Finding
    run: Run
    state: str
    writes: list[dict[str, Any]]
    children: list[Run]
    approvals: list[Approval] = field(default_factory=list)
    actions: list[tuple[Option, str]] = field(default_factory=list)

    @property
    def more_writes(self) -> int:
        return len(self.found.writes) - len(self.writes)

    @property
    def places(self) -> list[str]:
        """The paths of its calls."""
        stop = [self.found.blocker.path] if self.found.blocker else []
        return [each.path for each in (*self.found.writes, *self.found.adoptions)] + stop

    @property
    def needs_action(self) -> bool:
        blocker = self.found.blocker
        is_stuck = bool(blocker and blocker.state in blocker.STUCK and not self.run.ended_at)
        return is_stuck or any(write.is_open for write in self.found.writes)


def cards(history: History, entries: list[Finding], visitor: Visitor) -> list[Card]:
    made = [_card(history, found, found.run) for found in entries if found.run]
    _attach_approvals(made)
    batches = Counter(entry.run for entry in history.entries)
    mine = [c for c in made if c.needs_action and visitor.may(Role.OPERATOR, c.run.workflow)]
    for card in mine[:PLANNED]:  # The planner costs some queries for each run.
        card.actions = _actions(card, by_path=batches[card.run] > 1)
    return made


def _card(history: History, found: Finding, run: Run) -> Card:
    item = found.item
    shown = sorted(found.writes, key=lambda write: not write.is_open)[:WRITES]
    return Card(
        found,
        run,
        verdicts.state_of(found) if item else "",
        effects.detailed(run, sorted(shown, key=lambda write: write.seq)),
        history.children.get((item.ledger_id, item.path), []) if item else [],
    )


def _attach_approvals(made: list[Card]) -> None:
    rows = Approval.objects.of_any({card.run.ledger_id for card in made})
    scopes = [card.found.item.path for card in made if card.found.item]
    places = [path for card in made for path in card.places if path]
    rows = (rows.in_scopes(scopes) | rows.at_paths(places)).select_related("decided_by")
    by_ledger = defaultdict(list)
    for approval in rows.defer("terms", "details").order_by("requested_at"):
        by_ledger[approval.ledger_id].append(approval)
    for card in made:
        item = card.found.item
        card.approvals = [
            approval
            for approval in by_ledger[card.run.ledger_id]
            if (item and approval.scope == item.path) or approval.path in card.places
        ]


def _actions(card: Card, *, by_path: bool) -> list[tuple[Option, str]]:
    """What is recommended for this item or call, and the other ways to end its stop."""
    found = card.found
    if found.item:
        step, item = "", found.item.path if by_path else found.item.key
    elif found.blocker:
        step, item = found.blocker.step, found.blocker.item_key
    else:
        step, item = found.writes[0].name, found.writes[0].item_key
    run = Run.objects.get(pk=card.run.pk)
    options = service.options(run, Request(step=step, items=(item,) if item else ()))
    names = [name for name, option in options.items() if option.recommended]
    if any(write.is_open for write in found.writes):
        names += _IN_DOUBT
    elif found.blocker:
        names += Cause(found.blocker.cause).info.remedies or ("retry", "skip")
    fitting = [options[name] for name in dict.fromkeys(names) if options[name].available]
    return [(option, action_url(run, option.name, step, item)) for option in fitting[:ACTIONS]]
