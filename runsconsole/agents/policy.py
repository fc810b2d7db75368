"""Which of an agent's tools only read, and the effects that stand for the others."""

import copy
import functools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from runs.agents.names import Names, did_nothing
from runs.authoring.effects import EffectDefinition, Operation
from runs.authoring.errors import WorkflowMistake
from runs.authoring.identity import Recorded
from runs.serialization import tagged
from runsconsole.agents.outcomes import value_of
from runsconsole.agents.streaming import Streaming


class ToolEffect(EffectDefinition[..., Any]):
    """An effect whose undo passes over the calls that the tool turned down."""

    known_as: Collection[tuple[str, str]] = ()
    """The source, or the source and label, of the tool's writes when declared and when not."""

    def made(self, record: Recorded) -> bool:
        names = {(record.source, ""), (record.source, record.label)}
        return super().made(record) or not names.isdisjoint(self.known_as)

    def wrote(self, stored_result: str) -> bool:
        return not did_nothing(tagged.loads(stored_result))

    def undo(self, fn: Any = None, /, **options: Any) -> Any:
        if callable(fn):
            return _sparing(super().undo(fn))
        register = super().undo(fn, **options)
        return lambda undo: _sparing(register(undo))


def _sparing(compensation: EffectDefinition[..., Any]) -> EffectDefinition[..., Any]:
    undo = compensation.fn

    def spare(op: Operation, /, *args: Any, **kwargs: Any) -> Any:
        if did_nothing(op.result):
            return None
        return undo(replace(op, result=value_of(op.result)), *args, **kwargs)

    compensation.fn = functools.wraps(undo, assigned=("__name__", "__doc__"))(spare)
    return compensation


def _define(source: str, label: str, **options: Any) -> ToolEffect:
    def call(op: Operation, /, **arguments: Any) -> Any:
        raise WorkflowMistake(f"{label} is a tool, which only its agent can call.")

    # A worker that never ran the agent finds the lookup and the undo again by this name.
    call.__qualname__ = source
    return ToolEffect(call, label, **options)


_UNDECLARED = _define("undeclared_tool", "A tool of an agent")


@dataclass
class Policy:
    names: Names
    read_only: frozenset[str]
    trusted: bool | frozenset[str]
    timeout: float
    model_timeout: float
    budget: str
    streaming: Streaming
    effects: dict[str, ToolEffect] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    harmless_errors: set[str] = field(default_factory=set)
    """MCP tools whose error results mean that nothing was written."""

    def declare(
        self, tool: str, label: str, *, optional: bool, trust_errors: bool = False, **options: Any
    ) -> ToolEffect:
        if tool in self.read_only or tool in self.effects:
            raise ValueError(f"The tool {tool} is already declared, as read-only or as an effect.")
        source, options = f"{self.names.agent}/{tool}", {"timeout": self.timeout, **options}
        self.effects[tool] = _define(source, label or self.names.tool(tool), **options)
        if not optional:
            self.required.add(tool)
        if trust_errors:
            self.harmless_errors.add(tool)
        return self.effects[tool]

    def check(self, offered: Collection[str]) -> None:
        """A misspelt name would let the real tool through without its approval."""
        if missing := sorted(self.required.difference(offered)):
            raise WorkflowMistake(
                f"The agent {self.names.agent} has no tool named {', '.join(missing)}; it has "
                f"{', '.join(sorted(offered)) or 'none'}. If a tool is not always offered, "
                "declare it with optional=True."
            )

    def only_reads(self, tool: str, *, hint: object = False, server: str | None = None) -> bool:
        """`hint` is the `readOnlyHint` of a tool, and `server` the name of what offers it."""
        if tool in self.read_only or tool in self.effects:
            return tool in self.read_only
        believed = self.trusted if isinstance(self.trusted, bool) else server in self.trusted
        return bool(believed and hint)

    def effect(self, tool: str, name: str, send: Callable[..., Any], *, gated: bool) -> ToolEffect:
        """The effect for one call. As a copy, it is not registered with its closure."""
        effect = copy.copy(self.effects.get(tool, _UNDECLARED))
        if tool not in self.effects:
            effect.label, effect.timeout = name, self.timeout
        declared = f"{__name__}:{self.names.agent}/{tool}"
        effect.known_as = (declared, ""), (_UNDECLARED.source, name)
        effect.fn, effect.approval = send, gated or effect.approval
        return effect


def name_set(names: str | Iterable[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)
