"""Reads one agent's conversation from the ledger, a bounded piece at a time."""

import re
from collections import Counter
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Left

from ledger.models import Assumption, Blocker, Budget, Checkpoint, Effect
from runs.agents import directions, entries
from runs.agents.entries import READ, Action, Turn
from runs.agents.names import TOOLS, Names
from runs.models import Run
from runs.models.causes import Cause
from runs.serialization.plain import readable

PAGE = 30
ACTIONS = 10
AGENTS = 50
DIRECTIONS = 10
# How a model call's record begins. `heard` is the id of the last direction that was read by then.
_HEAD = re.compile(
    r'\{"heard":(?P<heard>[0-9]+),"tokens":(?P<tokens>[0-9]+)(,"cost":"(?P<cost>[0-9.]+)")?'
)


class Conversation:
    """All that one agent did in the run itself, or in one item."""

    def __init__(self, run: Run, marker: Assumption) -> None:
        self.run, self.id, self.item = run, marker.pk, marker.item_key
        self.agent = marker.name.removeprefix(TOOLS)
        self._names = names = Names(self.agent)
        self._suffix = f" ({self.agent})"
        kinds = [Q(name__startswith=kind) for kind in ("Tool ", "Node ", "Result of ")]
        of_tool = Q(*kinds, _connector=Q.OR) & Q(name__contains=self._suffix)
        refused = Q(name__startswith="Arguments of ", name__contains=self._suffix)
        self._steps = Checkpoint.objects.of(run).in_scope(marker.scope).current().steps()
        self._scope = marker.scope
        failures = Checkpoint.objects.of(run).in_scope(marker.scope).current()
        self._refusals = failures.of_kind(Checkpoint.Kind.FAILED).filter(
            name__contains=self._suffix, value__contains='"declined"'
        )
        self._turns = self._steps.filter(_named(names.model_call))
        self._reads = self._steps.filter(of_tool | (refused & Q(value__startswith='{"refused"')))
        self._writes = Effect.objects.of(run).in_scope(marker.scope).current().filter(of_tool)

    @cached_property
    def ends(self) -> dict[str, str]:
        """The latest goal, and its answer if it has one."""
        rows = self._steps.filter(_named(self._names.goal) | _named(self._names.answer))
        found: dict[str, str] = {}
        for name, value in rows.order_by("-seq").values_list("name", "value")[:2]:
            is_goal = name.startswith(self._names.goal)
            found.setdefault("goal" if is_goal else "answer", _text(readable(value)))
            if is_goal:
                break
        return found

    @cached_property
    def counts(self) -> dict[str, int]:
        actions = self._reads.count() + self._writes.count() + self._refusals.count()
        return {"turns": self._turns.count(), "actions": actions}

    @cached_property
    def _heads(self) -> list[tuple[datetime, re.Match[str]]]:
        rows = self._turns.order_by("seq").values_list("at", Left("value", 100))
        return [(at, head) for at, value in rows if (head := _HEAD.match(value))]

    @cached_property
    def spent(self) -> dict[str, Any]:
        """Its tokens, and their cost in US dollars as far as its models have a known price."""
        found = [head for _, head in self._heads]
        costs = [Decimal(head["cost"]) for head in found if head["cost"]]
        return {
            "tokens": sum(int(head["tokens"]) for head in found),
            "cost": sum(costs) if costs else None,
            "is_partial": len(costs) < len(found),
        }

    @cached_property
    def asks(self) -> Blocker | None:
        """What it waits for a person to decide or answer."""
        rows = Blocker.objects.of(self.run).in_scope(self._scope).defer("traceback")
        asking = rows.caused_by(Cause.APPROVAL, Cause.QUESTION).filter(released_by="")
        return None if self.run.ended_at else asking.filter(step__contains=self._suffix).first()

    @cached_property
    def budgets(self) -> list[Budget]:
        """Those that have a limit."""
        return [each for each in Budget.objects.of(self.run).order_by("name") if each.limit][:3]

    @cached_property
    def actions(self) -> list[Action]:
        """The latest, oldest first."""
        return self._recent_actions[-ACTIONS:]

    @cached_property
    def left(self) -> list[Action]:
        """The calls that the model last asked for, and that have no answer yet."""
        if "answer" in self.ends or not (last := self._recent_turns):
            return []
        calls = last[0].calls
        if 2 * len(calls) <= PAGE:
            since = [each for each in self._recent_actions if each.seq > last[0].seq]
            since = since[-2 * len(calls) :]
        else:
            since = self._actions(Q(seq__gt=last[0].seq), 2 * len(calls))
        done = Counter(action.tool for action in since if action.settled)
        left = []
        for call in calls:
            done[call.tool] -= 1
            if done[call.tool] < 0:
                left.append(call)
        return left

    @cached_property
    def directions(self) -> list[dict[str, Any]]:
        """The latest, each with the time of the first response that had read it, if any has."""

        def read_at(number: int) -> datetime | None:
            return next((at for at, head in self._heads if int(head["heard"]) >= number), None)

        given = directions.since(self.run.pk)[-DIRECTIONS:]
        return [{**each, "read": read_at(each["id"])} for each in given]

    def transcript(self, before: int | None = None) -> tuple[list[Turn | Action], int | None]:
        """A page, oldest first, and the `before` of the page that precedes it."""
        lines: list[Turn | Action]
        if before is None:
            lines = [*self._recent_turns, *self._recent_actions]
        else:
            earlier = Q(seq__lt=before)
            lines = [*self._latest_turns(earlier, PAGE + 1), *self._actions(earlier, PAGE + 1)]
        lines.sort(key=lambda line: line.seq)
        return lines[-PAGE:], lines[-PAGE].seq if len(lines) > PAGE else None

    @cached_property
    def _recent_turns(self) -> list[Turn]:
        return self._latest_turns(Q(), PAGE + 1)

    @cached_property
    def _recent_actions(self) -> list[Action]:
        return self._actions(Q(), PAGE + 1)

    def _latest_turns(self, which: Q, limit: int) -> list[Turn]:
        return [entries.turn(row) for row in _latest(self._turns.filter(which), "value", limit)]

    def _actions(self, which: Q, limit: int) -> list[Action]:
        reads = _latest(self._reads.filter(which), "value", limit)
        writes = _latest(self._writes.filter(which), "result", limit, "state", "undone_at")
        found = [entries.step(self._tool(row), row) for row in reads]
        found += [entries.effect(self._tool(row), row) for row in writes]
        refusals = _latest(self._refusals.filter(which), "value", limit)
        found += [entries.refusal(self._tool(row), row) for row in refusals]
        return sorted(found, key=lambda action: action.seq)[-limit:]

    def _tool(self, row: dict[str, Any]) -> str:
        name: str = row["name"].rpartition(self._suffix)[0]
        return re.sub("^(Tool|Node|Result of|Arguments of) ", "", name)


