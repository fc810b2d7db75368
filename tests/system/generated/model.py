"""What a program should write: its own text, run once with no engine and no trouble."""

import itertools
import linecache
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from runsconsole import workflow
from tests.system.generated import receiver, world
from tests.system.generated.receiver import Meaning
from tests.system.generated.syntax import INPUTS

_NAMESPACE = {**vars(world), **receiver.EFFECTS, "workflow": workflow, "partial": partial}


class Version:
    """A program, loaded as a module. It keeps the child workflows that earlier versions had."""

    def __init__(self, program, earlier=None):
        self.program, self.text = program, str(program)
        self.number = earlier.number + 1 if earlier else 1
        module = _NAMESPACE | {"__name__": "generated"}
        linecache.cache["generated.py"] = 0, None, self.text.splitlines(True), "generated.py"
        exec(compile(self.text, "generated.py", "exec"), module)
        own = {name: made for name, made in module.items() if name.startswith(("main", "child_"))}
        self.workflows = (earlier.workflows if earlier else {}) | own


class Call(NamedTuple):
    """A call as a page names it. For a batch, `item` is the key of one of its items."""

    name: str
    item: str | None = None


ANY_ITEM = "any"
"""The position of a set's member, which differs from worker to worker."""


class Wanted(NamedTuple):
    meaning: Meaning
    calls: tuple
    """The batches and children around the write, and then the write itself."""
    after: frozenset
    """The earlier calls of the items and children that it is in."""

    def lies_in(self, call):
        """Whether it is, or is inside, a call of that name, in that item. Either may be empty."""
        named = not call.name or any(each.name == call.name for each in self.calls)
        return named and (not call.item or any(c.item in (call.item, ANY_ITEM) for c in self.calls))

    def comes_after(self, call):
        return call.name in self.after and self.lies_in(Call("", call.item))


@dataclass
class Plan:
    writes: list = field(default_factory=list)
    items: dict = field(default_factory=dict)
    """The keys of each batch, by the calls that lead to it."""
    unkeyed: dict = field(default_factory=dict)
    """Likewise for batches without keys: each row, with the writes of its item."""


def plan_of(version, values, ended=()):
    """`ended` lists children as (workflow, input): each keeps the code that it ended with."""
    plan = Plan()
    run = Plain(plan, version, values, list(ended))
    version.workflows["main"](run, **{name: values[name] for name in INPUTS if name in values})
    return plan


class History:
    """Every version of the code and every value of the data that a run has had so far."""

    def __init__(self):
        self.versions, self._values, self._plans = [], {}, {}
        self.recovered = False
        """Whether something has had the run read its lists anew."""

    def add_values(self, values):
        for name, value in values.items():
            if value not in self._values.setdefault(name, []):
                self._values[name].append(value)

    def plans_of(self, version):
        for values in itertools.product(*self._values.values()):
            if (key := (version, repr(values))) not in self._plans:
                self._plans[key] = plan_of(version, dict(zip(self._values, values, strict=True)))
            yield self._plans[key]

    def plans(self):
        return [plan for version in self.versions for plan in self.plans_of(version)]

    def most_writes_for(self, debt):
        """By any one version of the code. Each item that the data has ever had counts."""
        totals = []
        for version in self.versions:
            by_item = Counter()
            for plan in self.plans_of(version):
                mine = [each for each in plan.writes if each.meaning.debt == debt]
                by_item |= Counter(tuple(c.item for c in each.calls if c.item) for each in mine)
            totals.append(by_item.total())
        return max(totals)

    def meanings_in(self, call):
        return {w.meaning for plan in self.plans() for w in plan.writes if w.lies_in(call)}

    def meanings_after(self, call):
        """Those that an item or a child cannot get to while that call of it is left unmade."""
        return {w.meaning for plan in self.plans() for w in plan.writes if w.comes_after(call)}

    def taken_out(self):
        """The writes of items that a change of the data, not of the code, took out of a batch.

        Where a recovery and a deploy both came before a pass, no engine can tell which it was.
        """
        groups = [list(self.plans_of(version)) for version in self.versions]
        groups = [self.plans()] if self.recovered else groups
        pairs = [pair for plans in groups for pair in itertools.permutations(plans, 2)]
        by_content = {
            wanted.meaning
            for one, other in pairs
            for batch, items in one.unkeyed.items()
            if len(left := other.unkeyed.get(batch, items)) < len(items)
            for row, writes in items
            if row not in [each for each, _ in left]
            for wanted in writes
        }
        return by_content | {
            wanted.meaning
            for one, other in pairs
            for wanted in one.writes
            for depth, call in enumerate(wanted.calls)
            if call.item
            and (keys := other.items.get((*wanted.calls[:depth], call.name))) is not None
            and keys.count(call.item) < one.items[*wanted.calls[:depth], call.name].count(call.item)
        }


@dataclass
class Plain:
    """A context that only notes the writes."""

    plan: Plan
    version: Version
    values: dict
    ended: list
    calls: tuple = ()
    earlier: frozenset = frozenset()

    def _inside(self, call):
        return replace(self, calls=(*self.calls, call))

    def _note(self, name, *details):
        if self.calls:
            self.earlier |= {name}

    def effect(self, name, definition, *arguments):
        meaning = Meaning(definition.label, *arguments)
        self.plan.writes.append(Wanted(meaning, (*self.calls, Call(name)), self.earlier))
        self._note(name)

    def step(self, name, fn, *arguments):
        self._note(name)
        return self.values["staff"] if fn is world.read_staff else fn(*arguments)

    def assume(self, name, probe, auto_refresh=False):
        return self.values[name]

    def each(self, name, rows, fn, key=None, parallel=1):
        keys = self.plan.items[*self.calls, name] = []
        unkeyed = [] if key else self.plan.unkeyed.setdefault((*self.calls, name), [])
        is_set = isinstance(rows, set) or rows is self.values.get("staff")
        for position, row in enumerate(rows, 1):
            before = len(self.plan.writes)
            keys.append(key(row) if key else ANY_ITEM if is_set else str(position))
            fn(self._inside(Call(name, keys[-1])), row)
            unkeyed.append((row, self.plan.writes[before:]))

    def child(self, name, workflow, **given):
        code = self.version.workflows[workflow]
        for index, (old, its_input) in enumerate(self.ended):
            if (old.name, its_input) == (workflow, given):
                code = self.ended.pop(index)[0]
                break
        code(self._inside(Call(name)), **given)
        self._note(name)

    wait_for = sleep = review = _note