def find(run: Run, chosen: int | None = None) -> Conversation | None:
    """The chosen conversation, or else the one at work in the scope where an agent began last."""
    markers = directions.agents_of(run).only("name", "scope", "item_key").order_by("-seq")
    marker = markers.filter(pk=chosen).first() if chosen else None
    if marker is None and (marker := markers.first()):
        marker = _at_work(run, markers.in_scope(marker.scope)) or marker
    return Conversation(run, marker) if marker else None


def _at_work(run: Run, markers: QuerySet[Assumption]) -> Assumption | None:
    """Once an agent that a tool called has answered, the one that called it goes on."""
    if len(found := list(markers[:AGENTS])) < 2:
        return None
    by_name = {marker.name.removeprefix(TOOLS): marker for marker in found}
    frames = Q(name__startswith=Names("").goal) | Q(name__startswith=Names("").answer)
    steps = Checkpoint.objects.of(run).in_scope(found[0].scope).current().filter(frames)
    answered: set[str] = set()
    latest = None
    for name in steps.order_by("-seq").values_list("name", flat=True)[: 2 * AGENTS]:
        kind, _, agent = name.partition(" #")[0].partition(" of agent ")
        latest = latest or agent
        if kind == "Goal" and agent not in answered:
            return by_name.get(agent)
        answered.add(agent)
    return by_name.get(latest or "")


def _text(record: Any) -> str:
    """The text of a recorded goal or answer. Stored format 1 has the text alone."""
    return str(record.get("text", "") if isinstance(record, dict) else record)


def _named(name: str) -> Q:
    return Q(name=name) | Q(name__startswith=f"{name} #")


def _latest(rows: QuerySet[Any], value: str, limit: int, *more: str) -> list[dict[str, Any]]:
    heads = {"head": Left(value, READ), "given": Left("arguments", READ)}
    return list(rows.order_by("-seq").values("name", "at", "seq", *more, **heads)[:limit])
